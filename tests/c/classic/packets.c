/* Cases for mbufs, queues, sums and media. They run at load if the tunable hw.classic.cases is set. */
#include <sys/param.h>
#include <sys/kernel.h>
#include <sys/mbuf.h>
#include <sys/sockio.h>
#include <machine/in_cksum.h>
#include <net/ethernet.h>
#include <net/if_media.h>
#include <net/if_var.h>
#include <dev/mii/mii.h>
#include <dev/mii/mii_bitbang.h>
#include <dev/mii/miivar.h>

#include "miidevs.h"

#define CHECK(condition) ((condition) ? (void)0 : panic("%s does not hold", #condition))

static char pattern[5000], copy[sizeof(pattern)];

/* The pattern's first `len` bytes, in mbufs of `part` bytes that have no room to spare. */
static struct mbuf *chain_of(int len, int part)
{
	struct mbuf *chain = NULL;

	for (int at = 0; at < len; at += part) {
		struct mbuf *m = m_get2(part, M_WAITOK, MT_DATA, M_PKTHDR);

		m->m_len = m->m_pkthdr.len = MIN(part, len - at);
		m->m_data += M_TRAILINGSPACE(m);
		memcpy(m->m_data, pattern + at, m->m_len);
		if (chain == NULL)
			chain = m;
		else
			m_catpkt(chain, m);
	}
	return chain;
}

static int count(struct mbuf *m)
{
	return m == NULL ? 0 : 1 + count(m->m_next);
}

/* Whether a packet is `len` bytes of the pattern from `start` on. It is freed. */
static bool was(struct mbuf *m, int start, int len)
{
	bool has_len = m->m_flags & M_PKTHDR && m->m_pkthdr.len == len && m_length(m, NULL) == len;

	m_copydata(m, 0, len, copy);
	m_freem(m);
	return has_len && memcmp(copy, pattern + start, len) == 0;
}

static void reshaping(void)
{
	struct mbuf *m = chain_of(100, 7), *other;

	m_adj(m, 10);
	m_adj(m, -20);
	M_PREPEND(m, 9, M_NOWAIT);
	m_copyback(m, 0, 9, pattern + 1);
	m = m_pullup(m, 60);
	CHECK(m->m_len == 60 && was(m, 1, 79));
	CHECK(m_pullup(chain_of(30, 7), 31) == NULL && m_pullup(chain_of(500, 7), MHLEN + 1) == NULL);

	m = chain_of(4500, 100);
	CHECK(m_collapse(m, M_NOWAIT, 2) == NULL && was(m, 0, 4500));
	m = chain_of(4500, 100);
	CHECK(m_collapse(m, M_NOWAIT, 4) == m && count(m) <= 4 && was(m, 0, 4500));
	m = m_defrag(chain_of(4097, 33), M_NOWAIT);
	CHECK(count(m) == 3 && was(m, 0, 4097));

	m = chain_of(300, 64);
	other = m_split(m, 130, M_NOWAIT);
	CHECK(m_append(m, 3000, pattern + 130) && was(m, 0, 3130) && was(other, 130, 170));
	m = m_devget(pattern, 2047, ETHER_ALIGN, NULL, NULL);
	CHECK(M_LEADINGSPACE(m) == ETHER_ALIGN && count(m) == 2 && was(m_dup(m, M_NOWAIT), 0, 2047));
	m = ether_vlanencap(m, 0x1234);
	m_copydata(m, 0, 18, copy);
	CHECK(memcmp(copy, pattern, 12) == 0 && memcmp(copy + 12, "\x81\0\x12\x34", 4) == 0 && copy[16] == pattern[12]);
	m_freem(m);
}

/* The sum is the example of RFC 1071, and the CRC is the usual check value before its complement. */
static void sums(void)
{
	struct mbuf *m = chain_of(9, 3);

	m_copyback(m, 1, 8, "\x00\x01\xf2\x03\xf4\xf5\xf6\xf7");
	CHECK(ntohs(in_cksum_skip(m, 9, 1)) == 0xffff - 0xddf2);
	m_freem(m);
	CHECK(in_pseudo(0xffff0001, 0xffff0002, 3) == 6);
	CHECK(ether_crc32_le((const uint8_t *)"123456789", 9) == ~0xcbf43926);
	CHECK(ether_crc32_be((const uint8_t *)"123456789", 9) == ~0x649c2fd3);
	CHECK(mii_oui(0x0141, 0x0c20) == MII_OUI_xxMARVELL && MII_MODEL(0x0c20) == MII_MODEL_xxMARVELL_E1011);
}

static void queues(void)
{
	struct buf_ring *ring = buf_ring_alloc(4, M_DEVBUF, M_WAITOK, NULL);

	for (int len = 1; len <= 4; len++)
		CHECK(drbr_enqueue(NULL, ring, chain_of(len, 1)) == (len < 4 ? 0 : ENOBUFS));
	CHECK(was(drbr_dequeue(NULL, ring), 0, 1) && drbr_enqueue(NULL, ring, chain_of(5, 1)) == 0);
	drbr_putback(NULL, ring, m_defrag(drbr_peek(NULL, ring), M_NOWAIT));
	CHECK(count(drbr_peek(NULL, ring)) == 1 && was(drbr_peek(NULL, ring), 0, 2));
	drbr_advance(NULL, ring);
	CHECK(drbr_inuse(NULL, ring) == 2 && was(drbr_dequeue(NULL, ring), 0, 3));
	drbr_free(ring, M_DEVBUF);
}

static int refuse(if_t ifp)
{
	return EIO;
}

static void media(void)
{
	struct ifreq request = { .ifr_media = IFM_ETHER | IFM_25G_SR };
	struct ifmedia list;
	struct ifnet any;

	ifmedia_init(&list, IFM_IMASK, refuse, NULL);
	for (int option = 0; option < 40; option++)
		ifmedia_add(&list, IFM_ETHER | IFM_25G_SR | option * IFM_FDX, option, NULL);
	ifmedia_set(&list, IFM_MAKEWORD(IFM_ETHER, IFM_25G_SR, 35 * IFM_FDX, 1));
	CHECK(ifmedia_ioctl(&any, &request, &list, SIOCSIFMEDIA) == EIO && list.ifm_cur->ifm_data == 35);
	CHECK(ifmedia_baudrate(request.ifr_media) == IF_Gbps(25));
	ifmedia_removeall(&list);
}

/* A PHY at the pins: it notes the bit at each rising edge, and from the 47th on answers 0 and 0xa5c3. */
enum { OUT = 1, IN = 2, CLOCK = 4 };
static uint64_t heard;
static int edges;

static void set_pins(device_t dev, uint32_t pins)
{
	if (pins & CLOCK) {
		heard = heard << 1 | (pins & OUT);
		edges++;
	}
}

static uint32_t get_pins(device_t dev)
{
	return 0xa5c3 >> (63 - edges) & 1 ? IN : 0;
}

static void pins(void)
{
	static const struct mii_bitbang_ops ops = { get_pins, set_pins, { OUT, IN, CLOCK } };

	CHECK(mii_bitbang_readreg(NULL, &ops, 3, 5) == 0xa5c3 && edges == 64 && heard >> 18 == 0x3fffffffd865);
	mii_bitbang_writereg(NULL, &ops, 3, 5, 0x1234);
	CHECK(heard == 0xffffffff51961234);
}

static void run_cases(void *nothing)
{
	int is_wanted = 0;

	TUNABLE_INT_FETCH("hw.classic.cases", &is_wanted);
	if (!is_wanted)
		return;
	for (int at = 0; at < sizeof(pattern); at++)
		pattern[at] = at % 251;
	reshaping();
	sums();
	queues();
	media();
	pins();
	printf("the cases for packets hold\n");
}
SYSINIT(cases, SI_SUB_PSEUDO, SI_ORDER_ANY, run_cases, NULL);
