/* buf_ring(9). It holds one item fewer than its size. */
#pragma once

#include <sys/param.h>
#include <sys/malloc.h>

struct mtx;

struct buf_ring {
	u_int nb_size, nb_first, nb_count;
	/* The ring's own lock, which is never held over a call. */
	bool nb_is_busy;
	/* The consumer's. */
	struct mtx *br_lock;
	uint64_t br_drops;
	void *nb_items[];
};

struct buf_ring *buf_ring_alloc(int size, struct malloc_type *, int flags, struct mtx *);
void buf_ring_free(struct buf_ring *, struct malloc_type *);
int buf_ring_enqueue(struct buf_ring *, void *);
void *buf_ring_dequeue_mc(struct buf_ring *);
void *buf_ring_dequeue_sc(struct buf_ring *);
void *buf_ring_peek(struct buf_ring *);
void buf_ring_advance_sc(struct buf_ring *);
void buf_ring_putback_sc(struct buf_ring *, void *);
int buf_ring_count(struct buf_ring *);
int buf_ring_empty(struct buf_ring *);
int buf_ring_full(struct buf_ring *);
#define buf_ring_peek_clear_sc buf_ring_peek
