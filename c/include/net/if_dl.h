/* Link-level addresses. */
#pragma once

#include <sys/socket.h>

struct sockaddr_dl {
	u_char sdl_len, sdl_family;
	u_short sdl_index;
	u_char sdl_type, sdl_nlen, sdl_alen, sdl_slen;
	/* A name of sdl_nlen bytes, and then the address. */
	char sdl_data[46];
};

#define LLADDR(address) ((caddr_t)&(address)->sdl_data[(address)->sdl_nlen])
#define CLLADDR(address) ((const char *)LLADDR(address))
