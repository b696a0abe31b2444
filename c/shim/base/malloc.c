/* malloc(9) and counter(9). */
#include <nicbench/shim.h>
#include <sys/counter.h>

#include "base.h"

/* The most that the compiler assumes. */
#define ALIGNMENT 16

MALLOC_DEFINE(M_DEVBUF, "devbuf", "drivers' memory");
MALLOC_DEFINE(M_TEMP, "temp", "memory for a short time");

static void *handle_of(struct malloc_type *type)
{
	if (type->ks_handle == NULL)
		type->ks_handle = nb_kern->malloc_type(nb_text(type->ks_shortdesc));
	return type->ks_handle;
}

void *malloc_aligned(size_t size, size_t alignment, struct malloc_type *type, int flags)
{
	void *memory;

	KASSERT(!(flags & M_WAITOK) != !(flags & M_NOWAIT), ("malloc needs one of M_WAITOK and M_NOWAIT"));
	KASSERT(powerof2(alignment), ("an alignment of %zu is no power of two", alignment));
	if (flags & M_WAITOK)
		nb_may_sleep("allocates with M_WAITOK");
	else if (nb_kern->malloc_permit() != 0)
		return NULL;
	memory = nb_kern->malloc(handle_of(type), size, MAX(alignment, ALIGNMENT));
	if (memory == NULL && (flags & M_WAITOK))
		panic("%zu bytes of type %s cannot be had, even with M_WAITOK", size, type->ks_shortdesc);
	if (memory != NULL && (flags & M_ZERO))
		bzero(memory, size);
	return memory;
}

void *malloc(size_t size, struct malloc_type *type, int flags)
{
	/* As in FreeBSD, a size that is a power of two is aligned to itself, up to a page. */
	return malloc_aligned(size, powerof2(size) ? MIN(size, PAGE_SIZE) : ALIGNMENT, type, flags);
}

void *mallocarray(size_t count, size_t size, struct malloc_type *type, int flags)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		panic("mallocarray: %zu items of %zu bytes overflow", count, size);
	return malloc(total, type, flags);
}

void free(void *memory, struct malloc_type *type)
{
	nb_kern->free(handle_of(type), memory);
}

void zfree(void *memory, struct malloc_type *type)
{
	bzero(memory, nb_kern->malloc_size(memory));
	free(memory, type);
}

/* The block always moves, so that a pointer to the old one is caught. */
void *realloc(void *memory, size_t size, struct malloc_type *type, int flags)
{
	void *moved = malloc(size, type, flags);

	if (moved != NULL) {
		memcpy(moved, memory, ulmin(size, nb_kern->malloc_size(memory)));
		free(memory, type);
	}
	return moved;
}

void *reallocf(void *memory, size_t size, struct malloc_type *type, int flags)
{
	void *moved = realloc(memory, size, type, flags);

	if (moved == NULL)
		free(memory, type);
	return moved;
}

void *contigmalloc(u_long size, struct malloc_type *type, int flags, vm_paddr_t low, vm_paddr_t high,
    u_long alignment, vm_paddr_t boundary)
{
	int waits = flags & M_NOWAIT ? 0 : M_WAITOK;

	return malloc_aligned(size, MAX(alignment, PAGE_SIZE), type, flags | waits);
}

void contigfree(void *memory, u_long size, struct malloc_type *type)
{
	free(memory, type);
}

void *nb_alloc(size_t size)
{
	void *memory = nb_kern->malloc(nb_heap, size, ALIGNMENT);

	if (memory == NULL)
		panic("%zu bytes cannot be had", size);
	return memset(memory, 0, size);
}

void nb_free(void *memory)
{
	nb_kern->free(nb_heap, memory);
}

static MALLOC_DEFINE(M_COUNTER, "counter", "counter(9)");

counter_u64_t counter_u64_alloc(int flags)
{
	return malloc(sizeof(uint64_t), M_COUNTER, flags | M_ZERO);
}

void counter_u64_free(counter_u64_t counter)
{
	free(counter, M_COUNTER);
}

/* The table's heads are those of LIST_HEAD, which are empty when they are zero. */
void *hashinit(int elements, struct malloc_type *type, u_long *mask)
{
	KASSERT(elements > 0, ("hashinit needs at least one element"));
	*mask = (1UL << (fls(elements) - 1)) - 1;
	return mallocarray(*mask + 1, sizeof(void *), type, M_WAITOK | M_ZERO);
}

void hashdestroy(void *table, struct malloc_type *type, u_long mask)
{
	for (u_long i = 0; i <= mask; i++)
		KASSERT(((void **)table)[i] == NULL, ("a hash table is destroyed while it holds items"));
	free(table, type);
}
