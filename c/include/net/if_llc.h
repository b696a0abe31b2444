/* The IEEE 802.2 header, with SNAP's. */
#pragma once

#include <sys/types.h>

struct llc {
	uint8_t llc_dsap, llc_ssap, llc_control;
	uint8_t llc_snap_org_code[3];
	uint16_t llc_snap_ether_type;
} __packed;

#define LLC_UI 0x03
#define LLC_SNAP_LSAP 0xaa
#define LLC_SNAPFRAMELEN 8
