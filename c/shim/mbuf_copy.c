/* Reading chains of mbufs, and copying into and out of them. */
#include "ifnet.h"

u_int m_length(struct mbuf *m, struct mbuf **last)
{
	u_int len = 0;

	for (; m != NULL; m = m->m_next) {
		len += m->m_len;
		if (last != NULL)
			*last = m;
	}
	return len;
}

u_int m_fixhdr(struct mbuf *m)
{
	return m->m_pkthdr.len = m_length(m, NULL);
}

struct mbuf *m_last(struct mbuf *m)
{
	m_length(m, &m);
	return m;
}

struct mbuf *m_getptr(struct mbuf *m, int position, int *offset)
{
	for (; position >= m->m_len && m->m_next != NULL; m = m->m_next)
		position -= m->m_len;
	*offset = position;
	return position >= 0 && position <= m->m_len ? m : NULL;
}

int m_apply(struct mbuf *m, int offset, int len, int (*visit)(void *, void *, u_int), void *argument)
{
	int error = 0;

	if (offset < 0 || len < 0)
		nb_stop("mbuf/bad-call", "%d bytes are asked for at byte %d of a chain", len, offset);
	for (; len > 0 && error == 0; m = m->m_next) {
		if (m == NULL)
			nb_stop("mbuf/bad-call", "a chain ends %d bytes before what is asked for", offset + len);
		int part = MIN(len, m->m_len - offset);
		if (part > 0) {
			error = visit(argument, m->m_data + offset, part);
			len -= part;
		}
		offset = MAX(offset - m->m_len, 0);
	}
	return error;
}

static int copy_out(void *cursor, void *bytes, u_int len)
{
	memcpy(*(char **)cursor, bytes, len);
	*(char **)cursor += len;
	return 0;
}

static int copy_in(void *cursor, void *bytes, u_int len)
{
	memcpy(bytes, *(char **)cursor, len);
	*(char **)cursor += len;
	return 0;
}

void m_copydata(const struct mbuf *m, int offset, int len, caddr_t to)
{
	m_apply((struct mbuf *)m, offset, len, copy_out, &to);
}

/* Adds up to `len` zeros at the end of a chain, and returns how many there was no memory for. */
static int lengthen(struct mbuf *chain, int len, int how)
{
	for (struct mbuf *m = m_last(chain); m != NULL; m = m->m_next) {
		int part = MIN(len, M_TRAILINGSPACE(m));

		memset(m->m_data + m->m_len, 0, part);
		m->m_len += part;
		if (chain->m_flags & M_PKTHDR)
			chain->m_pkthdr.len += part;
		len -= part;
		if (len > 0)
			m->m_next = m_get2(MIN(len, MCLBYTES), how, m->m_type, 0);
	}
	return len;
}

void m_copyback(struct mbuf *m, int offset, int len, const char *from)
{
	int lacking = offset + len - m_length(m, NULL);

	if (lacking > 0) {
		int claimed = m->m_flags & M_PKTHDR ? m->m_pkthdr.len : 0;

		len = MAX(len - lengthen(m, lacking, M_NOWAIT), 0);
		if (m->m_flags & M_PKTHDR)
			m->m_pkthdr.len = MAX(claimed, (int)m_length(m, NULL));
	}
	m_apply(m, offset, len, copy_in, &from);
}

int m_append(struct mbuf *m, int len, const char *from)
{
	int end = m_length(m, NULL), lacking = lengthen(m, len, M_NOWAIT);

	m_apply(m, end, len - lacking, copy_in, &from);
	return lacking == 0;
}

/* A chain of `len` zeros in as few clusters as hold them, after `gap` unused bytes. */
static struct mbuf *blank(int gap, int len, int how, int flags)
{
	struct mbuf *m = m_get2(MIN(gap + len, MCLBYTES), how, MT_DATA, flags);

	if (m == NULL)
		return NULL;
	m->m_data += gap;
	if (lengthen(m, len, how) == 0)
		return m;
	m_freem(m);
	return NULL;
}

struct mbuf *m_devget(char *from, int len, int gap, if_t ifp, void (*copy)(char *, caddr_t, u_int))
{
	struct mbuf *chain = gap >= 0 && gap <= MHLEN ? blank(gap, len, M_NOWAIT, M_PKTHDR) : NULL;

	if (chain != NULL)
		chain->m_pkthdr.rcvif = ifp;
	for (struct mbuf *m = chain; m != NULL; from += m->m_len, m = m->m_next) {
		if (copy != NULL)
			copy(from, m->m_data, m->m_len);
		else
			memcpy(m->m_data, from, m->m_len);
	}
	return chain;
}

int m_dup_pkthdr(struct mbuf *to, const struct mbuf *from, int how __unused)
{
	to->m_flags = (to->m_flags & M_EXT) | (from->m_flags & M_COPYFLAGS);
	to->m_pkthdr = from->m_pkthdr;
	if (!(to->m_flags & M_EXT))
		to->m_data = to->m_pktdat;
	return 1;
}

void m_move_pkthdr(struct mbuf *to, struct mbuf *from)
{
	m_dup_pkthdr(to, from, M_NOWAIT);
	m_demote_pkthdr(from);
}

void m_demote_pkthdr(struct mbuf *m)
{
	m->m_flags &= ~M_PKTHDR;
}

struct mbuf *m_copym(struct mbuf *from, int offset, int len, int how)
{
	int flags = offset == 0 ? from->m_flags & M_PKTHDR : 0;
	struct mbuf *chain;

	if (len == M_COPYALL)
		len = m_length(from, NULL) - offset;
	chain = blank(0, len, how, flags);
	if (chain != NULL && flags != 0) {
		m_dup_pkthdr(chain, from, how);
		chain->m_flags &= ~M_RDONLY;
		chain->m_pkthdr.len = len;
	}
	for (struct mbuf *m = chain; m != NULL; offset += m->m_len, m = m->m_next)
		m_copydata(from, offset, m->m_len, m->m_data);
	return chain;
}

struct mbuf *m_copypacket(struct mbuf *m, int how)
{
	return m_copym(m, 0, M_COPYALL, how);
}

struct mbuf *m_dup(const struct mbuf *m, int how)
{
	return m != NULL ? m_copypacket((struct mbuf *)m, how) : NULL;
}

void m_print(const struct mbuf *m, int most)
{
	for (; m != NULL; m = m->m_next) {
		printf("mbuf of %d bytes, flags %#x:", m->m_len, (u_int)m->m_flags);
		for (int at = 0; at < m->m_len && (most < 0 || at < most); at++)
			printf(" %02x", (u_char)m->m_data[at]);
		printf("\n");
	}
}
