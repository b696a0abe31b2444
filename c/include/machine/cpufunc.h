/* Single instructions. */
#pragma once

#include <sys/types.h>

static inline void lfence(void) { __asm__ __volatile__("lfence" ::: "memory"); }
static inline void sfence(void) { __asm__ __volatile__("sfence" ::: "memory"); }
static inline void mfence(void) { __asm__ __volatile__("mfence" ::: "memory"); }

/* On a model this costs time, so that the thread or device that is waited for gets a turn. */
void cpu_spinwait(void);
#define ia32_pause cpu_spinwait

/* A cycle is a nanosecond of the stack's clock. */
uint64_t get_cyclecount(void);
#define rdtsc get_cyclecount
#define cpu_ticks get_cyclecount
#define cpu_tickrate() 1000000000UL
