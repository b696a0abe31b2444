/* Send queues, and drbr(9). ALTQ is off. */
#pragma once

#include <sys/param.h>
#include <sys/buf_ring.h>
#include <sys/lock.h>
#include <sys/mbuf.h>
#include <sys/mutex.h>
#include <net/if.h>

#define IF_DUNIT_NONE (-1)

struct ifqueue {
	struct mbuf *ifq_head, *ifq_tail;
	int ifq_len, ifq_maxlen;
	struct mtx ifq_mtx;
	/* Drivers set these. Packets wait in one list all the same. */
	int ifq_drv_maxlen, altq_flags;
};
#define ifaltq ifqueue

void nb_ifq_add(struct ifqueue *, struct mbuf *, bool at_front, bool lock);
int nb_ifq_offer(struct ifqueue *, struct mbuf *);
struct mbuf *nb_ifq_take(struct ifqueue *, bool lock);
void nb_ifq_purge(struct ifqueue *, bool lock);

#define IF_LOCK(queue) mtx_lock(&(queue)->ifq_mtx)
#define IF_UNLOCK(queue) mtx_unlock(&(queue)->ifq_mtx)
#define _IF_QLEN(queue) (queue)->ifq_len
#define _IF_QFULL(queue) ((queue)->ifq_maxlen <= _IF_QLEN(queue))
#define _IF_ENQUEUE(queue, m) nb_ifq_add(queue, m, false, false)
#define IF_ENQUEUE(queue, m) nb_ifq_add(queue, m, false, true)
#define _IF_PREPEND(queue, m) nb_ifq_add(queue, m, true, false)
#define IF_PREPEND(queue, m) nb_ifq_add(queue, m, true, true)
#define _IF_DEQUEUE(queue, m) ((void)((m) = nb_ifq_take(queue, false)))
#define IF_DEQUEUE(queue, m) ((void)((m) = nb_ifq_take(queue, true)))
#define IF_POLL(queue, m) ((void)((m) = (queue)->ifq_head))
#define _IF_DRAIN(queue) nb_ifq_purge(queue, false)
#define IF_DRAIN(queue) nb_ifq_purge(queue, true)

#define IFQ_LOCK IF_LOCK
#define IFQ_UNLOCK IF_UNLOCK
#define IFQ_ENQUEUE(queue, m, error) ((void)((error) = nb_ifq_offer(queue, m)))
#define IFQ_DEQUEUE IF_DEQUEUE
#define IFQ_DEQUEUE_NOLOCK _IF_DEQUEUE
#define IFQ_POLL IF_POLL
#define IFQ_POLL_NOLOCK IF_POLL
#define IFQ_PURGE IF_DRAIN
#define IFQ_IS_EMPTY(queue) (__atomic_load_n(&(queue)->ifq_len, __ATOMIC_RELAXED) == 0)
#define IFQ_SET_MAXLEN(queue, len) ((void)((queue)->ifq_maxlen = (len)))
#define IFQ_SET_READY(queue) ((void)((queue)->altq_flags = 1))
#define IFQ_DRV_DEQUEUE IF_DEQUEUE
#define IFQ_DRV_PREPEND IF_PREPEND
#define IFQ_DRV_IS_EMPTY IFQ_IS_EMPTY
#define IFQ_DRV_PURGE IF_DRAIN
#define ALTQ_IS_ENABLED(queue) false

void if_start(if_t);
void if_qflush(if_t);
int if_handoff(struct ifqueue *, struct mbuf *, if_t, int adjust);
#define IF_HANDOFF(queue, m, ifp) if_handoff(queue, m, ifp, 0)

int drbr_enqueue(if_t, struct buf_ring *, struct mbuf *);
struct mbuf *drbr_dequeue(if_t, struct buf_ring *);
struct mbuf *drbr_peek(if_t, struct buf_ring *);
void drbr_advance(if_t, struct buf_ring *);
void drbr_putback(if_t, struct buf_ring *, struct mbuf *);
void drbr_flush(if_t, struct buf_ring *);
void drbr_free(struct buf_ring *, struct malloc_type *);
int drbr_empty(if_t, struct buf_ring *);
int drbr_inuse(if_t, struct buf_ring *);
#define drbr_needs_enqueue(ifp, ring) (!drbr_empty(ifp, ring))
