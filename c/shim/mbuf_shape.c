/* Trimming, joining and splitting chains of mbufs. */
#include "ifnet.h"

uint64_t nb_collapsed, nb_defragmented;

/* Keeps the first `len` bytes, and frees the mbufs after them. */
static void truncate_chain(struct mbuf *chain, int len)
{
	struct mbuf *m = chain;

	if (chain->m_flags & M_PKTHDR)
		chain->m_pkthdr.len = len;
	for (; len > m->m_len; m = m->m_next)
		len -= m->m_len;
	m->m_len = len;
	m_freem(m->m_next);
	m->m_next = NULL;
}

void m_adj(struct mbuf *chain, int len)
{
	if (chain != NULL && len < 0)
		return truncate_chain(chain, MAX((int)m_length(chain, NULL) + len, 0));
	for (struct mbuf *m = chain; m != NULL && len > 0; m = m->m_next) {
		int cut = MIN(len, m->m_len);

		/* An mbuf that is emptied keeps its start, so a trim before m_len is set does nothing. */
		if (cut < m->m_len)
			m->m_data += cut;
		m->m_len -= cut;
		len -= cut;
		if (chain->m_flags & M_PKTHDR)
			chain->m_pkthdr.len -= cut;
	}
}

void m_align(struct mbuf *m, int len)
{
	m->m_data += rounddown(M_SIZE(m) - len, sizeof(long));
}

void m_cat(struct mbuf *m, struct mbuf *tail)
{
	m_last(m)->m_next = tail;
}

void m_catpkt(struct mbuf *m, struct mbuf *tail)
{
	m->m_pkthdr.len += tail->m_pkthdr.len;
	m_demote_pkthdr(tail);
	m_cat(m, tail);
}

/* Puts an empty mbuf in front, which takes over the header. A failure frees the chain. */
static struct mbuf *new_front(struct mbuf *chain, int len, int how)
{
	struct mbuf *m = len <= MHLEN ? m_get(how, chain->m_type) : NULL;

	if (m == NULL) {
		m_freem(chain);
		return NULL;
	}
	if (chain->m_flags & M_PKTHDR)
		m_move_pkthdr(m, chain);
	m->m_next = chain;
	return m;
}

struct mbuf *m_prepend(struct mbuf *chain, int len, int how)
{
	struct mbuf *m = new_front(chain, len, how);

	if (m != NULL) {
		m_align(m, len);
		m->m_len = len;
	}
	return m;
}

struct mbuf *nb_mbuf_grow_front(struct mbuf *m, int len, int how)
{
	if (M_LEADINGSPACE(m) < len) {
		m = m_prepend(m, len, how);
	} else {
		m->m_data -= len;
		m->m_len += len;
	}
	if (m != NULL && m->m_flags & M_PKTHDR)
		m->m_pkthdr.len += len;
	return m;
}

/* Moves up to `len` bytes from the next mbuf to the end of this one, and frees that if it is empty. */
static void draw_from_next(struct mbuf *m, int len)
{
	struct mbuf *next = m->m_next;

	len = MIN(len, next->m_len);
	memcpy(m->m_data + m->m_len, next->m_data, len);
	m->m_len += len;
	next->m_data += len;
	next->m_len -= len;
	if (next->m_len == 0)
		m->m_next = m_free(next);
}

struct mbuf *m_pullup(struct mbuf *m, int len)
{
	/* As in FreeBSD, a cluster is never the place, even if it has the bytes: the head changes. */
	if (m->m_flags & M_EXT || m->m_len + M_TRAILINGSPACE(m) < len)
		m = new_front(m, len, M_NOWAIT);
	while (m != NULL && m->m_len < len) {
		if (m->m_next == NULL)
			return m_free(m);
		draw_from_next(m, len - m->m_len);
	}
	return m;
}

struct mbuf *m_defrag(struct mbuf *m, int how)
{
	struct mbuf *copy;

	if (!(m->m_flags & M_PKTHDR))
		return m;
	__atomic_add_fetch(&nb_defragmented, 1, __ATOMIC_RELAXED);
	copy = m_dup(m, how);
	if (copy != NULL)
		m_freem(m);
	return copy;
}

struct mbuf *m_collapse(struct mbuf *chain, int how, int most)
{
	int count = 0;

	__atomic_add_fetch(&nb_collapsed, 1, __ATOMIC_RELAXED);
	for (struct mbuf *m = chain; m != NULL; m = m->m_next)
		count++;
	for (struct mbuf *m = chain; count > most && m->m_next != NULL;) {
		if (m->m_next->m_len > M_TRAILINGSPACE(m)) {
			m = m->m_next;
			continue;
		}
		draw_from_next(m, m->m_next->m_len);
		count--;
	}
	/* The head stays, so that the caller's pointer holds after a failure. */
	for (struct mbuf *m = chain; count > most && m->m_next != NULL; m = m->m_next) {
		struct mbuf *joint, *first = m->m_next;

		if (first->m_next == NULL || first->m_len + first->m_next->m_len > MCLBYTES)
			continue;
		joint = m_getcl(how, MT_DATA, 0);
		if (joint == NULL)
			break;
		joint->m_next = first;
		m->m_next = joint;
		for (count++; joint->m_next != NULL && joint->m_next->m_len <= M_TRAILINGSPACE(joint); count--)
			draw_from_next(joint, joint->m_next->m_len);
	}
	return count <= most ? chain : NULL;
}

struct mbuf *m_unshare(struct mbuf *m, int how)
{
	struct mbuf *copy = m_dup(m, how);

	m_freem(m);
	return copy;
}

struct mbuf *m_split(struct mbuf *m, int len, int how)
{
	struct mbuf *tail = len <= (int)m_length(m, NULL) ? m_dup(m, how) : NULL;

	if (tail != NULL) {
		m_adj(tail, len);
		truncate_chain(m, len);
	}
	return tail;
}
