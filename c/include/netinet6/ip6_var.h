/* Of IPv6, drivers get the header and the sum of its pseudo-header. */
#pragma once

#include <machine/in_cksum.h>
#include <netinet/ip6.h>
