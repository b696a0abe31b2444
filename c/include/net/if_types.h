/* Kinds of interface. */
#pragma once

#define IFT_OTHER 0x01
#define IFT_ETHER 0x06
#define IFT_L2VLAN 0x87
