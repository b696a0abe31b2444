/* Address families and generic addresses. There are no sockets. */
#pragma once

#include <sys/types.h>

typedef uint8_t sa_family_t;

#define AF_UNSPEC 0
#define AF_INET 2
#define AF_LINK 18
#define AF_INET6 28

struct sockaddr {
	uint8_t sa_len;
	sa_family_t sa_family;
	char sa_data[14];
};
