/* What a driver hears of VLANs. */
#pragma once

#include <net/ethernet.h>
#include <net/if_var.h>

typedef void (*vlan_config_fn)(void *, if_t, uint16_t id);
typedef void (*vlan_unconfig_fn)(void *, if_t, uint16_t id);
EVENTHANDLER_DECLARE(vlan_config, vlan_config_fn);
EVENTHANDLER_DECLARE(vlan_unconfig, vlan_unconfig_fn);

#define VLAN_CAPABILITIES if_vlancap
