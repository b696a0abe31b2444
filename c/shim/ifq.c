/* Queues of packets: ifqueue, mbufq, and drbr on a buf_ring. */
#include "ifnet.h"

static void link_packet(struct mbuf **first, struct mbuf **last, struct mbuf *m, bool at_front)
{
	m->m_nextpkt = at_front ? *first : NULL;
	if (at_front || *first == NULL)
		*first = m;
	else
		(*last)->m_nextpkt = m;
	if (m->m_nextpkt == NULL)
		*last = m;
}

static struct mbuf *unlink_packet(struct mbuf **first, struct mbuf **last, int *len)
{
	struct mbuf *m = *first;

	if (m == NULL)
		return NULL;
	*first = m->m_nextpkt;
	if (*first == NULL)
		*last = NULL;
	m->m_nextpkt = NULL;
	--*len;
	return m;
}

/* The driver now answers for a packet that the shim made. */
static struct mbuf *handed_over(struct mbuf *m)
{
	nb_services->classic->buffer_take_over((uint8_t *)m);
	return m;
}

void nb_ifq_add(struct ifqueue *queue, struct mbuf *m, bool at_front, bool lock)
{
	if (lock)
		IF_LOCK(queue);
	link_packet(&queue->ifq_head, &queue->ifq_tail, m, at_front);
	queue->ifq_len++;
	if (lock)
		IF_UNLOCK(queue);
}

int nb_ifq_offer(struct ifqueue *queue, struct mbuf *m)
{
	bool is_full;

	IF_LOCK(queue);
	is_full = _IF_QFULL(queue);
	if (!is_full)
		_IF_ENQUEUE(queue, m);
	IF_UNLOCK(queue);
	if (is_full)
		m_freem(m);
	return is_full ? ENOBUFS : 0;
}

struct mbuf *nb_ifq_take(struct ifqueue *queue, bool lock)
{
	struct mbuf *m;

	if (lock)
		IF_LOCK(queue);
	m = unlink_packet(&queue->ifq_head, &queue->ifq_tail, &queue->ifq_len);
	if (lock)
		IF_UNLOCK(queue);
	return handed_over(m);
}

void nb_ifq_purge(struct ifqueue *queue, bool lock)
{
	for (struct mbuf *m; (m = nb_ifq_take(queue, lock)) != NULL;)
		m_freem(m);
}

void if_qflush(if_t ifp)
{
	IF_DRAIN(&ifp->if_snd);
}

void if_start(if_t ifp)
{
	ifp->if_start(ifp);
}

int if_handoff(struct ifqueue *queue, struct mbuf *m, if_t ifp, int adjust __unused)
{
	if (nb_ifq_offer(queue, m) != 0)
		return 0;
	if (ifp != NULL && !(ifp->if_drv_flags & IFF_DRV_OACTIVE))
		if_start(ifp);
	return 1;
}

void mbufq_init(struct mbufq *queue, int maxlen)
{
	*queue = (struct mbufq){ .mq_maxlen = maxlen };
}

int mbufq_enqueue(struct mbufq *queue, struct mbuf *m)
{
	if (mbufq_full(queue))
		return ENOBUFS;
	link_packet(&queue->mq_first, &queue->mq_last, m, false);
	queue->mq_len++;
	return 0;
}

void mbufq_prepend(struct mbufq *queue, struct mbuf *m)
{
	link_packet(&queue->mq_first, &queue->mq_last, m, true);
	queue->mq_len++;
}

struct mbuf *mbufq_dequeue(struct mbufq *queue)
{
	return unlink_packet(&queue->mq_first, &queue->mq_last, &queue->mq_len);
}

struct mbuf *mbufq_flush(struct mbufq *queue)
{
	struct mbuf *all = queue->mq_first;

	mbufq_init(queue, queue->mq_maxlen);
	return all;
}

void mbufq_drain(struct mbufq *queue)
{
	while (!mbufq_empty(queue))
		m_freem(mbufq_dequeue(queue));
}

int drbr_enqueue(if_t ifp, struct buf_ring *ring, struct mbuf *m)
{
	int error = buf_ring_enqueue(ring, handed_over(m));

	if (error != 0)
		m_freem(m);
	else if (ifp != NULL)
		ifp->nb_queued = m;
	return error;
}

struct mbuf *drbr_dequeue(if_t ifp __unused, struct buf_ring *ring)
{
	return handed_over(buf_ring_dequeue_sc(ring));
}

struct mbuf *drbr_peek(if_t ifp __unused, struct buf_ring *ring)
{
	return handed_over(buf_ring_peek(ring));
}

void drbr_advance(if_t ifp __unused, struct buf_ring *ring)
{
	buf_ring_advance_sc(ring);
}

void drbr_putback(if_t ifp __unused, struct buf_ring *ring, struct mbuf *m)
{
	buf_ring_putback_sc(ring, m);
}

void drbr_flush(if_t ifp __unused, struct buf_ring *ring)
{
	for (struct mbuf *m; (m = buf_ring_dequeue_mc(ring)) != NULL;)
		m_freem(m);
}

void drbr_free(struct buf_ring *ring, struct malloc_type *type)
{
	drbr_flush(NULL, ring);
	buf_ring_free(ring, type);
}

int drbr_empty(if_t ifp __unused, struct buf_ring *ring)
{
	return buf_ring_empty(ring);
}

int drbr_inuse(if_t ifp __unused, struct buf_ring *ring)
{
	return buf_ring_count(ring);
}
