/* From probe to detach, and the table that the stack calls. */
#include "context.h"

#include <dev/pci/pcivar.h>
#include <net/if_types.h>
#include <net/if_vlan_var.h>

/* Of the port that was last attached: findings cite their functions. */
static driver_t *last_class;
static struct if_txrx last_txrx;

void *iflib_get_softc(if_ctx_t ctx) { return ctx->softc; }
device_t iflib_get_dev(if_ctx_t ctx) { return ctx->dev; }
if_t iflib_get_ifp(if_ctx_t ctx) { return ctx->ifp; }
struct ifmedia *iflib_get_media(if_ctx_t ctx) { return ctx->media; }
if_softc_ctx_t iflib_get_softc_ctx(if_ctx_t ctx) { return &ctx->port; }
if_shared_ctx_t iflib_get_sctx(if_ctx_t ctx) { return ctx->shared; }
struct sx *iflib_ctx_lock_get(if_ctx_t ctx) { return &ctx->lock; }
uint32_t iflib_get_rx_mbuf_sz(if_ctx_t ctx) { return MCLBYTES; }
uint8_t iflib_in_detach(if_ctx_t ctx) { return ctx->is_detaching; }
void iflib_set_mac(if_ctx_t ctx, uint8_t mac[ETHER_ADDR_LEN]) { memcpy(ctx->mac, mac, ETHER_ADDR_LEN); }

static if_shared_ctx_t shared_of(device_t dev)
{
	if_shared_ctx_t shared = DEVICE_REGISTER(dev);
	return shared != NULL && shared->isc_magic == IFLIB_MAGIC ? shared : NULL;
}

size_t nb_iflib_list_devices(driver_t *driver, struct nb_pci_id *ids, size_t room)
{
	struct _device nobody = { .kobj_class = driver, .parent = &nb_pci_bus };
	if_shared_ctx_t shared = shared_of(&nobody);
	size_t count = 0;

	/* One that changes the ids before it compares them has to be asked about each. */
	if (shared == NULL || shared->isc_parse_devinfo != NULL)
		return 0;
	for (const pci_vendor_info_t *it = shared->isc_vendor_info; it->pvi_vendor_id != 0; it++) {
		if (count == room)
			return 0;
		ids[count++] = (struct nb_pci_id){ it->pvi_vendor_id, it->pvi_device_id };
	}
	return count;
}

static bool fits(uint32_t wanted, uint16_t value)
{
	return wanted == 0 || wanted == value;
}

int iflib_device_probe(device_t dev)
{
	if_shared_ctx_t shared = shared_of(dev);
	uint16_t device = pci_get_device(dev), revision = pci_get_revid(dev);
	uint16_t subvendor = pci_get_subvendor(dev), subdevice = pci_get_subdevice(dev);

	if (shared == NULL)
		return ENOTSUP;
	if (shared->isc_parse_devinfo != NULL)
		shared->isc_parse_devinfo(&device, &subvendor, &subdevice, &revision);
	for (const pci_vendor_info_t *it = shared->isc_vendor_info; it->pvi_vendor_id != 0; it++) {
		if (it->pvi_vendor_id == pci_get_vendor(dev) && it->pvi_device_id == device &&
		    fits(it->pvi_subvendor_id, subvendor) && fits(it->pvi_subdevice_id, subdevice) &&
		    fits(it->pvi_rev_id, revision)) {
			device_set_desc(dev, it->pvi_name);
			return BUS_PROBE_DEFAULT;
		}
	}
	return ENXIO;
}

int iflib_device_probe_vendor(device_t dev)
{
	int bid = iflib_device_probe(dev);
	return bid == BUS_PROBE_DEFAULT ? BUS_PROBE_VENDOR : bid;
}

static int change_media(if_t ifp)
{
	return IFDI_MEDIA_CHANGE(if_getsoftc(ifp));
}

static void read_media(if_t ifp, struct ifmediareq *status)
{
	IFDI_MEDIA_STATUS(if_getsoftc(ifp), status);
}

static if_ctx_t make_context(device_t dev, if_shared_ctx_t shared)
{
	if_ctx_t ctx = nb_alloc(sizeof(*ctx));

	kobj_init((kobj_t)ctx, shared->isc_driver);
	ctx->dev = dev;
	ctx->shared = shared;
	ctx->softc = nb_alloc(shared->isc_driver->size);
	sx_init(&ctx->lock, "iflib ctx lock");
	nb_current_port = dev->port;
	ctx->ifp = if_alloc(IFT_ETHER);
	if_initname(ctx->ifp, device_get_name(dev), device_get_unit(dev));
	if_setsoftc(ctx->ifp, ctx);
	if_setflags(ctx->ifp, IFF_BROADCAST | IFF_SIMPLEX | IFF_MULTICAST);
	ifmedia_init(&ctx->own_media, IFM_IMASK, change_media, read_media);
	ctx->media = &ctx->own_media;
	ctx->vlan_added = EVENTHANDLER_REGISTER(vlan_config, nb_iflib_add_vlan, ctx, EVENTHANDLER_PRI_FIRST);
	ctx->vlan_removed = EVENTHANDLER_REGISTER(vlan_unconfig, nb_iflib_remove_vlan, ctx, EVENTHANDLER_PRI_FIRST);
	return ctx;
}

static void free_context(if_ctx_t ctx)
{
	if (ctx->tasks != NULL)
		taskqueue_free(ctx->tasks);
	for (int queue = 0; queue < ctx->queue_count; queue++) {
		nb_free(ctx->queues[queue].segments);
		nb_free(ctx->queues[queue].fragments);
	}
	EVENTHANDLER_DEREGISTER(vlan_config, ctx->vlan_added);
	EVENTHANDLER_DEREGISTER(vlan_unconfig, ctx->vlan_removed);
	ifmedia_removeall(&ctx->own_media);
	if_free(ctx->ifp);
	sx_destroy(&ctx->lock);
	nb_free(ctx->softc);
	pci_disable_busmaster(ctx->dev);
	ctx->dev->iflib = NULL;
	nb_free(ctx);
}

/* Goes as far as ifdi_attach_pre. The stack takes the other steps once this has returned. */
int iflib_device_attach(device_t dev)
{
	if_shared_ctx_t shared = shared_of(dev);
	int error;

	if (shared == NULL)
		return ENOTSUP;
	if (shared->isc_flags & (IFLIB_SKIP_MSIX | IFLIB_PRESERVE_TX_INDICES) || shared->isc_admin_intrcnt > 1)
		nb_unsupported("iflib with IFLIB_SKIP_MSIX, IFLIB_PRESERVE_TX_INDICES or several admin vectors");
	if_ctx_t ctx = dev->iflib = make_context(dev, shared);
	last_class = shared->isc_driver;
	device_set_softc(dev, ctx);
	pci_enable_busmaster(dev);
	nb_iflib_read_tunables(ctx);
	LOCKED(ctx, error = IFDI_ATTACH_PRE(ctx));
	if (error != 0) {
		free_context(ctx);
		return error;
	}
	if (ctx->port.isc_txrx == NULL)
		panic("ifdi_attach_pre has not set isc_txrx");
	last_txrx = ctx->txrx = *ctx->port.isc_txrx;
	if (has_flag(ctx, IFLIB_DRIVER_MEDIA))
		ctx->media = ctx->port.isc_media;
	return 0;
}

int iflib_device_detach(device_t dev)
{
	if_ctx_t ctx = dev->iflib;

	ctx->is_detaching = true;
	if (ctx->is_attached)
		LOCKED(ctx, nb_iflib_halt(ctx));
	if (ctx->tasks != NULL)
		taskqueue_drain_all(ctx->tasks);
	LOCKED(ctx, IFDI_DETACH(ctx); IFDI_QUEUES_FREE(ctx));
	bus_generic_detach(dev);
	return 0;
}

int iflib_device_shutdown(device_t dev)
{
	LOCKED(dev->iflib, IFDI_SHUTDOWN(dev->iflib));
	return 0;
}

int iflib_device_suspend(device_t dev)
{
	if_ctx_t ctx = dev->iflib;

	LOCKED(ctx, nb_iflib_halt(ctx); IFDI_SUSPEND(ctx));
	return bus_generic_suspend(dev);
}

int iflib_device_resume(device_t dev)
{
	if_ctx_t ctx = dev->iflib;

	/* Some drivers start the chip here. FreeBSD stops it next, too. */
	LOCKED(ctx, IFDI_RESUME(ctx); ctx->is_stopped = false; nb_iflib_halt(ctx));
	return bus_generic_resume(dev);
}

static int attach_pre(void *port, struct nb_iflib_config *config, void **softc)
{
	device_t dev;
	int error = nb_device_create(port, &dev);

	if (error != 0)
		return error;
	error = device_attach(dev);
	if (error != 0) {
		if (dev->iflib != NULL)
			free_context(dev->iflib);
		nb_device_destroy(dev);
		return error;
	}
	if (dev->iflib == NULL)
		nb_unsupported("a module with drivers both on iflib and without it");
	*softc = dev->iflib;
	nb_iflib_describe(dev->iflib, config);
	return 0;
}

static int give_rings(if_ctx_t ctx, struct nb_slice_dma_ring rings, ifdi_tx_queues_alloc_t *take)
{
	caddr_t memory[MAX_QUEUES * NB_IFLIB_MAX_SET_RINGS];
	uint64_t addresses[nitems(memory)];

	for (size_t i = 0; i < rings.len; i++) {
		memory[i] = (caddr_t)rings.data[i].memory;
		addresses[i] = nb_dma->ring_address(rings.data[i].handle);
	}
	return take(ctx, memory, addresses, rings.len / ctx->queue_count, ctx->queue_count);
}

static int queues_alloc(void *context, const struct nb_iflib_plan *plan, struct nb_slice_dma_ring tx,
    struct nb_slice_dma_ring rx)
{
	if_ctx_t ctx = context;
	if_softc_ctx_t port = &ctx->port;
	bool has_msix = plan->interrupts == NB_IFLIB_INTERRUPT_MODE_MSIX;
	int segments = MAX(port->isc_tx_nsegments, port->isc_tx_tso_segments_max);
	int fragments = MAX(port->isc_nrxd[0], IFLIB_MAX_RX_SEGS);

	port->isc_ntxqsets = port->isc_nrxqsets = ctx->queue_count = plan->queues;
	port->isc_vectors = has_msix ? plan->queues + 1 : 1;
	port->isc_intr = has_msix ? IFLIB_INTR_MSIX :
	    plan->interrupts == NB_IFLIB_INTERRUPT_MODE_MSI ? IFLIB_INTR_MSI : IFLIB_INTR_LEGACY;
	ctx->on_ring_access = tx.data[0].on_access;
	for (int queue = 0; queue < ctx->queue_count; queue++) {
		ctx->queues[queue].segments = nb_alloc(segments * sizeof(bus_dma_segment_t));
		ctx->queues[queue].fragments = nb_alloc(fragments * sizeof(struct if_rxd_frag));
	}

	sx_xlock(&ctx->lock);
	int error = give_rings(ctx, tx, IFDI_TX_QUEUES_ALLOC) ?: give_rings(ctx, rx, IFDI_RX_QUEUES_ALLOC);
	for (int queue = 0; error == 0 && queue < ctx->queue_count; queue++)
		error = IFDI_TXQ_SETUP(ctx, queue) ?: IFDI_RXQ_SETUP(ctx, queue);
	error = error ?: nb_iflib_assign_vectors(ctx);
	sx_xunlock(&ctx->lock);
	return error;
}

static int attach_post(void *context)
{
	if_ctx_t ctx = context;
	int error;

	nb_set_address(ctx->ifp, ctx->mac);
	LOCKED(ctx, error = IFDI_ATTACH_POST(ctx));
	ctx->is_attached = error == 0;
	return error;
}

static void detach(void *ctx)
{
	device_detach(iflib_get_dev(ctx));
}

/* The driver's own ifdi_queues_free has come with its detach, before its sysctls went. */
static void queues_free(void *ctx)
{
	((if_ctx_t)ctx)->on_ring_access = NULL;
}

static void release(void *ctx)
{
	device_t dev = iflib_get_dev(ctx);

	free_context(ctx);
	nb_device_destroy(dev);
}

static int suspend(void *ctx) { return DEVICE_SUSPEND(iflib_get_dev(ctx)); }
static int resume(void *ctx) { return DEVICE_RESUME(iflib_get_dev(ctx)); }

/* STATISTICS is never declared, and the totals come zeroed. */
static void statistics(void *ctx, struct nb_net_statistics *totals) {}

static size_t locate(nb_iflib_method_t method)
{
	static const char *const names[] = {
		[NB_IFLIB_METHOD_ATTACH_PRE] = "ifdi_attach_pre",
		[NB_IFLIB_METHOD_DETACH] = "ifdi_detach",
		[NB_IFLIB_METHOD_INIT] = "ifdi_init",
		[NB_IFLIB_METHOD_STOP] = "ifdi_stop",
		[NB_IFLIB_METHOD_TICK] = "ifdi_timer",
		[NB_IFLIB_METHOD_INTERRUPT_REARM] = "ifdi_intr_enable",
		[NB_IFLIB_METHOD_LINK] = "ifdi_update_admin_status",
		[NB_IFLIB_METHOD_SET_FILTERS] = "ifdi_multi_set",
		[NB_IFLIB_METHOD_SUSPEND] = "ifdi_suspend",
		[NB_IFLIB_METHOD_RESUME] = "ifdi_resume",
	};

	switch (method) {
	case NB_IFLIB_METHOD_TX_ENCAP: return (size_t)last_txrx.ift_txd_encap;
	case NB_IFLIB_METHOD_TX_FLUSH: return (size_t)last_txrx.ift_txd_flush;
	case NB_IFLIB_METHOD_TX_COMPLETED: return (size_t)last_txrx.ift_txd_credits_update;
	case NB_IFLIB_METHOD_RX_RECEIVE: return (size_t)last_txrx.ift_rxd_pkt_get;
	case NB_IFLIB_METHOD_RX_REFILL: return (size_t)last_txrx.ift_rxd_refill;
	case NB_IFLIB_METHOD_RX_FLUSH: return (size_t)last_txrx.ift_rxd_flush;
	case NB_IFLIB_METHOD_INTERRUPT_FILTER: return (size_t)last_txrx.ift_legacy_intr;
	}
	if (method >= nitems(names) || names[method] == NULL)
		return 0;
	return (size_t)nb_kobj_find(last_class, names[method], NULL);
}

static const struct nb_iflib_extras extras = {
	.details = nb_iflib_details,
	.limits = nb_iflib_limits,
	.served_queue = nb_iflib_served_queue,
	.take_requests = nb_iflib_take_requests,
	.watchdog = nb_iflib_watchdog,
};

const struct nb_iflib_driver nb_iflib_driver = {
	.size = sizeof(nb_iflib_driver),
	.locate = locate,
	.attach_pre = attach_pre,
	.queues_alloc = queues_alloc,
	.attach_post = attach_post,
	.detach = detach,
	.queues_free = queues_free,
	.release = release,
	.init = nb_iflib_init,
	.stop = nb_iflib_stop,
	.link = nb_iflib_link,
	.tick = nb_iflib_tick,
	.set_filters = nb_iflib_set_filters,
	.statistics = statistics,
	.suspend = suspend,
	.resume = resume,
	.interrupt_filter = nb_iflib_interrupt_filter,
	.interrupt_rearm = nb_iflib_interrupt_rearm,
	.interrupts_enable = nb_iflib_interrupts_enable,
	.interrupts_disable = nb_iflib_interrupts_disable,
	.tx_encap = nb_iflib_tx_encap,
	.tx_flush = nb_iflib_tx_flush,
	.tx_completed = nb_iflib_tx_completed,
	.rx_receive = nb_iflib_rx_receive,
	.rx_refill = nb_iflib_rx_refill,
	.rx_flush = nb_iflib_rx_flush,
	.extras = &extras,
};
