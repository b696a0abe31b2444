/* refcount(9). */
#pragma once

#include <sys/systm.h>

static inline void refcount_init(volatile u_int *count, u_int value) { atomic_store_int(count, value); }
static inline u_int refcount_load(volatile u_int *count) { return atomic_load_int(count); }
static inline u_int refcount_acquire(volatile u_int *count) { return atomic_fetchadd_int(count, 1); }

static inline bool refcount_release(volatile u_int *count)
{
	u_int before = atomic_fetchadd_int(count, -1);

	KASSERT(before != 0, ("a reference count of 0 is released"));
	return before == 1;
}
