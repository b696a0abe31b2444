/* The version record that io-sock's loader asks of a module. The stack has its own, and reads neither field. */
#pragma once

#include <sys/sysctl.h>

#define IOSOCK_VERSION_710_V1 1
#define IOSOCK_VERSION_710_V2 2
#define IOSOCK_VERSION_800_V1 0x10000
#define IOSOCK_VERSION_800_V2 0x10001
#define IOSOCK_VERSION_800_V3 0x10002
#define IOSOCK_VERSION_800_V4 0x10003
#define IOSOCK_VERSION_800_V5 0x10004
#define IOSOCK_VERSION_CUR IOSOCK_VERSION_800_V5

struct _iosock_module_version {
	uint32_t provides, requires;
};

#define IOSOCK_MODULE_VER_SYM_INIT { .provides = IOSOCK_VERSION_CUR, .requires = IOSOCK_VERSION_CUR }
