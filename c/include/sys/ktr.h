/* ktr(9). Only the diag twin records events. */
#pragma once

#include <sys/types.h>

#define KTR_GEN (1U << 0)
#define KTR_NET (1U << 1)
#define KTR_DEV (1U << 2)
#define KTR_LOCK (1U << 3)
#define KTR_SUBSYS (1U << 5)
#define KTR_MALLOC (1U << 7)
#define KTR_INTR (1U << 9)
#define KTR_SPARE2 (1U << 11)
#define KTR_INIT (1U << 14)
#define KTR_SPARE3 (1U << 15)
#define KTR_SPARE4 (1U << 16)
#define KTR_CALLOUT (1U << 25)
#define KTR_BUSDMA (1U << 27)

void nb_trace(u_int class, const char *format, ...);

#ifdef KTR
#define CTR(class, ...) nb_trace(class, __VA_ARGS__)
#else
#define CTR(class, ...) ((void)0)
#endif
#define CTR0 CTR
#define CTR1 CTR
#define CTR2 CTR
#define CTR3 CTR
#define CTR4 CTR
#define CTR5 CTR
#define CTR6 CTR
