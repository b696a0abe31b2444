/* Internet checksums. Sums are of 16-bit words as they lie in memory. */
#include "ifnet.h"

#include <machine/in_cksum.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>

struct sum {
	uint64_t total;
	u_int bytes;
};

static u_short fold(uint64_t total)
{
	while (total > 0xffff)
		total = (total >> 16) + (total & 0xffff);
	return total;
}

static int add(void *so_far, void *bytes, u_int len)
{
	struct sum *sum = so_far;

	for (u_int at = 0; at < len; at++)
		sum->total += ((uint8_t *)bytes)[at] << sum->bytes++ % 2 * 8;
	return 0;
}

u_short in_addword(u_short a, u_short b)
{
	return fold(a + b);
}

u_short in_pseudo(u_int a, u_int b, u_int c)
{
	return fold((uint64_t)a + b + c);
}

u_short in_cksum_skip(struct mbuf *m, int end, int start)
{
	struct sum sum = { 0 };

	m_apply(m, start, end - start, add, &sum);
	return ~fold(sum.total);
}

u_int in_cksum_hdr(const struct ip *header)
{
	struct sum sum = { 0 };

	add(&sum, (void *)header, sizeof(*header));
	return (u_short)~fold(sum.total);
}

int in6_cksum_pseudo(struct ip6_hdr *header, uint32_t len, uint8_t protocol, uint16_t so_far)
{
	struct sum sum = { (uint64_t)htonl(len) + htons(protocol) + so_far, 0 };

	add(&sum, (char *)header + offsetof(struct ip6_hdr, ip6_src), 2 * sizeof(struct in6_addr));
	return fold(sum.total);
}
