/* FreeBSD's capability and checksum bits, against the ABI's. */
#include "ifnet.h"

#define CAN(name) NB_NET_CAPABILITIES_##name

static const struct {
	int ifcap;
	nb_net_capabilities_t stands_for;
	/* Drivers switch TSO off together with the checksums that it needs. */
	nb_net_capabilities_t is_needed_by;
} offloads[] = {
	{ IFCAP_RXCSUM, CAN(RX_CHECKSUM), 0 },
	{ IFCAP_RXCSUM_IPV6, CAN(RX_CHECKSUM_IPV6), 0 },
	{ IFCAP_TXCSUM, CAN(TX_CHECKSUM), CAN(TSO4) },
	{ IFCAP_TXCSUM_IPV6, CAN(TX_CHECKSUM_IPV6), CAN(TSO6) },
	{ IFCAP_TSO4, CAN(TSO4), 0 },
	{ IFCAP_TSO6, CAN(TSO6), 0 },
	{ IFCAP_LRO, CAN(LRO), 0 },
	{ IFCAP_VLAN_HWTAGGING, CAN(VLAN_STRIP) | CAN(VLAN_INSERT), 0 },
	{ IFCAP_VLAN_HWFILTER, CAN(VLAN_FILTER), 0 },
	{ IFCAP_VLAN_HWCSUM, 0, CAN(VLAN_STRIP) | CAN(VLAN_INSERT) },
	{ IFCAP_VLAN_HWTSO, 0, CAN(VLAN_INSERT) },
};

nb_net_capabilities_t nb_offloads_of(int ifcap)
{
	nb_net_capabilities_t all = 0;

	for (u_int at = 0; at < nitems(offloads); at++)
		if (ifcap & offloads[at].ifcap)
			all |= offloads[at].stands_for;
	return all;
}

int nb_capenable_for(if_t ifp, nb_net_capabilities_t wanted)
{
	int enabled = ifp->if_capenable;

	for (u_int at = 0; at < nitems(offloads); at++) {
		enabled &= ~offloads[at].ifcap;
		if (wanted & (offloads[at].stands_for | offloads[at].is_needed_by))
			enabled |= offloads[at].ifcap;
	}
	return enabled & ifp->if_capabilities;
}

uint32_t nb_csum_flags_for(nb_net_tx_work_t work, bool is_ipv6)
{
	uint32_t flags = work & NB_NET_TX_WORK_IP_CHECKSUM && !is_ipv6 ? CSUM_IP : 0;

	if (work & NB_NET_TX_WORK_TCP_CHECKSUM)
		flags |= is_ipv6 ? CSUM_IP6_TCP : CSUM_IP_TCP;
	if (work & NB_NET_TX_WORK_UDP_CHECKSUM)
		flags |= is_ipv6 ? CSUM_IP6_UDP : CSUM_IP_UDP;
	if (work & NB_NET_TX_WORK_SEGMENT)
		flags |= is_ipv6 ? CSUM_IP6_TSO : CSUM_IP_TSO;
	return flags;
}

nb_net_checksums_t nb_verdicts_of(uint32_t flags, uint32_t data)
{
	nb_net_checksums_t verdicts = 0;

	if (flags & CSUM_L3_CALC)
		verdicts |= flags & CSUM_L3_VALID ? NB_NET_CHECKSUMS_IP_GOOD : NB_NET_CHECKSUMS_IP_BAD;
	if (flags & CSUM_L4_CALC) {
		bool is_good = flags & CSUM_L4_VALID && (uint16_t)data == 0xffff;

		verdicts |= is_good ? NB_NET_CHECKSUMS_L4_GOOD : NB_NET_CHECKSUMS_L4_BAD;
	}
	return verdicts;
}
