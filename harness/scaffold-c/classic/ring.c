/* The memory of a ring, and a map for the buffer in each of its slots. */
#include "driver.h"

#define RING_BYTES (SLOTS * sizeof(struct rx_descriptor))

static MALLOC_DEFINE(M_SLOTS, "nic slots", "what the driver knows of each slot");

static void
note_address(void *address, bus_dma_segment_t *segments, int count __unused, int error)
{
	if (error == 0)
		*(bus_addr_t *)address = segments[0].ds_addr;
}

static int
create_tag(struct nic *sc, int alignment, int segments, int segment_size, bus_dma_tag_t *tag)
{
	return (bus_dma_tag_create(bus_get_dma_tag(sc->dev), alignment, 0, BUS_SPACE_MAXADDR,
	    BUS_SPACE_MAXADDR, NULL, NULL, segments * segment_size, segments, segment_size, 0, NULL, NULL, tag));
}

/* After a failure, ring_free takes back what there is. */
int
ring_alloc(struct nic *sc, struct ring *ring, int segments)
{
	int error;

	ring->slots = malloc(SLOTS * sizeof(struct slot), M_SLOTS, M_WAITOK | M_ZERO);
	if ((error = create_tag(sc, 128, 1, RING_BYTES, &ring->tag)) != 0 ||
	    (error = bus_dmamem_alloc(ring->tag, &ring->memory, BUS_DMA_COHERENT, &ring->map)) != 0 ||
	    (error = bus_dmamap_load(ring->tag, ring->map, ring->memory, RING_BYTES, note_address,
	    &ring->bus_address, BUS_DMA_NOWAIT)) != 0 ||
	    (error = create_tag(sc, 1, segments, MCLBYTES, &ring->buffer_tag)) != 0)
		return (error);
	for (int slot = 0; slot < SLOTS && error == 0; slot++)
		error = bus_dmamap_create(ring->buffer_tag, 0, &ring->slots[slot].map);
	return (error != 0 ? error : bus_dmamap_create(ring->buffer_tag, 0, &ring->spare));
}

void
ring_free(struct ring *ring)
{
	if (ring->buffer_tag != NULL) {
		for (int slot = 0; slot < SLOTS && ring->slots[slot].map != NULL; slot++)
			bus_dmamap_destroy(ring->buffer_tag, ring->slots[slot].map);
		if (ring->spare != NULL)
			bus_dmamap_destroy(ring->buffer_tag, ring->spare);
		bus_dma_tag_destroy(ring->buffer_tag);
	}
	if (ring->bus_address != 0)
		bus_dmamap_unload(ring->tag, ring->map);
	if (ring->memory != NULL)
		bus_dmamem_free(ring->tag, ring->memory, ring->map);
	if (ring->tag != NULL)
		bus_dma_tag_destroy(ring->tag);
	free(ring->slots, M_SLOTS);
}

/* Gives the chip an empty ring. `base` is that of its registers. */
void
ring_start(struct nic *sc, struct ring *ring, int base)
{
	bzero(ring->memory, RING_BYTES);
	RING_TO_CHIP(ring);
	ring->oldest = ring->in_flight = 0;
	WRITE(sc, base + RING_LOW, ring->bus_address);
	WRITE(sc, base + RING_HIGH, (uint64_t)ring->bus_address >> 32);
	WRITE(sc, base + RING_LEN, RING_BYTES);
	WRITE(sc, base + RING_HEAD, 0);
	WRITE(sc, base + RING_TAIL, 0);
}

/* Frees a slot's buffer, if it has one. The chip is done with it. */
void
ring_release(struct ring *ring, int index, bus_dmasync_op_t sync)
{
	struct slot *slot = &ring->slots[index];

	if (slot->mbuf == NULL)
		return;
	bus_dmamap_sync(ring->buffer_tag, slot->map, sync);
	bus_dmamap_unload(ring->buffer_tag, slot->map);
	m_freem(slot->mbuf);
	slot->mbuf = NULL;
}
