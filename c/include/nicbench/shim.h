/* What the shim's files share. Drivers do not include this. */
#pragma once

#include <nicbench/abi.h>
#include <sys/malloc.h>
#include <sys/module.h>
#include <sys/mutex.h>

#ifdef INVARIANTS
#define NB_DIAG 1
#else
#define NB_DIAG 0
#endif

/* The loader reads it once more after `load`, so SYSINITs may fill it in. */
extern struct nb_module nicbench_module __exported;

extern const struct nb_services *nb_services;
extern const struct nb_kern_services *nb_kern;
extern const struct nb_pci_services *nb_pci;
extern const struct nb_dma_services *nb_dma;
extern const struct nb_net_services *nb_net;

static inline struct nb_str nb_text(const char *text)
{
	return (struct nb_str){ text, strlen(text) };
}

/* Zeroed memory for the shim's own records, charged to the module. It never fails. */
void *nb_alloc(size_t size);
void nb_free(void *memory);

/* Runs a statement with fail points off, for a call that cannot fail in FreeBSD. */
#define NB_SURELY(...) \
	do { \
		bool nb_was_spared = nb_kern->fail_spare(true); \
		__VA_ARGS__; \
		nb_kern->fail_spare(nb_was_spared); \
	} while (0)

/* Makes a finding at the driver's line, and goes on. */
void nb_report(const char *check, const char *format, ...);
/* The same, and stops the stack. */
void nb_stop(const char *check, const char *format, ...) __dead2;
/* Stops the stack because the bench lacks something. That is an error, and no finding. */
void nb_unsupported(const char *what) __dead2;

/* Guards plain data of the shim's. It must not be held across a call that can switch threads. */
static inline void nb_latch(bool *latch)
{
	while (__atomic_test_and_set(latch, __ATOMIC_ACQUIRE))
		__builtin_ia32_pause();
}

static inline void nb_unlatch(bool *latch)
{
	__atomic_clear(latch, __ATOMIC_RELEASE);
}

/* The nanoseconds until a time that may be C_ABSOLUTE. */
uint64_t nb_nanoseconds(sbintime_t time, int flags);
