/* etherswitch is off: a driver may have its methods, as io-sock's sample does, but nothing calls them. */
#pragma once

#include <sys/bus.h>

#define ETHERSWITCH_NAMEMAX 64

typedef struct etherswitch_info {
	int es_nports, es_nvlangroups;
	char es_name[ETHERSWITCH_NAMEMAX];
} etherswitch_info_t;

static driver_t etherswitch_driver __unused = { "etherswitch", (device_method_t[]){ DEVMETHOD_END } };
static devclass_t etherswitch_devclass __unused;
