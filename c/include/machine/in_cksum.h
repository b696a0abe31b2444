/* Internet checksums. */
#pragma once

#include <sys/types.h>

struct ip;
struct ip6_hdr;
struct mbuf;

u_short in_addword(u_short, u_short);
u_short in_pseudo(u_int, u_int, u_int);
u_short in_cksum_skip(struct mbuf *, int end, int start);
#define in_cksum(m, len) in_cksum_skip(m, len, 0)
u_int in_cksum_hdr(const struct ip *);
int in6_cksum_pseudo(struct ip6_hdr *, uint32_t len, uint8_t protocol, uint16_t sum);
