/* bitstring(3). */
#pragma once

#include <sys/malloc.h>

typedef u_long bitstr_t;

#define bitstr_size(count) (howmany(count, 64) * sizeof(bitstr_t))
#define bit_decl(name, count) name[howmany(count, 64)]
#define bit_alloc(count, type, flags) ((bitstr_t *)malloc(bitstr_size(count), type, (flags) | M_ZERO))

static inline int bit_test(const bitstr_t *bits, size_t n) { return bits[n / 64] >> n % 64 & 1; }
static inline void bit_set(bitstr_t *bits, size_t n) { bits[n / 64] |= 1UL << n % 64; }
static inline void bit_clear(bitstr_t *bits, size_t n) { bits[n / 64] &= ~(1UL << n % 64); }

static inline void bit_nset(bitstr_t *bits, size_t first, size_t last)
{
	while (first <= last)
		bit_set(bits, first++);
}

static inline void bit_nclear(bitstr_t *bits, size_t first, size_t last)
{
	while (first <= last)
		bit_clear(bits, first++);
}

static inline ssize_t nb_bit_find(const bitstr_t *bits, size_t from, size_t count, int value)
{
	while (from < count && bit_test(bits, from) != value)
		from++;
	return from < count ? (ssize_t)from : -1;
}

static inline size_t nb_bit_count(const bitstr_t *bits, size_t from, size_t count)
{
	size_t set = 0;

	while (from < count)
		set += bit_test(bits, from++);
	return set;
}

#define bit_ffs_at(bits, from, count, found) ((void)(*(found) = nb_bit_find(bits, from, count, 1)))
#define bit_ffc_at(bits, from, count, found) ((void)(*(found) = nb_bit_find(bits, from, count, 0)))
#define bit_ffs(bits, count, found) bit_ffs_at(bits, 0, count, found)
#define bit_ffc(bits, count, found) bit_ffc_at(bits, 0, count, found)
#define bit_count(bits, from, count, set) ((void)(*(set) = nb_bit_count(bits, from, count)))
