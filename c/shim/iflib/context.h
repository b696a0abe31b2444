/* One port of an iflib driver. The stack's iflib calls the functions here, and they call the driver. */
#pragma once

#include "../newbus.h"
#include "../ifnet.h"

#include <sys/sx.h>

#include "ifdi_if.h"

/* The stack's limit. */
#define MAX_QUEUES 64

struct vector {
	driver_filter_t *filter;
	void *argument;
	iflib_intr_type_t type;
	int queue;
	bool is_set_up;
	/* Its queues are being served, and then it wants unmasking. */
	bool is_due;
};

struct queue {
	bus_dma_segment_t *segments;
	/* Room for a whole ring: a driver that lists too many must be told so, and harm nothing. */
	struct if_rxd_frag *fragments;
	/* The descriptors that encap has counted since the last flush. */
	qidx_t counted;
	/* The next place in the RX completion queue. */
	qidx_t completion;
};

struct iflib_ctx {
	KOBJ_FIELDS;
	device_t dev;
	if_t ifp;
	void *softc;
	if_shared_ctx_t shared;
	struct if_softc_ctx port;
	struct if_txrx txrx;
	struct ifmedia own_media, *media;
	uint8_t mac[ETHER_ADDR_LEN];
	/* Held around each control method. */
	struct sx lock;
	struct taskqueue *tasks;

	int queue_count;
	struct queue queues[MAX_QUEUES];
	struct vector vectors[MAX_QUEUES + 1];
	/* Gives a model's chip its turn, as an access to a ring would. */
	void (*on_ring_access)(void);

	bool is_attached, is_detaching;
	/* ifdi_stop has come since whatever last may have started the chip. */
	bool is_stopped;
	/* The switches and the medium that the driver has been given. */
	nb_net_capabilities_t switches;
	nb_net_media_t medium;
	bool has_stand_in_vlan;
	eventhandler_tag vlan_added, vlan_removed;

	/* Any thread may set these. */
	bool wants_admin;
	nb_iflib_requests_t requests;
	/* Until the driver has looked since the last init, its link may be the one from before. */
	bool knows_link;
	bool link_has_changed;
	struct nb_net_link link;
};

#define SET(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)
#define GET(variable) __atomic_load_n(&(variable), __ATOMIC_SEQ_CST)
#define TAKE(variable) __atomic_exchange_n(&(variable), 0, __ATOMIC_SEQ_CST)

#define LOCKED(ctx, ...)                  \
	do {                              \
		sx_xlock(&(ctx)->lock);   \
		__VA_ARGS__;              \
		sx_xunlock(&(ctx)->lock); \
	} while (0)

static inline bool has_flag(if_ctx_t ctx, int flag)
{
	return (ctx->shared->isc_flags & flag) != 0;
}

static inline bool has_method(if_ctx_t ctx, const char *method)
{
	return nb_kobj_find(ctx->kobj_class, method, NULL) != NULL;
}

/* A queue's first ring with buffers comes after its completion queue. */
static inline int first_tx_ring(if_ctx_t ctx) { return has_flag(ctx, IFLIB_HAS_TXCQ); }
static inline int first_rx_ring(if_ctx_t ctx) { return has_flag(ctx, IFLIB_HAS_RXCQ); }

/* config.c */
void nb_iflib_read_tunables(if_ctx_t ctx);
void nb_iflib_describe(if_ctx_t ctx, struct nb_iflib_config *config);
void nb_iflib_details(void *ctx, struct nb_iflib_details *details);
void nb_iflib_limits(void *ctx, nb_net_media_t *media, uint32_t *max_mtu);

/* control.c. The caller of the first holds the lock. */
void nb_iflib_halt(if_ctx_t ctx);
int nb_iflib_init(void *ctx, const struct nb_net_settings *settings);
void nb_iflib_stop(void *ctx);
struct nb_net_link nb_iflib_link(void *ctx);
void nb_iflib_tick(void *ctx);
void nb_iflib_set_filters(void *ctx, const struct nb_net_filters *filters);
void nb_iflib_add_vlan(void *ctx, if_t ifp, uint16_t id);
void nb_iflib_remove_vlan(void *ctx, if_t ifp, uint16_t id);
nb_iflib_requests_t nb_iflib_take_requests(void *ctx);
void nb_iflib_watchdog(void *ctx);
void nb_iflib_request(if_ctx_t ctx, nb_iflib_requests_t what);

/* interrupts.c */
int nb_iflib_assign_vectors(if_ctx_t ctx);
nb_iflib_causes_t nb_iflib_interrupt_filter(void *ctx, uint32_t vector);
uint32_t nb_iflib_served_queue(void *ctx, uint32_t vector);
void nb_iflib_interrupt_rearm(void *ctx, uint32_t vector);
void nb_iflib_interrupts_enable(void *ctx);
void nb_iflib_interrupts_disable(void *ctx);

/* packets.c */
uint32_t nb_iflib_tx_encap(void *ctx, uint32_t queue, uint32_t slot, struct nb_iflib_tx_packet *packets,
    uint32_t count);
void nb_iflib_tx_flush(void *ctx, uint32_t queue, uint32_t slot);
uint32_t nb_iflib_tx_completed(void *ctx, uint32_t queue, uint32_t slot, uint32_t in_flight);
uint32_t nb_iflib_rx_receive(void *ctx, uint32_t queue, uint32_t slot, uint32_t posted,
    struct nb_iflib_rx_packet *packets, uint32_t room);
void nb_iflib_rx_refill(void *ctx, uint32_t queue, uint32_t list, uint32_t slot,
    struct nb_slice_u64 buffers, struct nb_slice_u16 ids);
void nb_iflib_rx_flush(void *ctx, uint32_t queue, uint32_t list, uint32_t slot);

/* rss.c, which is linked only if the driver asks for the key or the table. */
void nb_rss_set(const struct nb_net_settings *settings) __attribute__((weak));
