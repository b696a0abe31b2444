/* bus_dma(9). Tags and maps are the stack's own handles. */
#include <sys/param.h>
#include <sys/bus.h>
#include <sys/mbuf.h>
#include <machine/bus.h>

#include "ifnet.h"
#include "newbus.h"

/* The most segments in one load. */
#define MOST_SEGMENTS 256

/* A device's own tag is its port's handle with this bit set. It has no limits. */
#define ROOT 1

void *nb_current_port;

bus_dma_tag_t bus_get_dma_tag(device_t dev)
{
	nb_current_port = dev->port;
	return (bus_dma_tag_t)((uintptr_t)dev->port | ROOT);
}

void busdma_lock_mutex(void *mutex, bus_dma_lock_op_t op)
{
	if (op == BUS_DMA_LOCK)
		mtx_lock(mutex);
	else
		mtx_unlock((struct mtx *)mutex);
}

int bus_dma_tag_create(bus_dma_tag_t parent, bus_size_t alignment, bus_addr_t boundary,
    bus_addr_t lowaddr, bus_addr_t highaddr, bus_dma_filter_t *filter, void *filter_argument __unused,
    bus_size_t maxsize, int nsegments, bus_size_t maxsegsize, int flags __unused,
    bus_dma_lock_t *lock __unused, void *lock_argument __unused, bus_dma_tag_t *tag)
{
	/* A tag that only hands its limits down may leave its sizes 0. */
	struct nb_dma_limits limits = {
		.alignment = MAX(alignment, 1),
		.boundary = boundary,
		.low_address = lowaddr,
		.high_address = MAX(lowaddr, highaddr),
		.max_size = maxsize != 0 ? maxsize : BUS_SPACE_MAXSIZE,
		.max_segments = nsegments != 0 ? (uint32_t)nsegments : UINT32_MAX,
		.max_segment_size = maxsegsize,
	};

	if (filter != NULL)
		nb_unsupported("a DMA tag with a filter function");
	*tag = NULL;
	if (parent == NULL)
		return nb_dma->tag_create(nb_current_port, &limits, (void **)tag);
	if ((uintptr_t)parent & ROOT)
		return nb_dma->tag_create((void *)((uintptr_t)parent - ROOT), &limits, (void **)tag);
	return nb_dma->tag_derive(parent, &limits, (void **)tag);
}

int bus_dma_tag_destroy(bus_dma_tag_t tag)
{
	if (tag != NULL)
		nb_dma->tag_destroy(tag);
	return 0;
}

void bus_dma_template_init(bus_dma_template_t *template, bus_dma_tag_t parent)
{
	*template = (bus_dma_template_t){
		.parent = parent,
		.alignment = 1,
		.lowaddr = BUS_SPACE_MAXADDR,
		.highaddr = BUS_SPACE_MAXADDR,
		.maxsize = BUS_SPACE_MAXSIZE,
		.nsegments = BUS_SPACE_UNRESTRICTED,
		.maxsegsize = BUS_SPACE_MAXSIZE,
	};
}

int bus_dma_template_tag(bus_dma_template_t *it, bus_dma_tag_t *tag)
{
	return bus_dma_tag_create(it->parent, it->alignment, it->boundary, it->lowaddr, it->highaddr, NULL,
	    NULL, it->maxsize, it->nsegments, it->maxsegsize, it->flags, it->lockfunc, it->lockfuncarg, tag);
}

int bus_dmamem_alloc(bus_dma_tag_t tag, void **memory, int flags __unused, bus_dmamap_t *map)
{
	*memory = NULL;
	*map = NULL;
	return nb_dma->memory_alloc(tag, (uint8_t **)memory, (void **)map);
}

void bus_dmamem_free(bus_dma_tag_t tag, void *memory, bus_dmamap_t map)
{
	if (NB_DIAG)
		nb_dma->map_check_tag(map, tag);
	nb_dma->memory_free(memory, map);
}

int bus_dmamap_create(bus_dma_tag_t tag, int flags __unused, bus_dmamap_t *map)
{
	*map = NULL;
	return nb_dma->map_create(tag, (void **)map);
}

/* On x86, FreeBSD takes NULL for a map with nothing to do. Error paths rely on that. */
static bool is_a_map(bus_dma_tag_t tag, bus_dmamap_t map)
{
	if (NB_DIAG && map != NULL)
		nb_dma->map_check_tag(map, tag);
	return map != NULL;
}

int bus_dmamap_destroy(bus_dma_tag_t tag, bus_dmamap_t map)
{
	if (is_a_map(tag, map))
		nb_dma->map_destroy(map);
	return 0;
}

void bus_dmamap_sync(bus_dma_tag_t tag, bus_dmamap_t map, bus_dmasync_op_t op)
{
	if (is_a_map(tag, map))
		nb_dma->map_sync(map, op);
}

void bus_dmamap_unload(bus_dma_tag_t tag, bus_dmamap_t map)
{
	if (is_a_map(tag, map))
		nb_dma->map_unload(map);
}

static int load(bus_dma_tag_t tag, bus_dmamap_t map, struct nb_slice_classic_fragment buffers,
    bus_dma_segment_t *segments, int *count)
{
	struct nb_dma_segment loaded[MOST_SEGMENTS];
	size_t used = nitems(loaded);
	int error;

	if (!is_a_map(tag, map))
		nb_stop("dma/invalid-handle", "a null handle is used as a DMA map");
	error = nb_dma->map_load_list(map, buffers, loaded, &used);
	*count = error == 0 ? used : 0;
	for (int at = 0; at < *count; at++)
		segments[at] = (bus_dma_segment_t){ loaded[at].address, loaded[at].len };
	return error;
}

int bus_dmamap_load(bus_dma_tag_t tag, bus_dmamap_t map, void *buffer, bus_size_t len,
    bus_dmamap_callback_t *callback, void *argument, int flags)
{
	struct nb_classic_fragment whole = { { buffer, len } };
	struct nb_slice_classic_fragment buffers = { &whole, 1 };
	bus_dma_segment_t segments[MOST_SEGMENTS];
	int count, error;

	/* A load that may wait gets its resources in the end. */
	if (flags & BUS_DMA_NOWAIT)
		error = load(tag, map, buffers, segments, &count);
	else
		NB_SURELY(error = load(tag, map, buffers, segments, &count));
	callback(argument, segments, count, error);
	/* Only the callback hears of other errors. */
	return error == ENOMEM ? error : 0;
}

int bus_dmamap_load_mbuf_sg(bus_dma_tag_t tag, bus_dmamap_t map, struct mbuf *m,
    bus_dma_segment_t *segments, int *count, int flags __unused)
{
	struct nb_classic_fragment room[NB_USUAL_FRAGMENTS];
	struct nb_slice_classic_fragment buffers = nb_list_fragments(m, room);
	int error = 0;

	nb_services->classic->buffer_take_over((uint8_t *)m);
	*count = 0;
	if (buffers.len > 0)
		error = load(tag, map, buffers, segments, count);
	nb_unlist_fragments(buffers);
	return error;
}

int bus_dmamap_load_mbuf(bus_dma_tag_t tag, bus_dmamap_t map, struct mbuf *m,
    bus_dmamap_callback2_t *callback, void *argument, int flags)
{
	bus_dma_segment_t segments[MOST_SEGMENTS];
	int count, error = bus_dmamap_load_mbuf_sg(tag, map, m, segments, &count, flags);

	callback(argument, segments, count, error == 0 ? m->m_pkthdr.len : 0, error);
	return error;
}
