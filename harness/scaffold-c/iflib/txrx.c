/* The data path. iflib has the buffers and their DMA maps, and the driver has the descriptors. */
#include "nic.h"

/* iflib's rings are powers of two. */
#define NEXT_TX(nic, slot) (((slot) + 1) & ((nic)->shared->isc_ntxd[0] - 1))
#define NEXT_RX(nic, slot) (((slot) + 1) & ((nic)->shared->isc_nrxd[0] - 1))

/* A frame comes as segments of memory, and takes one descriptor for each. There is room for all. */
static int
nic_encap(void *softc, if_pkt_info_t packet)
{
	struct nic *nic = softc;
	qidx_t slot = packet->ipi_pidx;

	for (int i = 0; i < packet->ipi_nsegs; i++) {
		/* Append the FCS, and report when done. */
		uint32_t command = packet->ipi_segs[i].ds_len | TX_IFCS | TX_RS;

		if (i + 1 == packet->ipi_nsegs)
			command |= TX_EOP;
		nic->tx[slot].address = htole64(packet->ipi_segs[i].ds_addr);
		nic->tx[slot].command = htole32(command);
		nic->tx[slot].status = 0;
		slot = NEXT_TX(nic, slot);
	}
	packet->ipi_new_pidx = slot;
	return 0;
}

static void
nic_tx_flush(void *softc, uint16_t queue, qidx_t slot)
{
	struct nic *nic = softc;

	nic->tx_tail = slot;
	WRITE(nic, TX_RING + RING_TAIL, slot);
}

/* How many more descriptors the chip is done with. Only `clear` counts them as reported. */
static int
nic_tx_credits(void *softc, uint16_t queue, bool clear)
{
	struct nic *nic = softc;
	qidx_t slot = nic->tx_oldest;
	int done = 0;

	for (; slot != nic->tx_tail && le32toh(nic->tx[slot].status) & TX_DONE; done++)
		slot = NEXT_TX(nic, slot);
	if (clear)
		nic->tx_oldest = slot;
	return done;
}

static int
nic_rx_available(void *softc, uint16_t queue, qidx_t slot, qidx_t budget)
{
	struct nic *nic = softc;
	int count = 0;

	for (; count < budget && nic->rx[slot].status & RX_DONE; count++)
		slot = NEXT_RX(nic, slot);
	return count;
}

static int
nic_rx_get(void *softc, if_rxd_info_t packet)
{
	struct nic *nic = softc;
	volatile struct rx_descriptor *descriptor = &nic->rx[packet->iri_cidx];

	/* The done bit has been seen. The other fields must not be read before it. */
	atomic_thread_fence_acq();
	/* Without jumbo frames, each sound frame fits one buffer. A length of 0 drops the others. */
	bool ends = descriptor->status & RX_EOP;
	bool is_sound = ends && !nic->is_mid_frame && !(descriptor->errors & RX_DAMAGED);

	packet->iri_len = le16toh(descriptor->length);
	packet->iri_nfrags = 1;
	packet->iri_frags[0].irf_flid = 0;
	packet->iri_frags[0].irf_idx = packet->iri_cidx;
	packet->iri_frags[0].irf_len = is_sound ? packet->iri_len : 0;
	nic->is_mid_frame = !ends;
	descriptor->status = 0;
	return 0;
}

static void
nic_rx_refill(void *softc, if_rxd_update_t buffers)
{
	struct nic *nic = softc;
	qidx_t slot = buffers->iru_pidx;

	for (int i = 0; i < buffers->iru_count; i++) {
		nic->rx[slot].address = htole64(buffers->iru_paddrs[i]);
		nic->rx[slot].status = 0;
		slot = NEXT_RX(nic, slot);
	}
}

static void
nic_rx_flush(void *softc, uint16_t queue, uint8_t list, qidx_t slot)
{
	struct nic *nic = softc;

	WRITE(nic, RX_RING + RING_TAIL, slot);
}

/* The one interrupt line. iflib serves the queues next, and then calls ifdi_intr_enable. */
static int
nic_filter(void *softc)
{
	struct nic *nic = softc;
	/* Reading clears the causes, and so lowers the line. */
	uint32_t causes = READ(nic, ICR);

	if (causes == 0 || causes == GONE)
		return FILTER_STRAY;
	IFDI_INTR_DISABLE(nic->ctx);
	if (causes & ICR_LSC)
		iflib_admin_intr_deferred(nic->ctx);
	return FILTER_SCHEDULE_THREAD;
}

struct if_txrx nic_txrx = {
	.ift_txd_encap = nic_encap,
	.ift_txd_flush = nic_tx_flush,
	.ift_txd_credits_update = nic_tx_credits,
	.ift_rxd_available = nic_rx_available,
	.ift_rxd_pkt_get = nic_rx_get,
	.ift_rxd_refill = nic_rx_refill,
	.ift_rxd_flush = nic_rx_flush,
	.ift_legacy_intr = nic_filter,
};
