/* The UDP header. */
#pragma once

#include <sys/types.h>

struct udphdr {
	u_short uh_sport, uh_dport, uh_ulen, uh_sum;
};
