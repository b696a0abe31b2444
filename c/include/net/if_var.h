/* ifnet(9), with the fields of FreeBSD 13 and the accessors of 14. */
#pragma once

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/buf_ring.h>
#include <sys/counter.h>
#include <sys/epoch.h>
#include <sys/eventhandler.h>
#include <sys/lock.h>
#include <sys/mbuf.h>
#include <sys/mutex.h>
#include <sys/queue.h>
#include <sys/sx.h>
#include <sys/taskqueue.h>
#include <net/if.h>
#include <net/if_dl.h>
#include <net/ifq.h>
#include <net/vnet.h>

typedef enum {
	IFCOUNTER_IPACKETS,
	IFCOUNTER_IERRORS,
	IFCOUNTER_OPACKETS,
	IFCOUNTER_OERRORS,
	IFCOUNTER_COLLISIONS,
	IFCOUNTER_IBYTES,
	IFCOUNTER_OBYTES,
	IFCOUNTER_IMCASTS,
	IFCOUNTER_OMCASTS,
	IFCOUNTER_IQDROPS,
	IFCOUNTER_OQDROPS,
	IFCOUNTER_NOPROTO,
	IFCOUNTERS
} ift_counter;

typedef void (*if_init_fn_t)(void *softc);
typedef int (*if_ioctl_fn_t)(if_t, u_long request, caddr_t data);
typedef void (*if_start_fn_t)(if_t);
typedef int (*if_transmit_fn_t)(if_t, struct mbuf *);
typedef void (*if_qflush_fn_t)(if_t);
typedef void (*if_input_fn_t)(if_t, struct mbuf *);
typedef uint64_t (*if_get_counter_t)(if_t, ift_counter);

struct ifaddr {
	struct sockaddr *ifa_addr;
	if_t ifa_ifp;
};

struct ifmultiaddr {
	STAILQ_ENTRY(ifmultiaddr) ifma_link;
	struct sockaddr *ifma_addr;
	struct sockaddr_dl nb_address;
};

struct ifnet {
	void *if_softc;
	char if_xname[IFNAMSIZ];
	const char *if_dname;
	int if_dunit;
	u_short if_index;
	u_char if_type, if_addrlen, if_hdrlen, if_link_state;
	int if_flags, if_drv_flags;
	int if_capabilities, if_capenable;
	uint64_t if_hwassist;
	uint32_t if_mtu;
	uint64_t if_baudrate;
	u_int if_hw_tsomax, if_hw_tsomaxsegcount, if_hw_tsomaxsegsize;
	struct ifaltq if_snd;
	struct ifaddr *if_addr;
	const uint8_t *if_broadcastaddr;
	STAILQ_HEAD(, ifmultiaddr) if_multiaddrs;
	int if_amcount, if_pcount;
	/* Not null while there are VLANs. */
	void *if_vlantrunk;
	struct bpf_if *if_bpf;
	struct vnet *if_vnet;
	void *if_linkmib;
	size_t if_linkmiblen;

	if_init_fn_t if_init;
	if_ioctl_fn_t if_ioctl;
	if_start_fn_t if_start;
	if_transmit_fn_t if_transmit;
	if_qflush_fn_t if_qflush;
	if_input_fn_t if_input;
	if_get_counter_t if_get_counter;

	/* The rest is the shim's. */
	void *nb_port;
	bool nb_is_attached;
	/* The packet that a send queue took last. */
	struct mbuf *nb_queued;
	uint64_t nb_counters[IFCOUNTERS];
	struct mtx nb_address_lock;
	struct ifaddr nb_address;
	struct sockaddr_dl nb_link_address;
	uint8_t nb_vlans[4096 / 8];
};

extern int ifqmaxlen;

if_t if_alloc(u_char type);
#define if_alloc_dev(type, dev) if_alloc(type)
#define if_gethandle if_alloc
#define if_altq_is_enabled(ifp) false
void if_free(if_t);
void if_initname(if_t, const char *name, int unit);
int if_printf(if_t, const char *format, ...) __attribute__((format(printf, 2, 3)));
void if_link_state_change(if_t, int state);
void if_inc_counter(if_t, ift_counter, int64_t);
uint64_t if_get_counter_default(if_t, ift_counter);

typedef u_int iflladdr_cb_t(void *, struct sockaddr_dl *, u_int count);
u_int if_foreach_lladdr(if_t, iflladdr_cb_t *, void *);
u_int if_foreach_llmaddr(if_t, iflladdr_cb_t *, void *);
u_int if_llmaddr_count(if_t);
/* Older drivers' forms of those. A negative `most` sets no limit. */
int if_multi_apply(if_t, int (*visit)(void *, struct ifmultiaddr *, int count), void *);
int if_multiaddr_count(if_t, int most);
int if_multiaddr_array(if_t, void *addresses, int *count, int most);
#define if_lladdr_count(ifp) 1U
#define if_maddr_empty(ifp) (if_llmaddr_count(ifp) == 0)
#define if_maddr_rlock(ifp) mtx_lock(&(ifp)->nb_address_lock)
#define if_maddr_runlock(ifp) mtx_unlock(&(ifp)->nb_address_lock)
#define IF_LLADDR(ifp) LLADDR(&(ifp)->nb_link_address)
#ifndef CK_STAILQ_FOREACH
#define CK_STAILQ_FOREACH STAILQ_FOREACH
#define CK_STAILQ_EMPTY STAILQ_EMPTY
#define CK_STAILQ_FIRST STAILQ_FIRST
#define CK_STAILQ_NEXT STAILQ_NEXT
#endif

#define NB_GETTER(name, type, value) \
	static inline type name(const struct ifnet *ifp) { return (type)(value); }
#define NB_SETTER(name, type, field) \
	static inline int name(if_t ifp, type value) { ifp->field = value; return 0; }
#define NB_FIELD(name, type, field) \
	NB_GETTER(if_get##name, type, ifp->field) NB_SETTER(if_set##name, type, field)
#define NB_BITS(name, field) \
	static inline int name(if_t ifp, int set, int clear) { ifp->field = (ifp->field & ~clear) | set; return 0; }

NB_FIELD(softc, void *, if_softc)
NB_FIELD(flags, int, if_flags)
NB_FIELD(drvflags, int, if_drv_flags)
NB_FIELD(capabilities, int, if_capabilities)
NB_FIELD(capenable, int, if_capenable)
NB_FIELD(hwassist, int, if_hwassist)
NB_FIELD(mtu, int, if_mtu)
NB_FIELD(baudrate, uint64_t, if_baudrate)
NB_FIELD(hwtsomax, u_int, if_hw_tsomax)
NB_FIELD(hwtsomaxsegcount, u_int, if_hw_tsomaxsegcount)
NB_FIELD(hwtsomaxsegsize, u_int, if_hw_tsomaxsegsize)
NB_FIELD(dname, const char *, if_dname)
NB_FIELD(broadcastaddr, const uint8_t *, if_broadcastaddr)
NB_FIELD(inputfn, if_input_fn_t, if_input)
NB_FIELD(startfn, if_start_fn_t, if_start)
NB_FIELD(transmitfn, if_transmit_fn_t, if_transmit)
NB_SETTER(if_setinitfn, if_init_fn_t, if_init)
NB_SETTER(if_setioctlfn, if_ioctl_fn_t, if_ioctl)
NB_SETTER(if_setqflushfn, if_qflush_fn_t, if_qflush)
NB_SETTER(if_setgetcounterfn, if_get_counter_t, if_get_counter)
NB_SETTER(if_setifheaderlen, int, if_hdrlen)
NB_GETTER(if_name, const char *, ifp->if_xname)
NB_GETTER(if_getdunit, int, ifp->if_dunit)
NB_GETTER(if_getindex, int, ifp->if_index)
NB_GETTER(if_gettype, int, ifp->if_type)
NB_GETTER(if_getaddrlen, uint8_t, ifp->if_addrlen)
NB_GETTER(if_getlinkstate, int, ifp->if_link_state)
NB_GETTER(if_getlladdr, caddr_t, IF_LLADDR(ifp))
NB_GETTER(if_getifaddr, struct ifaddr *, ifp->if_addr)
NB_GETTER(if_getbpf, struct bpf_if *, ifp->if_bpf)
NB_GETTER(if_getvnet, struct vnet *, ifp->if_vnet)
NB_GETTER(if_getvlantrunk, void *, ifp->if_vlantrunk)
NB_GETTER(if_vlantrunkinuse, int, ifp->if_vlantrunk != NULL)
NB_GETTER(if_sendq_empty, int, IFQ_IS_EMPTY(&ifp->if_snd))
NB_BITS(if_setflagbits, if_flags)
NB_BITS(if_setdrvflagbits, if_drv_flags)
NB_BITS(if_setcapabilitiesbit, if_capabilities)
NB_BITS(if_setcapenablebit, if_capenable)
NB_BITS(if_sethwassistbits, if_hwassist)

#undef NB_GETTER
#undef NB_SETTER
#undef NB_FIELD
#undef NB_BITS

static inline int if_togglecapenable(if_t ifp, int bits) { return if_setcapenable(ifp, ifp->if_capenable ^ bits); }
static inline int if_togglehwassist(if_t ifp, int bits) { return if_sethwassist(ifp, ifp->if_hwassist ^ bits); }
static inline int if_clearhwassist(if_t ifp) { return if_sethwassist(ifp, 0); }
static inline int if_setsendqlen(if_t ifp, int len) { ifp->if_snd.ifq_maxlen = len; return 0; }
static inline int if_setsendqready(if_t ifp) { IFQ_SET_READY(&ifp->if_snd); return 0; }
static inline int if_sendq_prepend(if_t ifp, struct mbuf *m) { IF_PREPEND(&ifp->if_snd, m); return 0; }
static inline struct mbuf *if_dequeue(if_t ifp) { return nb_ifq_take(&ifp->if_snd, true); }
static inline void if_setrcvif(struct mbuf *m, if_t ifp) { m->m_pkthdr.rcvif = ifp; }
static inline void if_setvtag(struct mbuf *m, uint16_t tag) { m->m_pkthdr.ether_vtag = tag; }
static inline uint16_t if_getvtag(struct mbuf *m) { return m->m_pkthdr.ether_vtag; }
static inline void if_input(if_t ifp, struct mbuf *m) { ifp->if_input(ifp, m); }
static inline int if_transmit(if_t ifp, struct mbuf *m) { return ifp->if_transmit(ifp, m); }
static inline void if_init(if_t ifp, void *softc) { ifp->if_init(softc); }
static inline int if_ioctl(if_t ifp, u_long request, void *data) { return ifp->if_ioctl(ifp, request, data); }
static inline uint64_t if_getcounter(if_t ifp, ift_counter which) { return ifp->if_get_counter(ifp, which); }
static inline void *ifr_data_get_ptr(void *request) { return ((struct ifreq *)request)->ifr_data; }
static inline void *ifr_buffer_get_buffer(void *request) { return ((struct ifreq *)request)->ifr_buffer.buffer; }
static inline size_t ifr_buffer_get_length(void *request) { return ((struct ifreq *)request)->ifr_buffer.length; }

/* FreeBSD does nothing for this either. */
static inline int if_setdev(if_t ifp __unused, void *dev __unused) { return 0; }
/* The bench reads the capabilities after each request, so it needs no notice of a change. */
static inline void if_vlancap(if_t ifp __unused) {}
/* Nobody listens through BPF. */
static inline void if_bpfmtap(if_t ifp __unused, struct mbuf *m __unused) {}
#define if_etherbpfmtap if_bpfmtap
