/* An interface's record: its name, counters, addresses and VLANs. */
#include "ifnet.h"

#include <machine/stdarg.h>
#include <net/ethernet.h>
#include <net/if_types.h>
#include <net/if_vlan_var.h>
#include <sys/sockio.h>

static MALLOC_DEFINE(M_INTERFACE, "interface", "struct ifnet");
static MALLOC_DEFINE(M_IFMADDR, "ether_multi", "multicast addresses");

static const uint8_t broadcast[ETHER_ADDR_LEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static const struct nb_net_filters no_filters;

int ifqmaxlen = IFQ_MAXLEN;

static struct sockaddr_dl link_address(const uint8_t *bytes)
{
	struct sockaddr_dl address = {
		.sdl_len = sizeof(address),
		.sdl_family = AF_LINK,
		.sdl_type = IFT_ETHER,
		.sdl_alen = ETHER_ADDR_LEN,
	};

	memcpy(LLADDR(&address), bytes, ETHER_ADDR_LEN);
	return address;
}

if_t if_alloc(u_char type)
{
	if_t ifp = malloc(sizeof(*ifp), M_INTERFACE, M_WAITOK | M_ZERO);

	ifp->nb_port = nb_current_port;
	ifp->if_type = type;
	ifp->if_mtu = ETHERMTU;
	ifp->if_addrlen = ETHER_ADDR_LEN;
	ifp->if_hdrlen = ETHER_HDR_LEN;
	ifp->if_broadcastaddr = broadcast;
	ifp->if_get_counter = if_get_counter_default;
	ifp->nb_address = (struct ifaddr){ (struct sockaddr *)&ifp->nb_link_address, ifp };
	ifp->if_addr = &ifp->nb_address;
	STAILQ_INIT(&ifp->if_multiaddrs);
	mtx_init(&ifp->if_snd.ifq_mtx, "if send queue", NULL, MTX_DEF);
	mtx_init(&ifp->nb_address_lock, "if_addr_lock", NULL, MTX_DEF | MTX_RECURSE);
	return ifp;
}

void if_free(if_t ifp)
{
	if (ifp->nb_is_attached)
		nb_stop("ifnet/bad-order", "%s is freed with no ether_ifdetach", ifp->if_xname);
	nb_set_groups(ifp, &no_filters);
	nb_ifq_purge(&ifp->if_snd, true);
	mtx_destroy(&ifp->nb_address_lock);
	mtx_destroy(&ifp->if_snd.ifq_mtx);
	free(ifp, M_INTERFACE);
}

void if_initname(if_t ifp, const char *name, int unit)
{
	ifp->if_dname = name;
	ifp->if_dunit = unit;
	ifp->if_index = unit + 1;
	snprintf(ifp->if_xname, IFNAMSIZ, unit == IF_DUNIT_NONE ? "%s" : "%s%d", name, unit);
}

int if_printf(if_t ifp, const char *format, ...)
{
	int len = printf("%s: ", ifp->if_xname);
	va_list arguments;

	va_start(arguments, format);
	len += vprintf(format, arguments);
	va_end(arguments);
	return len;
}

void if_link_state_change(if_t ifp, int state)
{
	if (__atomic_exchange_n(&ifp->if_link_state, state, __ATOMIC_SEQ_CST) != state && ifp->nb_is_attached)
		nb_net->request_link_check(ifp->nb_port);
}

void if_inc_counter(if_t ifp, ift_counter which, int64_t more)
{
	KASSERT(which < IFCOUNTERS, ("there is no counter %d", which));
	__atomic_add_fetch(&ifp->nb_counters[which], more, __ATOMIC_RELAXED);
}

uint64_t if_get_counter_default(if_t ifp, ift_counter which)
{
	KASSERT(which < IFCOUNTERS, ("there is no counter %d", which));
	return __atomic_load_n(&ifp->nb_counters[which], __ATOMIC_RELAXED);
}

void nb_set_address(if_t ifp, const uint8_t address[6])
{
	ifp->nb_link_address = link_address(address);
}

u_int if_foreach_lladdr(if_t ifp, iflladdr_cb_t *visit, void *argument)
{
	return visit(argument, &ifp->nb_link_address, 0);
}

/* FreeBSD walks the list in the network epoch, where a callback must not sleep either. */
u_int if_foreach_llmaddr(if_t ifp, iflladdr_cb_t *visit, void *argument)
{
	struct ifmultiaddr *group;
	u_int count = 0;

	if_maddr_rlock(ifp);
	STAILQ_FOREACH(group, &ifp->if_multiaddrs, ifma_link)
		count += visit != NULL ? visit(argument, &group->nb_address, count) : 1;
	if_maddr_runlock(ifp);
	return count;
}

u_int if_llmaddr_count(if_t ifp)
{
	return if_foreach_llmaddr(ifp, NULL, NULL);
}

int if_multi_apply(if_t ifp, int (*visit)(void *, struct ifmultiaddr *, int), void *argument)
{
	struct ifmultiaddr *group;
	int total = 0;

	if_maddr_rlock(ifp);
	STAILQ_FOREACH(group, &ifp->if_multiaddrs, ifma_link)
		total += visit(argument, group, total);
	if_maddr_runlock(ifp);
	return total;
}

int if_multiaddr_count(if_t ifp, int most)
{
	return MIN(if_llmaddr_count(ifp), most > 0 ? (u_int)most : UINT_MAX);
}

struct group_table {
	uint8_t (*rows)[ETHER_ADDR_LEN];
	u_int room;
};

static u_int copy_group(void *argument, struct sockaddr_dl *address, u_int row)
{
	struct group_table *table = argument;

	if (row < table->room)
		memcpy(table->rows[row], LLADDR(address), ETHER_ADDR_LEN);
	return row < table->room;
}

int if_multiaddr_array(if_t ifp, void *addresses, int *count, int most)
{
	*count = if_foreach_llmaddr(ifp, copy_group, &(struct group_table){ addresses, most });
	return 0;
}

/* The list's entries are one array, which starts at its head. */
u_long nb_set_groups(if_t ifp, const struct nb_net_filters *filters)
{
	struct ifmultiaddr *old = STAILQ_FIRST(&ifp->if_multiaddrs), *new = NULL;
	size_t before = if_llmaddr_count(ifp), count = filters->multicast.len;
	bool only_loses = count <= before;

	if (count > 0)
		new = malloc(count * sizeof(*new), M_IFMADDR, M_WAITOK);
	if_maddr_rlock(ifp);
	STAILQ_INIT(&ifp->if_multiaddrs);
	for (size_t at = 0; at < count; at++) {
		new[at].nb_address = link_address(filters->multicast.data[at]);
		new[at].ifma_addr = (struct sockaddr *)&new[at].nb_address;
		STAILQ_INSERT_TAIL(&ifp->if_multiaddrs, &new[at], ifma_link);
		only_loses = only_loses && memcmp(new[at].ifma_addr, old[at].ifma_addr, sizeof(struct sockaddr)) == 0;
	}
	if_maddr_runlock(ifp);
	free(old, M_IFMADDR);
	if (!only_loses)
		return SIOCADDMULTI;
	return count < before ? SIOCDELMULTI : 0;
}

/* A driver may set a flag for itself, so one is touched only when its count changes. */
static bool set_counted_flag(if_t ifp, int flag, int *count, bool is_wanted)
{
	if (*count == is_wanted)
		return false;
	*count = is_wanted;
	if_setflagbits(ifp, is_wanted ? flag : 0, flag);
	return true;
}

bool nb_set_receive_flags(if_t ifp, const struct nb_net_filters *filters)
{
	/* FreeBSD has no list of further unicast addresses. Whoever needs one takes all frames. */
	bool takes_all = filters->promiscuous || filters->unicast.len > 0;
	bool has_changed = set_counted_flag(ifp, IFF_PROMISC, &ifp->if_pcount, takes_all);

	return set_counted_flag(ifp, IFF_ALLMULTI, &ifp->if_amcount, filters->all_multicast) || has_changed;
}

void nb_set_vlans(if_t ifp, const struct nb_net_filters *filters)
{
	uint8_t wanted[sizeof(ifp->nb_vlans)] = { 0 };

	for (size_t at = 0; at < filters->vlans.len; at++)
		setbit(wanted, filters->vlans.data[at]);
	/* Unfiltered, any tag may come, and some drivers leave room for one only on a trunk. */
	ifp->if_vlantrunk = filters->vlans.len > 0 || !(ifp->if_capenable & IFCAP_VLAN_HWFILTER) ? ifp->nb_vlans : NULL;
	for (uint16_t id = 0; id <= EVL_VLID_MASK; id++) {
		if (isset(wanted, id) && isclr(ifp->nb_vlans, id))
			EVENTHANDLER_INVOKE(vlan_config, ifp, id);
		else if (isclr(wanted, id) && isset(ifp->nb_vlans, id))
			EVENTHANDLER_INVOKE(vlan_unconfig, ifp, id);
	}
	memcpy(ifp->nb_vlans, wanted, sizeof(wanted));
}
