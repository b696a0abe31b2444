/* The fixed part of an ARP packet. */
#pragma once

#include <sys/types.h>

struct arphdr {
	u_short ar_hrd, ar_pro;
	u_char ar_hln, ar_pln;
	u_short ar_op;
};

#define ARPHRD_ETHER 1
#define ARPOP_REQUEST 1
#define ARPOP_REPLY 2
