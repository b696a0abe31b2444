/* counter(9). */
#pragma once

#include <sys/malloc.h>

typedef uint64_t *counter_u64_t;

counter_u64_t counter_u64_alloc(int flags);
void counter_u64_free(counter_u64_t counter);

static inline void counter_u64_add(counter_u64_t counter, int64_t n) { atomic_add_64(counter, n); }
static inline void counter_u64_zero(counter_u64_t counter) { atomic_store_64(counter, 0); }
static inline uint64_t counter_u64_fetch(counter_u64_t counter) { return atomic_load_64(counter); }

/* Every addition is atomic, so none needs protecting. */
#define counter_u64_add_protected counter_u64_add
#define counter_enter() ((void)0)
#define counter_exit() ((void)0)
