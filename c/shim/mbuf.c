/* Making and freeing mbufs, and what is known of one alone. */
#include "ifnet.h"

_Static_assert(sizeof(struct mbuf) == MSIZE, "an mbuf fills an item of its zone");

/* The type that an mbuf has in diag once it is free. */
#define MT_POISON 0xde

const int max_linkhdr = 16, max_protohdr = 60, max_hdr = 76;
const int nmbclusters = 1 << 19, nmbjumbop = 1 << 18, nmbjumbo9 = 1 << 16, nmbjumbo16 = 1 << 16;

static void *take(int size, int how)
{
	void *buffer;

	if (!(how & M_WAITOK))
		return nb_services->classic->buffer_alloc(size);
	nb_may_sleep("waits for an mbuf");
	NB_SURELY(buffer = nb_services->classic->buffer_alloc(size));
	return buffer;
}

static struct mbuf *get(int how, short type, int flags)
{
	struct mbuf *m = take(MSIZE, how);

	if (m == NULL)
		return NULL;
	memset(m, 0, offsetof(struct mbuf, m_pktdat));
	m->m_type = type;
	m->m_flags = flags & ~M_EXT;
	m->m_data = nb_mbuf_start(m);
	return m;
}

struct mbuf *m_get(int how, short type)
{
	return get(how, type, 0);
}

struct mbuf *m_gethdr(int how, short type)
{
	return get(how, type, M_PKTHDR);
}

static const struct {
	int type, size;
} clusters[] = {
	{ EXT_CLUSTER, MCLBYTES },
	{ EXT_JUMBOP, MJUMPAGESIZE },
	{ EXT_JUMBO9, MJUM9BYTES },
	{ EXT_JUMBO16, MJUM16BYTES },
};

int m_gettype(int size)
{
	for (u_int at = 0; at < nitems(clusters); at++)
		if (clusters[at].size == size)
			return clusters[at].type;
	nb_stop("mbuf/bad-call", "no cluster has %d bytes", size);
}

void m_extadd(struct mbuf *m, char *buffer, u_int size, m_ext_free_t *release, void *arg1, void *arg2,
    int flags, int type)
{
	m->m_ext = (struct m_ext){ buffer, size, type, 0, release, arg1, arg2 };
	m->m_flags |= M_EXT | flags;
	m->m_data = buffer;
}

void m_cljset(struct mbuf *m, void *cluster, int type)
{
	for (u_int at = 0; at < nitems(clusters); at++)
		if (clusters[at].type == type)
			return m_extadd(m, cluster, clusters[at].size, NULL, NULL, NULL, 0, type);
	nb_stop("mbuf/bad-call", "%d is not a type of cluster", type);
}

void *m_cljget(struct mbuf *m, int how, int size)
{
	int type = m_gettype(size);
	void *cluster = take(size, how);

	if (m != NULL && cluster != NULL)
		m_cljset(m, cluster, type);
	return cluster;
}

int m_clget(struct mbuf *m, int how)
{
	return m_cljget(m, how, MCLBYTES) != NULL;
}

struct mbuf *m_getjcl(int how, short type, int flags, int size)
{
	struct mbuf *m = get(how, type, flags);

	if (m != NULL && m_cljget(m, how, size) == NULL)
		return m_free(m);
	return m;
}

struct mbuf *m_getcl(int how, short type, int flags)
{
	return m_getjcl(how, type, flags, MCLBYTES);
}

struct mbuf *m_get3(int size, int how, short type, int flags)
{
	if (size <= (flags & M_PKTHDR ? MHLEN : MLEN))
		return get(how, type, flags);
	for (u_int at = 0; at < nitems(clusters); at++)
		if (size <= clusters[at].size)
			return m_getjcl(how, type, flags, clusters[at].size);
	return NULL;
}

struct mbuf *m_get2(int size, int how, short type, int flags)
{
	return size <= MJUMPAGESIZE ? m_get3(size, how, type, flags) : NULL;
}

struct mbuf *m_getm2(struct mbuf *m, int len, int how, short type, int flags)
{
	struct mbuf *chain = NULL, **end = &chain;

	for (flags &= m == NULL ? M_PKTHDR : 0; len > 0; flags = 0) {
		*end = m_get2(MIN(len, MJUMPAGESIZE), how, type, flags);
		if (*end == NULL) {
			m_freem(chain);
			return NULL;
		}
		len -= M_SIZE(*end);
		end = &(*end)->m_next;
	}
	if (m == NULL)
		return chain;
	m_last(m)->m_next = chain;
	return m;
}

struct mbuf *m_free(struct mbuf *m)
{
	struct mbuf *next = NULL;

	/* One that is free already goes straight to its zone, which knows where that happened. */
	if (m->m_type != 0 && m->m_type != MT_POISON) {
		next = m->m_next;
		if (m->m_flags & M_EXT && m->m_ext.ext_free != NULL)
			m->m_ext.ext_free(m);
		else if (m->m_flags & M_EXT)
			nb_services->classic->buffer_free((uint8_t *)m->m_ext.ext_buf, m->m_ext.ext_size);
		m->m_type = 0;
	}
	nb_services->classic->buffer_free((uint8_t *)m, MSIZE);
	return next;
}

void m_freem(struct mbuf *m)
{
	while (m != NULL)
		m = m_free(m);
}

caddr_t nb_mbuf_start(const struct mbuf *m)
{
	if (m->m_flags & M_EXT)
		return m->m_ext.ext_buf;
	return (caddr_t)(m->m_flags & M_PKTHDR ? m->m_pktdat : m->m_dat);
}

int nb_mbuf_size(const struct mbuf *m)
{
	if (m->m_flags & M_EXT)
		return m->m_ext.ext_size;
	return m->m_flags & M_PKTHDR ? MHLEN : MLEN;
}

bool nb_mbuf_is_writable(const struct mbuf *m)
{
	return !(m->m_flags & M_RDONLY);
}

int nb_mbuf_room_before(const struct mbuf *m)
{
	return M_WRITABLE(m) ? m->m_data - M_START(m) : 0;
}

int nb_mbuf_room_after(const struct mbuf *m)
{
	return M_WRITABLE(m) ? M_SIZE(m) - nb_mbuf_room_before(m) - m->m_len : 0;
}

struct nb_slice_classic_fragment nb_list_fragments(const struct mbuf *chain,
    struct nb_classic_fragment room[NB_USUAL_FRAGMENTS])
{
	size_t count = 0;

	for (const struct mbuf *m = chain; m != NULL; m = m->m_next) {
		if (m->m_type == 0 || m->m_type == MT_POISON)
			nb_stop("memory/use-after-free", "a chain has an mbuf that was freed");
		if (m->m_len < 0 || m->m_data < M_START(m) || m->m_data + m->m_len > M_START(m) + M_SIZE(m))
			nb_stop("mbuf/bad-length", "an mbuf claims %d bytes from byte %td of its %d-byte buffer",
			    m->m_len, m->m_data - M_START(m), M_SIZE(m));
		count += m->m_len > 0;
	}
	if (count > NB_USUAL_FRAGMENTS)
		room = nb_alloc(count * sizeof(*room));
	count = 0;
	for (const struct mbuf *m = chain; m != NULL; m = m->m_next)
		if (m->m_len > 0)
			room[count++] = (struct nb_classic_fragment){ { (void *)m->m_data, m->m_len } };
	return (struct nb_slice_classic_fragment){ room, count };
}

void nb_unlist_fragments(struct nb_slice_classic_fragment list)
{
	if (list.len > NB_USUAL_FRAGMENTS)
		nb_free((void *)list.data);
}
