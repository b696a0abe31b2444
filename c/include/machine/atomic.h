/* atomic(9) and the barriers. Every operation that writes is sequentially consistent. */
#pragma once

#include <machine/cpufunc.h>

#define mb() mfence()
#define rmb() lfence()
#define wmb() sfence()

#define atomic_thread_fence_acq() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define atomic_thread_fence_rel() __atomic_thread_fence(__ATOMIC_RELEASE)
#define atomic_thread_fence_acq_rel() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#define atomic_thread_fence_seq_cst() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define atomic_interrupt_fence() __compiler_membar()

#define NB_ORDER __ATOMIC_SEQ_CST

/* The operations that also come with acq_ or rel_ before their type. */
#define NB_ORDERED_ATOMICS(name, type) \
	static inline void atomic_add_##name(volatile type *at, type n) \
	{ __atomic_fetch_add(at, n, NB_ORDER); } \
	static inline void atomic_subtract_##name(volatile type *at, type n) \
	{ __atomic_fetch_sub(at, n, NB_ORDER); } \
	static inline void atomic_set_##name(volatile type *at, type bits) \
	{ __atomic_fetch_or(at, bits, NB_ORDER); } \
	static inline void atomic_clear_##name(volatile type *at, type bits) \
	{ __atomic_fetch_and(at, ~bits, NB_ORDER); } \
	static inline int atomic_fcmpset_##name(volatile type *at, type *old, type value) \
	{ return __atomic_compare_exchange_n(at, old, value, false, NB_ORDER, NB_ORDER); } \
	static inline int atomic_cmpset_##name(volatile type *at, type old, type value) \
	{ return atomic_fcmpset_##name(at, &old, value); }

#define NB_ATOMICS(name, type) \
	NB_ORDERED_ATOMICS(name, type) \
	NB_ORDERED_ATOMICS(acq_##name, type) \
	NB_ORDERED_ATOMICS(rel_##name, type) \
	static inline type atomic_load_acq_##name(const volatile type *at) \
	{ return __atomic_load_n(at, __ATOMIC_ACQUIRE); } \
	static inline void atomic_store_rel_##name(volatile type *at, type value) \
	{ __atomic_store_n(at, value, __ATOMIC_RELEASE); } \
	static inline type atomic_fetchadd_##name(volatile type *at, type n) \
	{ return __atomic_fetch_add(at, n, NB_ORDER); } \
	static inline type atomic_swap_##name(volatile type *at, type value) \
	{ return __atomic_exchange_n(at, value, NB_ORDER); } \
	static inline type atomic_readandclear_##name(volatile type *at) \
	{ return atomic_swap_##name(at, 0); } \
	static inline int atomic_testandset_##name(volatile type *at, u_int bit) \
	{ \
		bit %= 8 * sizeof(type); \
		return __atomic_fetch_or(at, (type)1 << bit, NB_ORDER) >> bit & 1; \
	} \
	static inline int atomic_testandclear_##name(volatile type *at, u_int bit) \
	{ \
		bit %= 8 * sizeof(type); \
		return __atomic_fetch_and(at, ~((type)1 << bit), NB_ORDER) >> bit & 1; \
	}

NB_ATOMICS(char, u_char)
NB_ATOMICS(short, u_short)
NB_ATOMICS(int, u_int)
NB_ATOMICS(long, u_long)
NB_ATOMICS(ptr, uintptr_t)
NB_ATOMICS(8, uint8_t)
NB_ATOMICS(16, uint16_t)
NB_ATOMICS(32, uint32_t)
NB_ATOMICS(64, uint64_t)
#undef NB_ATOMICS
#undef NB_ORDERED_ATOMICS
#undef NB_ORDER

/* Plain loads and stores take signed types and real pointers too. */
#define atomic_load_ptr(at) __atomic_load_n(at, __ATOMIC_RELAXED)
#define atomic_store_ptr(at, value) __atomic_store_n(at, (__typeof__(*(at)))(value), __ATOMIC_RELAXED)
#define atomic_load_bool atomic_load_ptr
#define atomic_load_char atomic_load_ptr
#define atomic_load_short atomic_load_ptr
#define atomic_load_int atomic_load_ptr
#define atomic_load_long atomic_load_ptr
#define atomic_load_8 atomic_load_ptr
#define atomic_load_16 atomic_load_ptr
#define atomic_load_32 atomic_load_ptr
#define atomic_load_64 atomic_load_ptr
#define atomic_store_bool atomic_store_ptr
#define atomic_store_char atomic_store_ptr
#define atomic_store_short atomic_store_ptr
#define atomic_store_int atomic_store_ptr
#define atomic_store_long atomic_store_ptr
#define atomic_store_8 atomic_store_ptr
#define atomic_store_16 atomic_store_ptr
#define atomic_store_32 atomic_store_ptr
#define atomic_store_64 atomic_store_ptr
