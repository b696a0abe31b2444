/* Starting and stopping, settings, filters and the link. */
#include "context.h"

#include <sys/sockio.h>

#define RX_CHECKSUMS (IFCAP_RXCSUM | IFCAP_RXCSUM_IPV6)
#define STAND_IN_VLAN 4094

/* As long as FreeBSD waits on either side of ifdi_stop, in microseconds. */
#define STOP_MARGIN 1000

void nb_iflib_halt(if_ctx_t ctx)
{
	if_setdrvflagbits(ctx->ifp, IFF_DRV_OACTIVE, IFF_DRV_RUNNING);
	if (ctx->is_stopped)
		return;
	IFDI_INTR_DISABLE(ctx);
	DELAY(STOP_MARGIN);
	IFDI_STOP(ctx);
	DELAY(STOP_MARGIN);
	ctx->is_stopped = true;
}

void nb_iflib_stop(void *context)
{
	if_ctx_t ctx = context;

	if_setflagbits(ctx->ifp, 0, IFF_UP);
	LOCKED(ctx, nb_iflib_halt(ctx));
}

static int capenable_for(if_ctx_t ctx, nb_net_capabilities_t switches)
{
	int on = nb_capenable_for(ctx->ifp, switches);

	/* iflib's drivers have one switch for both. */
	return on & RX_CHECKSUMS ? on | RX_CHECKSUMS : on;
}

/* Only what has changed is passed on, since a driver may switch something off on its own. */
static void set_switches(if_ctx_t ctx, nb_net_capabilities_t wanted)
{
	if_softc_ctx_t port = &ctx->port;
	int on = capenable_for(ctx, wanted), changed = on ^ capenable_for(ctx, ctx->switches);

	changed &= port->isc_capabilities & ~IFCAP_LRO;
	port->isc_capenable = (port->isc_capenable & ~changed) | (on & changed);
	if_setcapenablebit(ctx->ifp, on & changed, ~on & changed);
	ctx->switches = wanted;

	on = if_getcapenable(ctx->ifp);
	if_sethwassist(ctx->ifp,
	    (on & IFCAP_TXCSUM ? port->isc_tx_csum_flags & (CSUM_IP | CSUM_IP_TCP | CSUM_IP_UDP) : 0) |
	    (on & IFCAP_TXCSUM_IPV6 ? port->isc_tx_csum_flags & (CSUM_IP6_TCP | CSUM_IP6_UDP) : 0) |
	    (on & IFCAP_TSO4 ? CSUM_IP_TSO : 0) | (on & IFCAP_TSO6 ? CSUM_IP6_TSO : 0));
}

/* Some drivers strip tags, or leave room for them, only once there is a VLAN. Unfiltered, any will do. */
static void set_stand_in_vlan(if_ctx_t ctx)
{
	bool is_wanted = !(if_getcapenable(ctx->ifp) & IFCAP_VLAN_HWFILTER);

	if (is_wanted)
		ctx->ifp->if_vlantrunk = ctx->ifp->nb_vlans;
	if (is_wanted == ctx->has_stand_in_vlan)
		return;
	ctx->has_stand_in_vlan = is_wanted;
	if (is_wanted) {
		IFDI_VLAN_REGISTER(ctx, STAND_IN_VLAN);
		return;
	}
	IFDI_VLAN_UNREGISTER(ctx, STAND_IN_VLAN);
	/* A real one of that id has just lost its entry, and is still counted. */
	if (isset(ctx->ifp->nb_vlans, STAND_IN_VLAN)) {
		IFDI_VLAN_UNREGISTER(ctx, STAND_IN_VLAN);
		IFDI_VLAN_REGISTER(ctx, STAND_IN_VLAN);
	}
}

static int set_mtu(if_ctx_t ctx, uint32_t mtu)
{
	int error = mtu == (uint32_t)if_getmtu(ctx->ifp) ? 0 : IFDI_MTU_SET(ctx, mtu);

	if (error == 0)
		if_setmtu(ctx->ifp, mtu);
	return error;
}

static int set_medium(if_ctx_t ctx, nb_net_media_t medium)
{
	struct ifreq request = { .ifr_media = IFM_ETHER | IFM_AUTO };
	struct ifmedia_entry *entry;

	if (medium == ctx->medium)
		return 0;
	LIST_FOREACH(entry, &ctx->media->ifm_list, ifm_list)
		if (medium != 0 && nb_medium_of(entry->ifm_media) == medium)
			request.ifr_media = entry->ifm_media;
	IFDI_MEDIA_SET(ctx);
	int error = ifmedia_ioctl(ctx->ifp, &request, ctx->media, SIOCSIFMEDIA);
	if (error == 0)
		ctx->medium = medium;
	/* Some drivers start the chip there. FreeBSD stops it next, too. */
	ctx->is_stopped = false;
	nb_iflib_halt(ctx);
	return error;
}

int nb_iflib_init(void *context, const struct nb_net_settings *settings)
{
	if_ctx_t ctx = context;

	sx_xlock(&ctx->lock);
	nb_iflib_halt(ctx);
	if_setflagbits(ctx->ifp, IFF_UP, 0);
	nb_set_address(ctx->ifp, settings->mac);
	set_switches(ctx, settings->capabilities);
	set_stand_in_vlan(ctx);
	if (nb_rss_set != NULL)
		nb_rss_set(settings);
	int error = set_mtu(ctx, settings->mtu) ?: set_medium(ctx, settings->media);
	if (error == 0) {
		for (int queue = 0; queue < ctx->queue_count; queue++)
			ctx->queues[queue].completion = ctx->queues[queue].counted = 0;
		SET(ctx->requests, 0);
		SET(ctx->knows_link, false);
		SET(ctx->link_has_changed, true);
		ctx->is_stopped = false;
		IFDI_INIT(ctx);
		if_setdrvflagbits(ctx->ifp, IFF_DRV_RUNNING, IFF_DRV_OACTIVE);
	}
	sx_xunlock(&ctx->lock);
	return error;
}

static void change_vlan(if_ctx_t ctx, if_t ifp, uint16_t id, ifdi_vlan_register_t *change)
{
	/* FreeBSD tells no driver of the VLAN 0. */
	if (ifp != ctx->ifp || id == 0)
		return;
	LOCKED(ctx, change(ctx, id));
	if (if_getdrvflags(ifp) & IFF_DRV_RUNNING && IFDI_NEEDS_RESTART(ctx, IFLIB_RESTART_VLAN_CONFIG))
		iflib_request_reset(ctx);
}

void nb_iflib_add_vlan(void *ctx, if_t ifp, uint16_t id) { change_vlan(ctx, ifp, id, IFDI_VLAN_REGISTER); }
void nb_iflib_remove_vlan(void *ctx, if_t ifp, uint16_t id) { change_vlan(ctx, ifp, id, IFDI_VLAN_UNREGISTER); }

void nb_iflib_set_filters(void *context, const struct nb_net_filters *filters)
{
	if_ctx_t ctx = context;
	/* A stopped driver reads groups and flags from its interface, in ifdi_init. */
	bool is_running = if_getdrvflags(ctx->ifp) & IFF_DRV_RUNNING;

	sx_xlock(&ctx->lock);
	if (nb_set_groups(ctx->ifp, filters) != 0 && is_running) {
		IFDI_INTR_DISABLE(ctx);
		IFDI_MULTI_SET(ctx);
		IFDI_INTR_ENABLE(ctx);
	}
	sx_xunlock(&ctx->lock);
	nb_set_vlans(ctx->ifp, filters);
	/* FreeBSD calls this one without the lock. */
	if (nb_set_receive_flags(ctx->ifp, filters) && is_running)
		IFDI_PROMISC_SET(ctx, if_getflags(ctx->ifp));
}

void nb_iflib_request(if_ctx_t ctx, nb_iflib_requests_t what)
{
	__atomic_fetch_or(&ctx->requests, what, __ATOMIC_SEQ_CST);
	nb_net->request_link_check(ctx->dev->port);
}

void iflib_request_reset(if_ctx_t ctx)
{
	nb_iflib_request(ctx, NB_IFLIB_REQUESTS_RESET);
}

nb_iflib_requests_t nb_iflib_take_requests(void *ctx)
{
	return TAKE(((if_ctx_t)ctx)->requests);
}

void iflib_admin_intr_deferred(if_ctx_t ctx)
{
	SET(ctx->wants_admin, true);
	nb_iflib_request(ctx, 0);
}

void iflib_link_state_change(if_ctx_t ctx, int state, uint64_t baudrate)
{
	if_setbaudrate(ctx->ifp, baudrate);
	ctx->ifp->if_link_state = state;
	SET(ctx->link_has_changed, true);
	SET(ctx->knows_link, true);
	nb_iflib_request(ctx, 0);
}

/* Up or down is as the driver has reported it. Its media have the rest. */
static struct nb_net_link read_link(if_ctx_t ctx)
{
	struct ifmediareq answer = { 0 };

	if (ctx->ifp->if_link_state != LINK_STATE_UP)
		return (struct nb_net_link){ 0 };
	IFDI_MEDIA_STATUS(ctx, &answer);
	answer.ifm_status = IFM_AVALID | IFM_ACTIVE;
	struct nb_net_link link = nb_link_of(&answer);
	if (ifmedia_baudrate(answer.ifm_active) == 0)
		link.megabits = if_getbaudrate(ctx->ifp) / IF_Mbps(1) ?: link.megabits;
	link.full_duplex |= link.megabits >= 1000 && !(answer.ifm_active & IFM_HDX);
	return link;
}

/* The admin task. */
struct nb_net_link nb_iflib_link(void *context)
{
	if_ctx_t ctx = context;
	/* Read first: whoever sets it has asked for the admin task before. */
	bool knew_link = GET(ctx->knows_link);

	sx_xlock(&ctx->lock);
	if (TAKE(ctx->wants_admin)) {
		if (has_flag(ctx, IFLIB_HAS_ADMINCQ))
			IFDI_ADMIN_COMPLETION_HANDLE(ctx);
		IFDI_UPDATE_ADMIN_STATUS(ctx);
		IFDI_LINK_INTR_ENABLE(ctx);
	}
	if (knew_link && TAKE(ctx->link_has_changed))
		ctx->link = read_link(ctx);
	sx_xunlock(&ctx->lock);
	return knew_link ? ctx->link : (struct nb_net_link){ 0 };
}

void nb_iflib_tick(void *context)
{
	if_ctx_t ctx = context;

	for (int queue = 0; queue < ctx->queue_count; queue++)
		IFDI_TIMER(ctx, queue);
	if (!GET(ctx->knows_link)) {
		SET(ctx->knows_link, true);
		nb_iflib_request(ctx, 0);
	}
}

void nb_iflib_watchdog(void *context)
{
	if_ctx_t ctx = context;

	LOCKED(ctx, IFDI_WATCHDOG_RESET(ctx));
}
