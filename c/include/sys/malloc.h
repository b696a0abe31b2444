/* malloc(9). */
#pragma once

#include <sys/systm.h>

#define M_NOWAIT 0x0001
#define M_WAITOK 0x0002
#define M_ZERO 0x0100
#define M_NOVM 0x0200
#define M_USE_RESERVE 0x0400
#define M_NODUMP 0x0800

struct malloc_type {
	const char *ks_shortdesc;
	/* The stack's type, from the first use on. */
	void *ks_handle;
};

#define MALLOC_DEFINE(type, name, description) struct malloc_type type[1] = { { name, NULL } }
#define MALLOC_DECLARE(type) extern struct malloc_type type[1]

MALLOC_DECLARE(M_DEVBUF);
MALLOC_DECLARE(M_TEMP);

/* There is one memory domain. */
struct domainset;
#define DOMAINSET_PREF(domain) ((void)(domain), (struct domainset *)NULL)
#define DOMAINSET_FIXED DOMAINSET_PREF
#define DOMAINSET_RR() DOMAINSET_PREF(0)

void *malloc(size_t size, struct malloc_type *type, int flags);
void *malloc_aligned(size_t size, size_t alignment, struct malloc_type *type, int flags);
void *mallocarray(size_t count, size_t size, struct malloc_type *type, int flags);
void *realloc(void *memory, size_t size, struct malloc_type *type, int flags);
void *reallocf(void *memory, size_t size, struct malloc_type *type, int flags);
void free(void *memory, struct malloc_type *type);
void zfree(void *memory, struct malloc_type *type);
#define malloc_domainset(size, type, domains, flags) ((void)(domains), malloc(size, type, flags))

/* A device reaches memory only through bus_dma, so the physical limits do not bear on these. */
void *contigmalloc(u_long size, struct malloc_type *type, int flags, vm_paddr_t low, vm_paddr_t high,
    u_long alignment, vm_paddr_t boundary);
void contigfree(void *memory, u_long size, struct malloc_type *type);
