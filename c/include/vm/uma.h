/* Zones. Each is a malloc type of its name, so that every item is guarded and has its own site. */
#pragma once

#include <sys/malloc.h>

typedef struct uma_zone *uma_zone_t;
typedef int (*uma_ctor)(void *item, int size, void *argument, int flags);
typedef void (*uma_dtor)(void *item, int size, void *argument);
typedef int (*uma_init)(void *item, int size, int flags);
typedef void (*uma_fini)(void *item, int size);

#define UMA_ALIGNOF(type) (_Alignof(type) - 1)
#define UMA_ALIGN_CHAR UMA_ALIGNOF(char)
#define UMA_ALIGN_SHORT UMA_ALIGNOF(short)
#define UMA_ALIGN_INT UMA_ALIGNOF(int)
#define UMA_ALIGN_LONG UMA_ALIGNOF(long)
#define UMA_ALIGN_PTR UMA_ALIGNOF(void *)
#define UMA_ALIGN_CACHE (CACHE_LINE_SIZE - 1)

#define UMA_ZONE_ZINIT 0x0002
#define UMA_ZONE_CONTIG 0x0004
#define UMA_ZONE_NOBUCKET 0x0400
#define UMA_ZONE_MAXBUCKET 0x0800
#define UMA_ZONE_NODUMP 0x4000

uma_zone_t uma_zcreate(const char *name, size_t size, uma_ctor construct, uma_dtor destruct,
    uma_init init, uma_fini fini, int alignment_mask, uint32_t flags);
void uma_zdestroy(uma_zone_t zone);
void *uma_zalloc_arg(uma_zone_t zone, void *argument, int flags);
void uma_zfree_arg(uma_zone_t zone, void *item, void *argument);
int uma_zone_set_max(uma_zone_t zone, int items);
int uma_zone_get_max(uma_zone_t zone);
int uma_zone_get_cur(uma_zone_t zone);
#define uma_zalloc(zone, flags) uma_zalloc_arg(zone, NULL, flags)
#define uma_zfree(zone, item) uma_zfree_arg(zone, item, NULL)
