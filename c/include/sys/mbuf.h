/* mbuf(9). Unmapped mbufs, send tags and packet tags are not provided. No buffer is ever shared. */
#pragma once

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/malloc.h>
#include <sys/queue.h>

struct ifnet;
struct mbuf;

#ifndef MSIZE
#define MSIZE 256
#endif
#ifndef MCLBYTES
#define MCLSHIFT 11
#define MCLBYTES 2048
#endif
#ifndef MJUMPAGESIZE
#define MJUMPAGESIZE 4096
#define MJUM9BYTES 9216
#define MJUM16BYTES 16384
#endif

struct pkthdr {
	struct ifnet *rcvif;
	int32_t len;
	uint32_t flowid;
	uint32_t csum_flags;
	uint16_t fibnum;
	uint8_t numa_domain;
	uint8_t rsstype;
	union {
		uint64_t rcv_tstmp;
		struct {
			uint8_t l2hlen, l3hlen, l4hlen, l5hlen;
		};
	};
	uint16_t ether_vtag;
	union {
		uint16_t tso_segsz, lro_nsegs;
	};
	uint32_t csum_data;
	union {
		uint8_t eight[8];
		uint16_t sixteen[4];
		uint32_t thirtytwo[2];
		uint64_t sixtyfour[1];
		uintptr_t unintptr[1];
		void *ptr;
	} PH_loc;
	/* Brings MHLEN to FreeBSD's 160. */
	uint64_t nb_spare[2];
};

typedef void m_ext_free_t(struct mbuf *);

struct m_ext {
	char *ext_buf;
	uint32_t ext_size;
	uint32_t ext_type : 8, ext_flags : 24;
	m_ext_free_t *ext_free;
	void *ext_arg1;
	void *ext_arg2;
};

#define MLEN 224
#define MHLEN 160
#define MHSIZE (MSIZE - MLEN)
#define MPKTHSIZE (MSIZE - MHLEN)
#define MINCLSIZE (MHLEN + 1)

struct mbuf {
	union {
		struct mbuf *m_next;
		SLIST_ENTRY(mbuf) m_slist;
		STAILQ_ENTRY(mbuf) m_stailq;
	};
	union {
		struct mbuf *m_nextpkt;
		SLIST_ENTRY(mbuf) m_slistpkt;
		STAILQ_ENTRY(mbuf) m_stailqpkt;
	};
	caddr_t m_data;
	int32_t m_len;
	uint32_t m_type : 8, m_flags : 24;
	union {
		struct {
			struct pkthdr m_pkthdr;
			union {
				struct m_ext m_ext;
				char m_pktdat[MHLEN];
			};
		};
		char m_dat[MLEN];
	};
};

#define M_EXT 0x00000001
#define M_PKTHDR 0x00000002
#define M_EOR 0x00000004
#define M_RDONLY 0x00000008
#define M_BCAST 0x00000010
#define M_MCAST 0x00000020
#define M_PROMISC 0x00000040
#define M_VLANTAG 0x00000080
#define M_EXTPG 0x00000100
#define M_NOFREE 0x00000200
#define M_TSTMP 0x00000400
#define M_TSTMP_HPREC 0x00000800
#define M_TSTMP_LRO 0x00001000
#define M_PROTO1 0x00002000
#define M_PROTO2 0x00004000
#define M_PROTO3 0x00008000
#define M_PROTO4 0x00010000
#define M_PROTO5 0x00020000
#define M_PROTO6 0x00040000
#define M_PROTO7 0x00080000
#define M_PROTO8 0x00100000
#define M_PROTO9 0x00200000
#define M_PROTO10 0x00400000
#define M_PROTO11 0x00800000
#define M_PROTOFLAGS 0x00ffe000
#define M_COPYFLAGS (0x00ffffff & ~(M_EXT | M_EXTPG | M_NOFREE))
#define M_FLAG_PRINTF M_FLAG_BITS
#define M_FLAG_BITS "\20\1M_EXT\2M_PKTHDR\4M_RDONLY\5M_BCAST\6M_MCAST\10M_VLANTAG"

#define MT_DATA 1
#define MT_HEADER MT_DATA
#define MT_NOINIT 255

#define EXT_CLUSTER 1
#define EXT_JUMBOP 3
#define EXT_JUMBO9 4
#define EXT_JUMBO16 5
#define EXT_PACKET 6
#define EXT_NET_DRV 252
#define EXT_MOD_TYPE 253
#define EXT_DISPOSABLE 254

/* What is asked of a chip that sends. */
#define CSUM_IP 0x00000001
#define CSUM_IP_UDP 0x00000002
#define CSUM_IP_TCP 0x00000004
#define CSUM_IP_SCTP 0x00000008
#define CSUM_IP_TSO 0x00000010
#define CSUM_IP_ISCSI 0x00000020
#define CSUM_INNER_IP6_UDP 0x00000040
#define CSUM_INNER_IP6_TCP 0x00000080
#define CSUM_INNER_IP6_TSO 0x00000100
#define CSUM_IP6_UDP 0x00000200
#define CSUM_IP6_TCP 0x00000400
#define CSUM_IP6_SCTP 0x00000800
#define CSUM_IP6_TSO 0x00001000
#define CSUM_IP6_ISCSI 0x00002000
#define CSUM_INNER_IP 0x00004000
#define CSUM_INNER_IP_UDP 0x00008000
#define CSUM_INNER_IP_TCP 0x00010000
#define CSUM_INNER_IP_TSO 0x00020000
#define CSUM_ENCAP_VXLAN 0x00040000
/* What a chip says of a frame that it received. */
#define CSUM_INNER_L3_CALC 0x00100000
#define CSUM_INNER_L3_VALID 0x00200000
#define CSUM_INNER_L4_CALC 0x00400000
#define CSUM_INNER_L4_VALID 0x00800000
#define CSUM_L3_CALC 0x01000000
#define CSUM_L3_VALID 0x02000000
#define CSUM_L4_CALC 0x04000000
#define CSUM_L4_VALID 0x08000000
#define CSUM_L5_CALC 0x10000000
#define CSUM_L5_VALID 0x20000000
#define CSUM_COALESCED 0x40000000
#define CSUM_SND_TAG 0x80000000

#define CSUM_TCP CSUM_IP_TCP
#define CSUM_UDP CSUM_IP_UDP
#define CSUM_SCTP CSUM_IP_SCTP
#define CSUM_TCP_IPV6 CSUM_IP6_TCP
#define CSUM_UDP_IPV6 CSUM_IP6_UDP
#define CSUM_SCTP_IPV6 CSUM_IP6_SCTP
#define CSUM_TSO (CSUM_IP_TSO | CSUM_IP6_TSO)
#define CSUM_INNER_TSO (CSUM_INNER_IP_TSO | CSUM_INNER_IP6_TSO)
#define CSUM_DELAY_IP CSUM_IP
#define CSUM_DELAY_DATA (CSUM_IP_TCP | CSUM_IP_UDP)
#define CSUM_DELAY_DATA_IPV6 (CSUM_IP6_TCP | CSUM_IP6_UDP)
#define CSUM_IP_CHECKED CSUM_L3_CALC
#define CSUM_IP_VALID CSUM_L3_VALID
#define CSUM_PSEUDO_HDR CSUM_L4_CALC
#define CSUM_DATA_VALID CSUM_L4_VALID
#define CSUM_DATA_VALID_IPV6 CSUM_L4_VALID
#define CSUM_SCTP_VALID CSUM_L4_VALID
#define CSUM_BITS "\20\1CSUM_IP\2CSUM_IP_UDP\3CSUM_IP_TCP\5CSUM_IP_TSO"

#define M_HASHTYPE_NONE 0
#define M_HASHTYPE_OPAQUE 0x3f
#define M_HASHTYPE_INNER 0x40
#define M_HASHTYPE_HASHPROP 0x80
#define M_HASHTYPE_RSS_IPV4 0x81
#define M_HASHTYPE_RSS_TCP_IPV4 0x82
#define M_HASHTYPE_RSS_IPV6 0x83
#define M_HASHTYPE_RSS_TCP_IPV6 0x84
#define M_HASHTYPE_RSS_IPV6_EX 0x85
#define M_HASHTYPE_RSS_TCP_IPV6_EX 0x86
#define M_HASHTYPE_RSS_UDP_IPV4 0x87
#define M_HASHTYPE_RSS_UDP_IPV6 0x89
#define M_HASHTYPE_RSS_UDP_IPV6_EX 0x8a
#define M_HASHTYPE_OPAQUE_HASH 0xbf
#define M_HASHTYPE_SET(m, type) ((void)((m)->m_pkthdr.rsstype = (type)))
#define M_HASHTYPE_CLEAR(m) M_HASHTYPE_SET(m, M_HASHTYPE_NONE)
#define M_HASHTYPE_GET(m) ((m)->m_pkthdr.rsstype & (M_HASHTYPE_HASHPROP | M_HASHTYPE_OPAQUE))
#define M_HASHTYPE_TEST(m, type) ((type) == M_HASHTYPE_GET(m))
#define M_HASHTYPE_ISHASH(m) (M_HASHTYPE_GET(m) >= M_HASHTYPE_HASHPROP)

#define M_COPYALL 1000000000

extern const int max_linkhdr, max_protohdr, max_hdr;
/* How many clusters of each size the memory for DMA could hold. */
extern const int nmbclusters, nmbjumbop, nmbjumbo9, nmbjumbo16;

/* Making and freeing. */
struct mbuf *m_get(int how, short type);
struct mbuf *m_gethdr(int how, short type);
struct mbuf *m_getcl(int how, short type, int flags);
struct mbuf *m_getjcl(int how, short type, int flags, int size);
struct mbuf *m_get2(int size, int how, short type, int flags);
struct mbuf *m_get3(int size, int how, short type, int flags);
struct mbuf *m_getm2(struct mbuf *, int len, int how, short type, int flags);
int m_clget(struct mbuf *, int how);
void *m_cljget(struct mbuf *, int how, int size);
void m_cljset(struct mbuf *, void *cluster, int type);
int m_gettype(int size);
void m_extadd(struct mbuf *, char *buffer, u_int size, m_ext_free_t *, void *arg1, void *arg2,
    int flags, int type);
struct mbuf *m_free(struct mbuf *);
void m_freem(struct mbuf *);

/* Reading and copying. */
u_int m_length(struct mbuf *, struct mbuf **last);
u_int m_fixhdr(struct mbuf *);
struct mbuf *m_last(struct mbuf *);
struct mbuf *m_getptr(struct mbuf *, int position, int *offset);
int m_apply(struct mbuf *, int offset, int len, int (*)(void *, void *, u_int), void *);
void m_copydata(const struct mbuf *, int offset, int len, caddr_t to);
void m_copyback(struct mbuf *, int offset, int len, const char *from);
int m_append(struct mbuf *, int len, const char *from);
struct mbuf *m_devget(char *from, int len, int offset, struct ifnet *,
    void (*copy)(char *from, caddr_t to, u_int len));
struct mbuf *m_dup(const struct mbuf *, int how);
struct mbuf *m_copym(struct mbuf *, int offset, int len, int how);
struct mbuf *m_copypacket(struct mbuf *, int how);
int m_dup_pkthdr(struct mbuf *to, const struct mbuf *from, int how);
void m_move_pkthdr(struct mbuf *to, struct mbuf *from);
void m_demote_pkthdr(struct mbuf *);
void m_print(const struct mbuf *, int most);

/* Reshaping. */
void m_adj(struct mbuf *, int len);
void m_align(struct mbuf *, int len);
void m_cat(struct mbuf *, struct mbuf *tail);
void m_catpkt(struct mbuf *, struct mbuf *tail);
struct mbuf *m_prepend(struct mbuf *, int len, int how);
struct mbuf *m_pullup(struct mbuf *, int len);
struct mbuf *m_defrag(struct mbuf *, int how);
struct mbuf *m_collapse(struct mbuf *, int how, int most);
struct mbuf *m_unshare(struct mbuf *, int how);
struct mbuf *m_split(struct mbuf *, int len, int how);

caddr_t nb_mbuf_start(const struct mbuf *);
int nb_mbuf_size(const struct mbuf *);
bool nb_mbuf_is_writable(const struct mbuf *);
int nb_mbuf_room_before(const struct mbuf *);
int nb_mbuf_room_after(const struct mbuf *);
struct mbuf *nb_mbuf_grow_front(struct mbuf *, int len, int how);

#define mtod(m, type) ((type)(m)->m_data)
#define mtodo(m, offset) ((void *)&(m)->m_data[offset])
#define M_START(m) nb_mbuf_start(m)
#define M_SIZE(m) nb_mbuf_size(m)
#define M_WRITABLE(m) nb_mbuf_is_writable(m)
#define M_LEADINGSPACE(m) nb_mbuf_room_before(m)
#define M_TRAILINGSPACE(m) nb_mbuf_room_after(m)
#define M_PREPEND(m, len, how) ((void)((m) = nb_mbuf_grow_front(m, len, how)))
#define M_ALIGN m_align
#define MH_ALIGN m_align
#define MEXT_ALIGN m_align
#define M_MOVE_PKTHDR m_move_pkthdr
#define MCLGET m_clget
#define MGET(m, ...) ((m) = m_get(__VA_ARGS__))
#define MGETHDR(m, ...) ((m) = m_gethdr(__VA_ARGS__))
#define MEXTADD(m, buffer, ...) m_extadd(m, (char *)(buffer), __VA_ARGS__)
#define m_getm(...) m_getm2(__VA_ARGS__, M_PKTHDR)
#define M_ASSERTPKTHDR(m) KASSERT((m) && (m)->m_flags & M_PKTHDR, ("an mbuf has no packet header"))
#define M_ASSERTVALID(m) KASSERT((m)->m_type != 0, ("an mbuf is not in use"))

/* A queue of packets, which its user locks. */
struct mbufq {
	struct mbuf *mq_first, *mq_last;
	int mq_len, mq_maxlen;
};

void mbufq_init(struct mbufq *, int maxlen);
int mbufq_enqueue(struct mbufq *, struct mbuf *);
void mbufq_prepend(struct mbufq *, struct mbuf *);
struct mbuf *mbufq_dequeue(struct mbufq *);
struct mbuf *mbufq_flush(struct mbufq *);
void mbufq_drain(struct mbufq *);
#define mbufq_first(queue) ((queue)->mq_first + 0)
#define mbufq_last(queue) ((queue)->mq_last + 0)
#define mbufq_len(queue) ((queue)->mq_len + 0)
#define mbufq_empty(queue) ((queue)->mq_len == 0)
#define mbufq_full(queue) ((queue)->mq_maxlen > 0 && (queue)->mq_len >= (queue)->mq_maxlen)
