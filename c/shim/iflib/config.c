/* What a driver's two contexts say, in the stack's terms. */
#include "context.h"

#include <sys/smp.h>

#define RINGS_MAX NB_IFLIB_MAX_SET_RINGS
/* The stack's limit. */
#define MAX_SLOTS 32768
/* No chip takes frames of more than 16 KiB. */
#define LARGEST_MTU (16384 - ETHER_HDR_LEN - ETHER_VLAN_ENCAP_LEN - ETHER_CRC_LEN)

static int tunable(if_ctx_t ctx, const char *leaf)
{
	char name[128];
	int value = 0;

	snprintf(name, sizeof(name), "dev.%s.%d.iflib.%s", device_get_name(ctx->dev), device_get_unit(ctx->dev), leaf);
	getenv_int(name, &value);
	return value;
}

static struct nb_iflib_ring_sizes sizes_of(int least, int usual, int most)
{
	least = 1 << flsl(MAX(least, 2) - 1);
	most = 1 << (flsl(MIN(MAX(most, least), MAX_SLOTS)) - 1);
	return (struct nb_iflib_ring_sizes){ least, most, MIN(MAX(usual, least), most), 1 };
}

static struct nb_iflib_ring_sizes tx_sizes(if_ctx_t ctx)
{
	int ring = first_tx_ring(ctx);
	if_shared_ctx_t it = ctx->shared;
	return sizes_of(it->isc_ntxd_min[ring], it->isc_ntxd_default[ring], it->isc_ntxd_max[ring]);
}

static struct nb_iflib_ring_sizes rx_sizes(if_ctx_t ctx)
{
	int ring = first_rx_ring(ctx);
	if_shared_ctx_t it = ctx->shared;
	return sizes_of(it->isc_nrxd_min[ring], it->isc_nrxd_default[ring], it->isc_nrxd_max[ring]);
}

/* The stack refuses a size that does not fit, once the driver has described itself. */
static int slots_for(int wanted, struct nb_iflib_ring_sizes sizes)
{
	return wanted >= (int)sizes.min && wanted <= (int)sizes.max && powerof2(wanted) ? wanted : (int)sizes.default_;
}

void nb_iflib_read_tunables(if_ctx_t ctx)
{
	if_softc_ctx_t port = &ctx->port;

	memcpy(port->isc_ntxd, ctx->shared->isc_ntxd_default, sizeof(port->isc_ntxd));
	memcpy(port->isc_nrxd, ctx->shared->isc_nrxd_default, sizeof(port->isc_nrxd));
	port->isc_ntxd[first_tx_ring(ctx)] = slots_for(tunable(ctx, "override_ntxds"), tx_sizes(ctx));
	port->isc_nrxd[first_rx_ring(ctx)] = slots_for(tunable(ctx, "override_nrxds"), rx_sizes(ctx));
	port->isc_ntxqsets = port->isc_nrxqsets = MAX(tunable(ctx, "override_nqs"), 0);
	port->isc_disable_msix = tunable(ctx, "disable_msix") != 0;
}

/* 0 is no limit. */
static int lower(int limit, int other)
{
	return other > 0 && other < limit ? other : limit;
}

void nb_iflib_describe(if_ctx_t ctx, struct nb_iflib_config *config)
{
	if_softc_ctx_t port = &ctx->port;
	if_shared_ctx_t shared = ctx->shared;
	int queues = lower(lower(MAX_QUEUES, port->isc_ntxqsets_max ?: 1), port->isc_nrxqsets_max ?: 1);
	int segment_size = lower(MCLBYTES, shared->isc_tx_maxsegsize);

	/* The framework merges segments, so the chip must not. */
	port->isc_capenable &= ~IFCAP_LRO;
	if_setcapabilities(ctx->ifp, port->isc_capabilities);
	if_setcapenable(ctx->ifp, port->isc_capenable);
	port->isc_rss_table_size = port->isc_rss_table_size ?: 64;
	port->isc_rss_table_mask = port->isc_rss_table_size - 1;

	*config = (struct nb_iflib_config){
		.capabilities = nb_offloads_of(port->isc_capabilities),
		.max_queues = queues,
		.default_queues = MIN(queues, mp_ncpus),
		.msi = port->isc_msix_bar != 0,
		.msix = port->isc_msix_bar != 0 && !port->isc_disable_msix,
		.tx_sizes = tx_sizes(ctx),
		.rx_sizes = rx_sizes(ctx),
		.address_bits = port->isc_dma_width ?: 64,
		.tx_max_segments = port->isc_tx_nsegments,
		.tx_max_segment_size = lower(segment_size, port->isc_tx_tso_segsize_max),
		/* FreeBSD leaves that many for every driver. */
		.tx_extra_descriptors = 2,
		.tso_max_size = MIN(port->isc_tx_tso_size_max, 65535),
		.tso_max_segments = port->isc_tx_tso_segments_max,
	};
	memcpy(config->mac, ctx->mac, ETHER_ADDR_LEN);
	if (~port->isc_tx_csum_flags & (CSUM_IP_TCP | CSUM_IP_UDP))
		config->capabilities &= ~NB_NET_CAPABILITIES_TX_CHECKSUM;
	if (~port->isc_tx_csum_flags & (CSUM_IP6_TCP | CSUM_IP6_UDP))
		config->capabilities &= ~NB_NET_CAPABILITIES_TX_CHECKSUM_IPV6;
	if (has_method(ctx, "ifdi_multi_set") && has_method(ctx, "ifdi_promisc_set"))
		config->capabilities |= NB_NET_CAPABILITIES_FILTERS;
	if (nb_rss_set != NULL)
		config->capabilities |= NB_NET_CAPABILITIES_RSS;
	if (has_method(ctx, "ifdi_resume") && nb_kobj_find(ctx->dev->kobj_class, "device_resume", NULL) != NULL)
		config->capabilities |= NB_NET_CAPABILITIES_SUSPEND;
	ctx->switches = nb_offloads_of(port->isc_capenable);
}

static struct nb_iflib_queue_set set_of(int count, int first, int buffered, const int *slots,
    const uint32_t *bytes, const uint8_t *descriptor_sizes)
{
	struct nb_iflib_queue_set set = { .count = count, .first_buffered = first, .buffered = buffered };

	for (int ring = 0; ring < MIN(count, RINGS_MAX); ring++) {
		uint32_t share = bytes[ring] / MAX(slots[ring], 1);
		set.rings[ring] = (struct nb_iflib_ring_spec){
			.slots = slots[ring],
			.descriptor_size = descriptor_sizes[ring] ?: powerof2(share) ? share : 0,
			.bytes = bytes[ring],
		};
	}
	return set;
}

void nb_iflib_details(void *context, struct nb_iflib_details *details)
{
	if_ctx_t ctx = context;
	if_softc_ctx_t port = &ctx->port;
	if_shared_ctx_t shared = ctx->shared;

	*details = (struct nb_iflib_details){
		.tx = set_of(shared->isc_ntxqs, first_tx_ring(ctx), 1, port->isc_ntxd, port->isc_txqsizes,
		    port->isc_txd_size),
		.rx = set_of(shared->isc_nrxqs, first_rx_ring(ctx), shared->isc_nfl ?: 1, port->isc_nrxd,
		    port->isc_rxqsizes, port->isc_rxd_size),
		.queue_limit = lower(lower(MAX_QUEUES, port->isc_ntxqsets), port->isc_nrxqsets),
		.tx_fixes = NB_IFLIB_TX_FIXES_TSO_WHOLE_LENGTH |
		    (has_flag(ctx, IFLIB_TSO_INIT_IP) ? NB_IFLIB_TX_FIXES_TSO_SEGMENT_LENGTH : 0) |
		    (port->isc_tx_csum_flags & CSUM_IP ? 0 : NB_IFLIB_TX_FIXES_IP_CHECKSUM),
		.tx_min_frame = has_flag(ctx, IFLIB_NEED_ETHER_PAD) ? port->isc_min_frame_size : 0,
	};
}

/* A driver does not state its largest MTU. It only refuses those above. */
static uint32_t largest_mtu(if_ctx_t ctx)
{
	uint32_t taken = ETHERMTU, refused = LARGEST_MTU + 1;

	if (!(ctx->port.isc_capabilities & IFCAP_JUMBO_MTU))
		return ETHERMTU;
	while (taken + 1 < refused) {
		uint32_t mtu = (taken + refused) / 2;
		*(IFDI_MTU_SET(ctx, mtu) == 0 ? &taken : &refused) = mtu;
	}
	IFDI_MTU_SET(ctx, ETHERMTU);
	return taken;
}

void nb_iflib_limits(void *context, nb_net_media_t *media, uint32_t *max_mtu)
{
	if_ctx_t ctx = context;
	struct ifmedia_entry *entry;

	LOCKED(ctx, *max_mtu = largest_mtu(ctx));
	*media = 0;
	LIST_FOREACH(entry, &ctx->media->ifm_list, ifm_list)
		*media |= nb_medium_of(entry->ifm_media);
}
