/* Receiving. The driver posts empty buffers; the chip fills them and marks their slots. */
#include "driver.h"

/* Puts a new buffer into a slot, and takes the old one back. A failure changes nothing. */
static int
replace_buffer(struct ring *ring, int index)
{
	struct slot *slot = &ring->slots[index];
	struct mbuf *m = m_getcl(M_NOWAIT, MT_DATA, M_PKTHDR);
	bus_dmamap_t map = ring->spare;
	bus_dma_segment_t segment;
	int count;

	if (m == NULL)
		return (ENOBUFS);
	m->m_len = m->m_pkthdr.len = MCLBYTES;
	if (bus_dmamap_load_mbuf_sg(ring->buffer_tag, map, m, &segment, &count, BUS_DMA_NOWAIT) != 0) {
		m_freem(m);
		return (ENOBUFS);
	}
	if (slot->mbuf != NULL) {
		bus_dmamap_sync(ring->buffer_tag, slot->map, BUS_DMASYNC_POSTREAD);
		bus_dmamap_unload(ring->buffer_tag, slot->map);
	}
	bus_dmamap_sync(ring->buffer_tag, map, BUS_DMASYNC_PREREAD);
	ring->spare = slot->map;
	*slot = (struct slot){ m, map, segment.ds_addr };
	return (0);
}

/* The whole descriptor is written, since the chip may have changed any of it. */
static void
post(struct ring *ring, int slot)
{
	ring->rx[slot] = (struct rx_descriptor){ .address = htole64(ring->slots[slot].address) };
}

int
rx_start(struct nic *sc)
{
	bool checks = if_getcapenable(sc->ifp) & IFCAP_RXCSUM;

	ring_start(sc, &sc->rx, RX_RING);
	sc->is_mid_frame = false;
	for (int slot = 0; slot < SLOTS; slot++) {
		if (replace_buffer(&sc->rx, slot) != 0)
			return (ENOBUFS);
		post(&sc->rx, slot);
	}
	RING_TO_CHIP(&sc->rx);
	WRITE(sc, RXCSUM, checks ? RXCSUM_IPOFL | RXCSUM_TUOFL : 0);
	return (0);
}

static void
pass_up(struct nic *sc, struct mbuf *m, const struct rx_descriptor *done)
{
	m->m_len = m->m_pkthdr.len = le16toh(done->len);
	m->m_pkthdr.rcvif = sc->ifp;
	if ((done->status & (RX_IPCS | RX_IXSM)) == RX_IPCS && !(done->errors & RX_ERROR_IPE)) {
		m->m_pkthdr.csum_flags = CSUM_IP_CHECKED | CSUM_IP_VALID;
		if (done->status & RX_TCPCS && !(done->errors & RX_ERROR_TCPE)) {
			m->m_pkthdr.csum_flags |= CSUM_DATA_VALID | CSUM_PSEUDO_HDR;
			m->m_pkthdr.csum_data = 0xffff;
		}
	}
	if (done->status & RX_VP) {
		m->m_pkthdr.ether_vtag = le16toh(done->vlan);
		m->m_flags |= M_VLANTAG;
	}
	if_inc_counter(sc->ifp, IFCOUNTER_IPACKETS, 1);
	if (!(if_getcapenable(sc->ifp) & IFCAP_LRO) || tcp_lro_rx(&sc->lro, m, 0) != 0)
		if_input(sc->ifp, m);
}

/* Takes at most a ring of frames, and gives their slots back. */
void
rx_receive(struct nic *sc)
{
	struct ring *ring = &sc->rx;
	int first = ring->oldest;

	mtx_assert(&sc->rx_lock, MA_OWNED);
	RING_TO_CPU(ring);
	while (NEXT(ring->oldest) != first && ring->rx[ring->oldest].status & RX_DD) {
		struct mbuf *m = ring->slots[ring->oldest].mbuf;
		struct rx_descriptor done;

		/* The other fields count only if they are read after the done bit. */
		rmb();
		done = ring->rx[ring->oldest];
		/* Without jumbo frames, each sound frame fits one buffer. */
		if (sc->is_mid_frame || !(done.status & RX_EOP) || done.errors & RX_ERROR_FRAME ||
		    le16toh(done.len) > MCLBYTES)
			if_inc_counter(sc->ifp, IFCOUNTER_IERRORS, 1);
		else if (replace_buffer(ring, ring->oldest) != 0)
			if_inc_counter(sc->ifp, IFCOUNTER_IQDROPS, 1);
		else
			pass_up(sc, m, &done);
		sc->is_mid_frame = !(done.status & RX_EOP);
		post(ring, ring->oldest);
		ring->oldest = NEXT(ring->oldest);
	}
	if (ring->oldest != first) {
		RING_TO_CHIP(ring);
		WRITE(sc, RX_RING + RING_TAIL, (ring->oldest + SLOTS - 1) % SLOTS);
	}
	tcp_lro_flush_all(&sc->lro);
}
