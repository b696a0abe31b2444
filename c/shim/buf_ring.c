/* buf_ring(9). Its lock is a flag, since no thread can be switched away from while it holds that. */
#include <nicbench/shim.h>
#include <sys/buf_ring.h>

static void enter(struct buf_ring *ring)
{
	while (__atomic_test_and_set(&ring->nb_is_busy, __ATOMIC_ACQUIRE))
		__builtin_ia32_pause();
}

static void leave(struct buf_ring *ring)
{
	__atomic_clear(&ring->nb_is_busy, __ATOMIC_RELEASE);
}

struct buf_ring *buf_ring_alloc(int size, struct malloc_type *type, int flags, struct mtx *lock)
{
	struct buf_ring *ring;

	KASSERT(size > 0 && powerof2(size), ("a buf_ring's size is %d, and must be a power of two", size));
	ring = malloc(sizeof(*ring) + size * sizeof(void *), type, flags | M_ZERO);
	if (ring != NULL) {
		ring->nb_size = size;
		ring->br_lock = lock;
	}
	return ring;
}

void buf_ring_free(struct buf_ring *ring, struct malloc_type *type)
{
	free(ring, type);
}

int buf_ring_enqueue(struct buf_ring *ring, void *item)
{
	bool is_full;

	enter(ring);
	is_full = buf_ring_full(ring);
	if (is_full)
		ring->br_drops++;
	else
		ring->nb_items[(ring->nb_first + ring->nb_count++) % ring->nb_size] = item;
	leave(ring);
	return is_full ? ENOBUFS : 0;
}

static void *first_item(struct buf_ring *ring, bool is_taken)
{
	void *item = NULL;

	enter(ring);
	if (ring->nb_count > 0) {
		item = ring->nb_items[ring->nb_first];
		ring->nb_first = (ring->nb_first + is_taken) % ring->nb_size;
		ring->nb_count -= is_taken;
	}
	leave(ring);
	return item;
}

void *buf_ring_dequeue_mc(struct buf_ring *ring)
{
	return first_item(ring, true);
}

void *buf_ring_dequeue_sc(struct buf_ring *ring)
{
	return first_item(ring, true);
}

void *buf_ring_peek(struct buf_ring *ring)
{
	return first_item(ring, false);
}

void buf_ring_advance_sc(struct buf_ring *ring)
{
	first_item(ring, true);
}

void buf_ring_putback_sc(struct buf_ring *ring, void *item)
{
	KASSERT(!buf_ring_empty(ring), ("an item is put back into a buf_ring that was not peeked at"));
	ring->nb_items[ring->nb_first] = item;
}

int buf_ring_count(struct buf_ring *ring)
{
	return __atomic_load_n(&ring->nb_count, __ATOMIC_SEQ_CST);
}

int buf_ring_empty(struct buf_ring *ring)
{
	return buf_ring_count(ring) == 0;
}

int buf_ring_full(struct buf_ring *ring)
{
	return (u_int)buf_ring_count(ring) == ring->nb_size - 1;
}
