/* The life of a driver that owns its rings: one that calls ether_ifattach. */
#include "ifnet.h"
#include "newbus.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

/* The one whose attach is running. */
static struct nb_classic *attaching;

/* The methods of the interface that was attached last. */
static uintptr_t init_code, ioctl_code, send_code;

static void input(if_t ifp, struct mbuf *m)
{
	for (struct mbuf *next; m != NULL; m = next) {
		next = m->m_nextpkt;
		/* FreeBSD drops what comes while an interface is down. */
		if (ifp->if_flags & IFF_UP)
			nb_pass_up(ifp->nb_port, NULL, m);
		else
			m_freem(m);
	}
}

static int transmit_by_queue(if_t ifp, struct mbuf *m)
{
	return IF_HANDOFF(&ifp->if_snd, m, ifp) ? 0 : ENOBUFS;
}

void ether_ifattach(if_t ifp, const uint8_t *address)
{
	if (attaching == NULL || attaching->ifp != NULL)
		nb_unsupported("an interface besides the one that a device's attach makes");
	if (ifp->if_ioctl == NULL || (ifp->if_start == NULL && ifp->if_transmit == NULL))
		nb_stop("ifnet/bad-order", "%s is attached before it has its methods", ifp->if_xname);
	init_code = (uintptr_t)ifp->if_init;
	ioctl_code = (uintptr_t)ifp->if_ioctl;
	send_code = ifp->if_transmit != NULL ? (uintptr_t)ifp->if_transmit : (uintptr_t)ifp->if_start;
	if (ifp->if_transmit == NULL)
		ifp->if_transmit = transmit_by_queue;
	if (ifp->if_qflush == NULL)
		ifp->if_qflush = if_qflush;
	if (ifp->if_snd.ifq_maxlen == 0)
		ifp->if_snd.ifq_maxlen = ifqmaxlen;
	if (ifp->if_hw_tsomax == 0)
		ifp->if_hw_tsomax = 32 * MCLBYTES - (ETHER_HDR_LEN + ETHER_VLAN_ENCAP_LEN);
	ifp->if_input = input;
	ifp->if_mtu = ETHERMTU;
	nb_set_address(ifp, address);
	ifp->nb_is_attached = true;
	attaching->ifp = ifp;
}

void ether_ifdetach(if_t ifp)
{
	if (!ifp->nb_is_attached)
		return nb_report("ifnet/bad-order", "%s is detached, and is not attached", ifp->if_xname);
	nb_may_sleep("calls ether_ifdetach");
	ifp->nb_is_attached = false;
	ifp->if_flags &= ~IFF_UP;
	ifp->if_qflush(ifp);
}

static void release(struct nb_classic *it)
{
	nb_device_destroy(it->dev);
	nb_free(it);
}

static void detach(void *softc)
{
	static const struct nb_net_filters none;
	struct nb_classic *it = softc;
	int error;

	nb_current_port = it->dev->port;
	/* Drivers refuse to go while they have VLANs. */
	if (it->ifp != NULL)
		nb_set_vlans(it->ifp, &none);
	error = device_detach(it->dev);
	if (error != 0)
		nb_stop("driver/detach-refused", "the detach of %s fails with error %d", device_get_nameunit(it->dev), error);
	release(it);
}

static int attach(void *port, struct nb_classic_description *description, void **softc)
{
	struct nb_classic *it;
	device_t dev;
	int error;

	nb_current_port = port;
	if ((error = nb_device_create(port, &dev)) != 0)
		return error;
	attaching = it = nb_alloc(sizeof(*it));
	it->dev = dev;
	error = device_attach(dev);
	attaching = NULL;
	if (error != 0) {
		release(it);
		return error;
	}
	if (it->ifp == NULL) {
		device_printf(dev, "attach succeeded with no call of ether_ifattach\n");
		detach(it);
		return ENXIO;
	}
	nb_classic_describe(it->ifp, description);
	if (nb_device_method("device_suspend") != 0 && nb_device_method("device_resume") != 0 &&
	    nb_device_method("device_resume") != (uintptr_t)bus_generic_resume)
		description->capabilities |= NB_NET_CAPABILITIES_SUSPEND;
	*softc = it;
	return 0;
}

static int suspend(void *softc)
{
	return DEVICE_SUSPEND(((struct nb_classic *)softc)->dev);
}

static int resume(void *softc)
{
	struct nb_classic *it = softc;
	int error;

	nb_current_port = it->dev->port;
	error = DEVICE_RESUME(it->dev);
	if (error == 0 && it->ifp->if_flags & IFF_UP)
		error = nb_wait_until_running(it->ifp);
	if (error != 0)
		nb_classic_set_up(it, false);
	return error;
}

static void counters(void *softc, struct nb_classic_counters *counts)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;

	counts->input_errors = if_getcounter(ifp, IFCOUNTER_IERRORS) + if_getcounter(ifp, IFCOUNTER_IQDROPS);
	counts->output_packets = if_getcounter(ifp, IFCOUNTER_OPACKETS);
	counts->output_errors = if_getcounter(ifp, IFCOUNTER_OERRORS) + if_getcounter(ifp, IFCOUNTER_OQDROPS);
	counts->collapsed = nb_collapsed;
	counts->defragmented = nb_defragmented;
}

static size_t locate(nb_iflib_method_t method)
{
	switch (method) {
	case NB_IFLIB_METHOD_ATTACH_PRE:
		return nb_device_method("device_attach");
	case NB_IFLIB_METHOD_DETACH:
		return nb_device_method("device_detach");
	case NB_IFLIB_METHOD_SUSPEND:
		return nb_device_method("device_suspend");
	case NB_IFLIB_METHOD_RESUME:
		return nb_device_method("device_resume");
	case NB_IFLIB_METHOD_INIT:
		return init_code;
	case NB_IFLIB_METHOD_TX_ENCAP:
	case NB_IFLIB_METHOD_TX_FLUSH:
		return send_code;
	case NB_IFLIB_METHOD_STOP:
	case NB_IFLIB_METHOD_LINK:
	case NB_IFLIB_METHOD_SET_FILTERS:
	case NB_IFLIB_METHOD_STATISTICS:
		return ioctl_code;
	default:
		return nb_last_handler;
	}
}

const struct nb_classic_driver nb_classic_driver = {
	.size = sizeof(nb_classic_driver),
	.locate = locate,
	.attach = attach,
	.detach = detach,
	.set_up = nb_classic_set_up,
	.configure = nb_classic_configure,
	.set_filters = nb_classic_set_filters,
	.link = nb_classic_link,
	.counters = counters,
	.suspend = suspend,
	.resume = resume,
	.assist = nb_classic_assist,
	.transmit = nb_classic_transmit,
};
