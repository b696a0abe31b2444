/* The IPv6 header. */
#pragma once

#include <netinet/in.h>

struct ip6_hdr {
	union {
		uint32_t ip6_flow;
		uint8_t ip6_vfc;
	};
	uint16_t ip6_plen;
	uint8_t ip6_nxt, ip6_hlim;
	struct in6_addr ip6_src, ip6_dst;
} __packed;

struct ip6_ext {
	uint8_t ip6e_nxt, ip6e_len;
} __packed;

struct ip6_frag {
	uint8_t ip6f_nxt, ip6f_reserved;
	uint16_t ip6f_offlg;
	uint32_t ip6f_ident;
} __packed;

#define IPV6_VERSION 0x60
#define IPV6_VERSION_MASK 0xf0
#define IPV6_MAXPACKET 65535
