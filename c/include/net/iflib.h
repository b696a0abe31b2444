/* iflib(9): the framework has the rings, buffers and interrupts, and the driver has the chip. */
#pragma once

#include <sys/bus.h>
#include <sys/cpuset.h>
#include <sys/gtaskqueue.h>
#include <sys/kobj.h>
#include <sys/nv.h>
#include <machine/bus.h>
#include <net/ethernet.h>
#include <net/if_var.h>

struct ifmedia;
struct sysctl_req;

typedef struct iflib_ctx *if_ctx_t;

/* A place in a ring. */
typedef uint16_t qidx_t;
#define QIDX_INVALID 0xffff

/* A frame to send. The driver sets ipi_new_pidx, and may set ipi_ndescs. */
typedef struct if_pkt_info {
	bus_dma_segment_t *ipi_segs;
	uint32_t ipi_len, ipi_csum_flags, ipi_tcp_seq;
	qidx_t ipi_nsegs, ipi_ndescs, ipi_pidx, ipi_new_pidx;
	uint16_t ipi_qsidx, ipi_flags, ipi_tso_segsz, ipi_vtag, ipi_etype;
	uint8_t ipi_ehdrlen, ipi_ip_hlen, ipi_tcp_hlen;
	uint8_t ipi_ipproto, ipi_ip_tos, ipi_tcp_hflags, ipi_mflags;
} *if_pkt_info_t;

#define IPI_TX_INTR 1
#define IPI_TX_IPV4 2
#define IPI_TX_IPV6 4

#define IFLIB_MAX_RX_SEGS 64

typedef struct if_rxd_frag {
	qidx_t irf_idx;
	uint16_t irf_len;
	uint8_t irf_flid;
} *if_rxd_frag_t;

/* A received frame. The driver is given iri_qsidx, iri_cidx, iri_ifp and room at iri_frags. */
typedef struct if_rxd_info {
	if_t iri_ifp;
	if_rxd_frag_t iri_frags;
	uint32_t iri_flowid, iri_csum_flags, iri_csum_data;
	qidx_t iri_cidx;
	uint16_t iri_qsidx, iri_vtag, iri_len;
	uint8_t iri_flags, iri_nfrags, iri_rsstype, iri_pad;
} *if_rxd_info_t;

/* Buffers to post. */
typedef struct if_rxd_update {
	uint64_t *iru_paddrs;
	qidx_t *iru_idxs;
	qidx_t iru_pidx;
	uint16_t iru_qsidx, iru_count, iru_buf_size;
	uint8_t iru_flidx;
} *if_rxd_update_t;

/* Older drivers fill this in by position. The last two are never called: a sender names its queue. */
typedef struct if_txrx {
	int (*ift_txd_encap)(void *softc, if_pkt_info_t packet);
	void (*ift_txd_flush)(void *softc, uint16_t queue, qidx_t producer);
	int (*ift_txd_credits_update)(void *softc, uint16_t queue, bool clear);
	int (*ift_rxd_available)(void *softc, uint16_t queue, qidx_t consumer, qidx_t budget);
	int (*ift_rxd_pkt_get)(void *softc, if_rxd_info_t packet);
	void (*ift_rxd_refill)(void *softc, if_rxd_update_t buffers);
	void (*ift_rxd_flush)(void *softc, uint16_t queue, uint8_t list, qidx_t producer);
	int (*ift_legacy_intr)(void *softc);
	qidx_t (*ift_txq_select)(void *softc, struct mbuf *packet);
	qidx_t (*ift_txq_select_v2)(void *softc, struct mbuf *packet, if_pkt_info_t info);
} *if_txrx_t;

typedef enum { IFLIB_INTR_LEGACY, IFLIB_INTR_MSI, IFLIB_INTR_MSIX } iflib_intr_mode_t;

/* What a driver says of one port, in ifdi_attach_pre. Arrays have an entry for each ring of a queue. */
typedef struct if_softc_ctx {
	if_txrx_t isc_txrx;
	struct ifmedia *isc_media;
	bus_size_t isc_dma_width;
	int isc_capabilities, isc_capenable, isc_tx_csum_flags;
	int isc_tx_nsegments, isc_tx_tso_segments_max, isc_tx_tso_size_max, isc_tx_tso_segsize_max;
	uint16_t isc_min_frame_size, isc_max_frame_size;

	int isc_ntxqsets, isc_ntxqsets_max, isc_ntxd[8];
	uint32_t isc_txqsizes[8];
	uint8_t isc_txd_size[8];

	int isc_nrxqsets, isc_nrxqsets_max, isc_nrxd[8];
	uint32_t isc_rxqsizes[8];
	uint8_t isc_rxd_size[8];
	uint16_t isc_rxd_buf_size[8];
	int isc_rss_table_size, isc_rss_table_mask;

	iflib_intr_mode_t isc_intr;
	int isc_vectors, isc_msix_bar, isc_disable_msix;
	uint32_t isc_pause_frames;
} *if_softc_ctx_t;

/* A 0 in the subsystem's ids or the revision matches any. */
typedef struct pci_vendor_info {
	uint32_t pvi_vendor_id, pvi_device_id, pvi_subvendor_id, pvi_subdevice_id, pvi_rev_id, pvi_class_mask;
	const char *pvi_name;
} pci_vendor_info_t;

#define PVID_OEM(vendor, device, subvendor, subdevice, revision, text)                   \
	{ .pvi_name = text, .pvi_vendor_id = vendor, .pvi_device_id = device,            \
	  .pvi_subvendor_id = subvendor, .pvi_subdevice_id = subdevice, .pvi_rev_id = revision }
#define PVID(vendor, device, text) PVID_OEM(vendor, device, 0, 0, 0, text)
#define PVID_END PVID(0, 0, NULL)
#define IFLIB_PNP_INFO(bus, name, table) MODULE_PNP_INFO("", bus, name, table, nitems(table))

#define IFLIB_MAGIC 0xcafef00d

/* What a driver says of all its ports. Its device_register method returns it. */
typedef const struct if_shared_ctx {
	unsigned isc_magic;
	int isc_flags;
	driver_t *isc_driver;
	const char *isc_driver_version;
	const pci_vendor_info_t *isc_vendor_info;
	void (*isc_parse_devinfo)(uint16_t *device, uint16_t *subvendor, uint16_t *subdevice, uint16_t *revision);
	int isc_admin_intrcnt;
	bus_size_t isc_q_align;

	int isc_ntxqs, isc_ntxd_min[8], isc_ntxd_default[8], isc_ntxd_max[8];
	bus_size_t isc_tx_maxsize, isc_tx_maxsegsize, isc_tso_maxsize, isc_tso_maxsegsize;
	int isc_tx_reclaim_thresh;

	int isc_nrxqs, isc_nfl, isc_nrxd_min[8], isc_nrxd_default[8], isc_nrxd_max[8];
	bus_size_t isc_rx_maxsize, isc_rx_maxsegsize;
	int isc_rx_nsegments;

	/* Unused, but an initialiser for FreeBSD 13 may name them. */
	int __spare0__;
	const char *isc_name;
} *if_shared_ctx_t;

#define IFLIB_HAS_RXCQ 0x000001
#define IFLIB_SKIP_MSIX 0x000002
#define IFLIB_IS_VF 0x000004
#define IFLIB_HAS_TXCQ 0x000008
#define IFLIB_NEED_SCRATCH 0x000010
#define IFLIB_TSO_INIT_IP 0x000020
#define IFLIB_DO_RX_FIXUP 0x000040
#define IFLIB_NEED_ZERO_CSUM 0x000080
#define IFLIB_NEED_ETHER_PAD 0x000100
#define IFLIB_ADMIN_ALWAYS_RUN 0x010000
#define IFLIB_DRIVER_MEDIA 0x020000
#define IFLIB_SINGLE_IRQ_RX_ONLY 0x040000
#define IFLIB_HAS_ADMINCQ 0x100000
#define IFLIB_PRESERVE_TX_INDICES 0x200000

int iflib_device_probe(device_t dev);
int iflib_device_probe_vendor(device_t dev);
int iflib_device_attach(device_t dev);
int iflib_device_detach(device_t dev);
int iflib_device_shutdown(device_t dev);
int iflib_device_suspend(device_t dev);
int iflib_device_resume(device_t dev);

void *iflib_get_softc(if_ctx_t ctx);
device_t iflib_get_dev(if_ctx_t ctx);
if_t iflib_get_ifp(if_ctx_t ctx);
struct ifmedia *iflib_get_media(if_ctx_t ctx);
if_softc_ctx_t iflib_get_softc_ctx(if_ctx_t ctx);
if_shared_ctx_t iflib_get_sctx(if_ctx_t ctx);
struct sx *iflib_ctx_lock_get(if_ctx_t ctx);
uint32_t iflib_get_rx_mbuf_sz(if_ctx_t ctx);
uint8_t iflib_in_detach(if_ctx_t ctx);
void iflib_set_mac(if_ctx_t ctx, uint8_t mac[ETHER_ADDR_LEN]);
void iflib_link_state_change(if_ctx_t ctx, int state, uint64_t baudrate);

enum iflib_restart_event { IFLIB_RESTART_VLAN_CONFIG };

/* The reset comes with the next run of the admin task. */
void iflib_request_reset(if_ctx_t ctx);

typedef struct if_irq {
	struct resource *ii_res;
	void *ii_tag;
} *if_irq_t;

typedef enum { IFLIB_INTR_RX, IFLIB_INTR_TX, IFLIB_INTR_RXTX, IFLIB_INTR_ADMIN, IFLIB_INTR_IOV } iflib_intr_type_t;

int iflib_irq_alloc_generic(if_ctx_t ctx, if_irq_t irq, int rid, iflib_intr_type_t type,
    driver_filter_t *filter, void *argument, int queue, const char *name);
void iflib_irq_free(if_ctx_t ctx, if_irq_t irq);
void iflib_admin_intr_deferred(if_ctx_t ctx);
void iflib_rx_intr_deferred(if_ctx_t ctx, int queue);
void iflib_tx_intr_deferred(if_ctx_t ctx, int queue);

/* A queue pair's vector serves both directions, so there is nothing to set up. */
static inline void iflib_softirq_alloc_generic(if_ctx_t ctx, if_irq_t irq, iflib_intr_type_t type,
    void *argument, int queue, const char *name) {}

/* SR-IOV and LEDs are off. */
static inline void iflib_iov_intr_deferred(if_ctx_t ctx) {}
static inline void iflib_led_create(if_ctx_t ctx) {}

void iflib_config_task_init(if_ctx_t ctx, struct task *task, task_fn_t *function);
void iflib_config_task_enqueue(if_ctx_t ctx, struct task *task);
void iflib_config_gtask_init(void *ctx, struct grouptask *task, gtask_fn_t *function, const char *name);
#define iflib_config_gtask_deinit nb_grouptask_detach

typedef struct iflib_dma_info {
	caddr_t idi_vaddr;
	bus_addr_t idi_paddr;
	uint32_t idi_size;
	bus_dma_tag_t idi_tag;
	bus_dmamap_t idi_map;
} *iflib_dma_info_t;

int iflib_dma_alloc(if_ctx_t ctx, int size, iflib_dma_info_t memory, int flags);
int iflib_dma_alloc_align(if_ctx_t ctx, int size, int alignment, iflib_dma_info_t memory, int flags);
int iflib_dma_alloc_multi(if_ctx_t ctx, int *sizes, iflib_dma_info_t *list, int flags, int count);
void iflib_dma_free(iflib_dma_info_t memory);
void iflib_dma_free_multi(iflib_dma_info_t *list, int count);

typedef struct if_int_delay_info {
	if_ctx_t iidi_ctx;
	int iidi_offset, iidi_value;
	struct sysctl_oid *iidi_oidp;
	struct sysctl_req *iidi_req;
} *if_int_delay_info_t;

void iflib_add_int_delay_sysctl(if_ctx_t ctx, const char *name, const char *description,
    if_int_delay_info_t info, int offset, int value);
