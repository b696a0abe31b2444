/* The data path: the stack's batches, as the driver's calls for one packet each. */
#include "context.h"

#include <sys/endian.h>
#include <netinet/in.h>

static inline void touch_ring(if_ctx_t ctx)
{
	if (ctx->on_ring_access != NULL)
		ctx->on_ring_access();
}

/* With checksum work all headers are in `head`. */
static void describe_headers(if_ctx_t ctx, const struct nb_iflib_tx_packet *packet, if_pkt_info_t info)
{
	const struct nb_net_tx_offload *offload = &packet->offload;
	const uint8_t *ip = packet->head.data + offload->l2_len, *tcp = ip + offload->l3_len;
	bool is_ipv4 = offload->work & NB_NET_TX_WORK_IP_CHECKSUM;

	info->ipi_ehdrlen = offload->l2_len;
	info->ipi_ip_hlen = offload->l3_len;
	info->ipi_etype = is_ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6;
	info->ipi_flags |= is_ipv4 ? IPI_TX_IPV4 : IPI_TX_IPV6;
	info->ipi_ip_tos = is_ipv4 ? ip[1] : be16dec(ip) >> 4;
	info->ipi_csum_flags = is_ipv4 ? ctx->port.isc_tx_csum_flags & CSUM_IP : 0;
	if (offload->work & NB_NET_TX_WORK_TCP_CHECKSUM) {
		info->ipi_ipproto = IPPROTO_TCP;
		info->ipi_csum_flags |= is_ipv4 ? CSUM_IP_TCP : CSUM_IP6_TCP;
		info->ipi_tcp_hlen = offload->l4_len;
		info->ipi_tcp_hflags = tcp[13];
		memcpy(&info->ipi_tcp_seq, tcp + 4, sizeof(info->ipi_tcp_seq));
	} else if (offload->work & NB_NET_TX_WORK_UDP_CHECKSUM) {
		info->ipi_ipproto = IPPROTO_UDP;
		info->ipi_csum_flags |= is_ipv4 ? CSUM_IP_UDP : CSUM_IP6_UDP;
	} else {
		info->ipi_ipproto = ip[9];
	}
	if (offload->work & NB_NET_TX_WORK_SEGMENT) {
		info->ipi_csum_flags |= is_ipv4 ? CSUM_IP_TSO | CSUM_IP : CSUM_IP6_TSO;
		info->ipi_tso_segsz = offload->mss;
	}
}

static void describe_frame(if_ctx_t ctx, const struct nb_iflib_tx_packet *packet, if_pkt_info_t info)
{
	const uint8_t *head = packet->head.data;

	if (packet->head.len >= ETHER_ADDR_LEN && ETHER_IS_MULTICAST(head))
		info->ipi_mflags = ETHER_IS_BROADCAST(head) ? M_BCAST : M_MCAST;
	if (packet->offload.work & NB_NET_TX_WORK_INSERT_VLAN) {
		info->ipi_mflags |= M_VLANTAG;
		info->ipi_vtag = packet->offload.vlan;
		info->ipi_ehdrlen = ETHER_HDR_LEN;
	}
	if (packet->offload.work & ~NB_NET_TX_WORK_INSERT_VLAN)
		describe_headers(ctx, packet, info);
}

uint32_t nb_iflib_tx_encap(void *context, uint32_t number, uint32_t slot, struct nb_iflib_tx_packet *packets,
    uint32_t count)
{
	if_ctx_t ctx = context;
	struct queue *queue = &ctx->queues[number];

	for (uint32_t done = 0; done < count; done++) {
		struct nb_iflib_tx_packet *packet = &packets[done];
		/* Each frame asks for a report: any may be the last for a long time. */
		struct if_pkt_info info = {
			.ipi_segs = queue->segments, .ipi_nsegs = packet->segments.len, .ipi_len = packet->len,
			.ipi_qsidx = number, .ipi_pidx = slot, .ipi_flags = IPI_TX_INTR,
		};
		for (size_t i = 0; i < packet->segments.len; i++)
			info.ipi_segs[i] = (bus_dma_segment_t){ packet->segments.data[i].address, packet->segments.data[i].len };
		describe_frame(ctx, packet, &info);
		touch_ring(ctx);
		if (ctx->txrx.ift_txd_encap(ctx->softc, &info) != 0)
			return done;
		queue->counted += info.ipi_ndescs;
		slot = packet->next_slot = info.ipi_new_pidx;
		/* The stack reports a wild slot. Going on from it would blame the wrong line. */
		if (slot >= (uint32_t)ctx->port.isc_ntxd[first_tx_ring(ctx)])
			return done + 1;
	}
	return count;
}

void nb_iflib_tx_flush(void *context, uint32_t number, uint32_t slot)
{
	if_ctx_t ctx = context;
	struct queue *queue = &ctx->queues[number];

	/* A driver that counts its descriptors is given the count, and not the place. */
	ctx->txrx.ift_txd_flush(ctx->softc, number, queue->counted ?: slot);
	queue->counted = 0;
}

uint32_t nb_iflib_tx_completed(void *context, uint32_t number, uint32_t slot, uint32_t in_flight)
{
	if_ctx_t ctx = context;

	touch_ring(ctx);
	return ctx->txrx.ift_txd_credits_update(ctx->softc, number, true);
}

static void pass_on(if_ctx_t ctx, const struct if_rxd_info *info, struct nb_iflib_rx_packet *packet)
{
	packet->checksums = nb_verdicts_of(info->iri_csum_flags, info->iri_csum_data);
	packet->has_hash = info->iri_rsstype & M_HASHTYPE_HASHPROP;
	packet->hash = packet->has_hash ? info->iri_flowid : 0;
	packet->has_vlan = info->iri_flags & M_VLANTAG;
	packet->vlan = info->iri_vtag;
	packet->padding = info->iri_pad;
	/* That is how a driver has a frame dropped. */
	packet->damaged = info->iri_frags[0].irf_len == 0;
	packet->fragment_count = info->iri_nfrags;
	for (int i = 0; i < MIN(info->iri_nfrags, IFLIB_MAX_RX_SEGS); i++) {
		const struct if_rxd_frag *fragment = &info->iri_frags[i];
		packet->fragments[i] = (struct nb_iflib_rx_fragment){
			.slot = fragment->irf_idx, .len = fragment->irf_len, .list = fragment->irf_flid,
		};
	}
}

uint32_t nb_iflib_rx_receive(void *context, uint32_t number, uint32_t slot, uint32_t posted,
    struct nb_iflib_rx_packet *packets, uint32_t room)
{
	if_ctx_t ctx = context;
	bool has_completions = has_flag(ctx, IFLIB_HAS_RXCQ);
	qidx_t in_ring = slot, *next = has_completions ? &ctx->queues[number].completion : &in_ring;
	struct if_rxd_frag *fragments = ctx->queues[number].fragments;
	uint32_t count = 0;

	/* A driver that has asked for a reset may have lost its place. */
	if (GET(ctx->requests) & NB_IFLIB_REQUESTS_RESET)
		return 0;
	touch_ring(ctx);
	int available = ctx->txrx.ift_rxd_available(ctx->softc, number, *next, room);
	for (; available > 0 && count < room; available--) {
		struct if_rxd_info info = {
			.iri_qsidx = number, .iri_cidx = *next, .iri_ifp = ctx->ifp, .iri_frags = fragments,
		};
		fragments[0] = (struct if_rxd_frag){ 0 };
		touch_ring(ctx);
		if (ctx->txrx.ift_rxd_pkt_get(ctx->softc, &info) != 0) {
			iflib_request_reset(ctx);
			break;
		}
		*next = (has_completions ? info.iri_cidx : *next + info.iri_nfrags) % ctx->port.isc_nrxd[0];
		/* A completion need not be a frame's. */
		if (info.iri_nfrags > 0 || !has_completions)
			pass_on(ctx, &info, &packets[count++]);
	}
	return count;
}

void nb_iflib_rx_refill(void *context, uint32_t number, uint32_t list, uint32_t slot,
    struct nb_slice_u64 buffers, struct nb_slice_u16 ids)
{
	if_ctx_t ctx = context;
	struct if_rxd_update update = {
		.iru_paddrs = (uint64_t *)buffers.data, .iru_idxs = (qidx_t *)ids.data, .iru_count = buffers.len,
		.iru_qsidx = number, .iru_flidx = list, .iru_pidx = slot, .iru_buf_size = MCLBYTES,
	};

	touch_ring(ctx);
	ctx->txrx.ift_rxd_refill(ctx->softc, &update);
}

void nb_iflib_rx_flush(void *context, uint32_t number, uint32_t list, uint32_t slot)
{
	if_ctx_t ctx = context;

	ctx->txrx.ift_rxd_flush(ctx->softc, number, list, slot);
}
