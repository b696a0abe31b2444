/* Sending. The driver fills slots and moves the tail; the chip marks each slot when it is done. */
#include "driver.h"

void
tx_start(struct nic *sc)
{
	ring_start(sc, &sc->tx, TX_RING);
	sc->stalled = 0;
	/* With PSP the chip pads short frames. */
	WRITE(sc, TCTL, TCTL_EN | TCTL_PSP | TCTL_COLLISIONS);
}

static int
next_free(struct ring *ring)
{
	return ((ring->oldest + ring->in_flight) % SLOTS);
}

/* Fills the next slot, which the chip will mark when it is done. */
static struct slot *
fill(struct ring *ring, uint64_t address, uint32_t command, uint32_t status)
{
	int slot = next_free(ring);

	ring->tx[slot] = (struct tx_descriptor){ htole64(address), htole32(command | TX_RS), htole32(status) };
	ring->in_flight++;
	return (&ring->slots[slot]);
}

/* Tells the chip where a packet's TCP or UDP header and its checksum are. */
static void
fill_context(struct ring *ring, struct mbuf *m)
{
	bool is_tcp = m->m_pkthdr.csum_flags & CSUM_TCP;
	uint64_t start;
	struct ip ip;

	m_copydata(m, ETHER_HDR_LEN, sizeof(ip), (caddr_t)&ip);
	start = ETHER_HDR_LEN + 4 * ip.ip_hl;
	fill(ring, start << TX_TUCSS_SHIFT | (start + m->m_pkthdr.csum_data) << TX_TUCSO_SHIFT,
	    TX_DEXT | TX_CONTEXT_IP | (is_tcp ? TX_CONTEXT_TCP : 0), 0);
}

/* Puts a packet into the ring, which has room for any. A failure frees it. */
static int
encap(struct ring *ring, struct mbuf *m)
{
	bus_dma_segment_t segments[TX_SEGMENTS];
	uint32_t command = TX_IFCS, options = 0;
	bus_dmamap_t map = ring->spare;
	struct slot *last = NULL;
	struct mbuf *joined;
	int count, error;

	error = bus_dmamap_load_mbuf_sg(ring->buffer_tag, map, m, segments, &count, BUS_DMA_NOWAIT);
	if (error == EFBIG && (joined = m_collapse(m, M_NOWAIT, TX_SEGMENTS)) != NULL) {
		m = joined;
		error = bus_dmamap_load_mbuf_sg(ring->buffer_tag, map, m, segments, &count, BUS_DMA_NOWAIT);
	}
	if (error != 0) {
		m_freem(m);
		return (error);
	}
	bus_dmamap_sync(ring->buffer_tag, map, BUS_DMASYNC_PREWRITE);

	if (m->m_pkthdr.csum_flags & (CSUM_TCP | CSUM_UDP)) {
		fill_context(ring, m);
		command |= TX_DEXT | TX_DATA;
		options |= TX_TXSM;
	}
	if (m->m_flags & M_VLANTAG) {
		command |= TX_VLE;
		options |= (uint32_t)m->m_pkthdr.ether_vtag << TX_VLAN_SHIFT;
	}
	for (int at = 0; at < count; at++)
		last = fill(ring, segments[at].ds_addr, command | segments[at].ds_len | (at == count - 1 ? TX_EOP : 0), options);
	/* The packet is freed when its last slot is done. */
	ring->spare = last->map;
	*last = (struct slot){ .mbuf = m, .map = map };
	return (0);
}

/* Moves packets from the send queue to the ring, as long as there is room. */
void
tx_send(struct nic *sc)
{
	struct ring *ring = &sc->tx;
	int before = ring->in_flight;
	struct mbuf *m;

	mtx_assert(&sc->lock, MA_OWNED);
	if (!IS_RUNNING(sc) || !sc->has_link)
		return;
	/* A packet may need a context too, and one slot always stays empty. */
	while (ring->in_flight + TX_SEGMENTS + 1 < SLOTS && (m = if_dequeue(sc->ifp)) != NULL)
		if (encap(ring, m) != 0)
			if_inc_counter(sc->ifp, IFCOUNTER_OERRORS, 1);
	if (ring->in_flight == before)
		return;
	/* The doorbell. The descriptors must be in memory before the chip hears of them. */
	RING_TO_CHIP(ring);
	WRITE(sc, TX_RING + RING_TAIL, next_free(ring));
}

/* Frees what the chip has sent. */
void
tx_reclaim(struct nic *sc)
{
	struct ring *ring = &sc->tx;

	mtx_assert(&sc->lock, MA_OWNED);
	RING_TO_CPU(ring);
	while (ring->in_flight > 0 && le32toh(ring->tx[ring->oldest].status) & TX_DD) {
		if_inc_counter(sc->ifp, IFCOUNTER_OPACKETS, ring->slots[ring->oldest].mbuf != NULL);
		ring_release(ring, ring->oldest, BUS_DMASYNC_POSTWRITE);
		ring->oldest = NEXT(ring->oldest);
		ring->in_flight--;
		sc->stalled = 0;
	}
}
