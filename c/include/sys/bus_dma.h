/* bus_dma(9). A load is never deferred. */
#pragma once

#include <sys/types.h>
#include <sys/_bus_dma.h>
#include <machine/_bus.h>

struct _device;
struct mbuf;

typedef struct bus_dma_segment {
	bus_addr_t ds_addr;
	bus_size_t ds_len;
} bus_dma_segment_t;

#define BUS_DMA_WAITOK 0x00
#define BUS_DMA_NOWAIT 0x01
#define BUS_DMA_ALLOCNOW 0x02
#define BUS_DMA_COHERENT 0x04
#define BUS_DMA_ZERO 0x08
#define BUS_DMA_NOWRITE 0x100
#define BUS_DMA_NOCACHE 0x200

typedef int bus_dmasync_op_t;
#define BUS_DMASYNC_PREREAD 1
#define BUS_DMASYNC_POSTREAD 2
#define BUS_DMASYNC_PREWRITE 4
#define BUS_DMASYNC_POSTWRITE 8

typedef enum { BUS_DMA_LOCK = 1, BUS_DMA_UNLOCK = 2 } bus_dma_lock_op_t;
typedef void bus_dma_lock_t(void *, bus_dma_lock_op_t);
typedef int bus_dma_filter_t(void *, bus_addr_t);
typedef void bus_dmamap_callback_t(void *, bus_dma_segment_t *, int count, int error);
typedef void bus_dmamap_callback2_t(void *, bus_dma_segment_t *, int count, bus_size_t, int error);

bus_dma_lock_t busdma_lock_mutex;

bus_dma_tag_t bus_get_dma_tag(struct _device *);
int bus_dma_tag_create(bus_dma_tag_t parent, bus_size_t alignment, bus_addr_t boundary,
    bus_addr_t lowaddr, bus_addr_t highaddr, bus_dma_filter_t *, void *filter_argument,
    bus_size_t maxsize, int nsegments, bus_size_t maxsegsize, int flags, bus_dma_lock_t *,
    void *lock_argument, bus_dma_tag_t *);
int bus_dma_tag_destroy(bus_dma_tag_t);

typedef struct {
	bus_dma_tag_t parent;
	bus_size_t alignment;
	bus_addr_t boundary;
	bus_addr_t lowaddr;
	bus_addr_t highaddr;
	bus_size_t maxsize;
	int nsegments;
	bus_size_t maxsegsize;
	int flags;
	bus_dma_lock_t *lockfunc;
	void *lockfuncarg;
	const char *name;
} bus_dma_template_t;

void bus_dma_template_init(bus_dma_template_t *, bus_dma_tag_t parent);
int bus_dma_template_tag(bus_dma_template_t *, bus_dma_tag_t *);

#define BUS_DMA_TEMPLATE_FILL(template, ...) ({ bus_dma_template_t *nb_filled = (template); __VA_ARGS__; })
#define BD_PARENT(value) (nb_filled->parent = (value))
#define BD_ALIGNMENT(value) (nb_filled->alignment = (value))
#define BD_BOUNDARY(value) (nb_filled->boundary = (value))
#define BD_LOWADDR(value) (nb_filled->lowaddr = (value))
#define BD_HIGHADDR(value) (nb_filled->highaddr = (value))
#define BD_MAXSIZE(value) (nb_filled->maxsize = (value))
#define BD_NSEGMENTS(value) (nb_filled->nsegments = (value))
#define BD_MAXSEGSIZE(value) (nb_filled->maxsegsize = (value))
#define BD_FLAGS(value) (nb_filled->flags = (value))
#define BD_LOCKFUNC(value) (nb_filled->lockfunc = (value))
#define BD_LOCKFUNCARG(value) (nb_filled->lockfuncarg = (value))
#define BD_NAME(value) (nb_filled->name = (value))

int bus_dmamem_alloc(bus_dma_tag_t, void **memory, int flags, bus_dmamap_t *);
void bus_dmamem_free(bus_dma_tag_t, void *memory, bus_dmamap_t);

int bus_dmamap_create(bus_dma_tag_t, int flags, bus_dmamap_t *);
int bus_dmamap_destroy(bus_dma_tag_t, bus_dmamap_t);
int bus_dmamap_load(bus_dma_tag_t, bus_dmamap_t, void *buffer, bus_size_t len,
    bus_dmamap_callback_t *, void *argument, int flags);
int bus_dmamap_load_mbuf(bus_dma_tag_t, bus_dmamap_t, struct mbuf *, bus_dmamap_callback2_t *,
    void *argument, int flags);
int bus_dmamap_load_mbuf_sg(bus_dma_tag_t, bus_dmamap_t, struct mbuf *, bus_dma_segment_t *,
    int *count, int flags);
void bus_dmamap_sync(bus_dma_tag_t, bus_dmamap_t, bus_dmasync_op_t);
void bus_dmamap_unload(bus_dma_tag_t, bus_dmamap_t);
