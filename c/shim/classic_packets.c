/* Packets between the stack and a driver that owns its rings. They are copied both ways. */
#include "ifnet.h"

#include <net/ethernet.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

void nb_pass_up(void *port, void *lro, struct mbuf *m)
{
	struct nb_classic_fragment room[NB_USUAL_FRAGMENTS];
	struct nb_classic_incoming frame;
	uint32_t flags;

	nb_unlist_fragments(nb_list_fragments(m, room));
	if (!(m->m_flags & M_PKTHDR))
		nb_report("mbuf/bad-packet", "a frame is passed up in an mbuf with no packet header");
	else if (m->m_pkthdr.len != (int)m_length(m, NULL))
		nb_report("mbuf/bad-length", "a frame is passed up with a length of %d, but its mbufs hold %u bytes",
		    m->m_pkthdr.len, m_length(m, NULL));
	else if (m->m_pkthdr.rcvif == NULL)
		nb_report("mbuf/bad-packet", "a frame is passed up with no rcvif");
	if (m->m_flags & M_HASFCS)
		m_adj(m, -ETHER_CRC_LEN);

	flags = m->m_pkthdr.csum_flags;
	frame = (struct nb_classic_incoming){
		.fragments = nb_list_fragments(m, room),
		.checksums = nb_verdicts_of(flags, m->m_pkthdr.csum_data),
		.sum = m->m_pkthdr.csum_data,
		.has_sum = (flags & (CSUM_DATA_VALID | CSUM_PSEUDO_HDR)) == CSUM_DATA_VALID,
		.vlan = m->m_flags & M_VLANTAG ? m->m_pkthdr.ether_vtag : 0,
		.has_vlan = m->m_flags & M_VLANTAG,
		/* A flow's id is its queue's number, or a hash whose low bits choose that. */
		.queue = M_HASHTYPE_GET(m) != M_HASHTYPE_NONE ? m->m_pkthdr.flowid : 0,
	};
	/* FreeBSD drops what is too short for a header, and counts it. */
	if (m_length(m, NULL) >= ETHER_HDR_LEN)
		nb_services->classic->input(port, lro, &frame);
	else if (m->m_pkthdr.rcvif != NULL)
		if_inc_counter(m->m_pkthdr.rcvif, IFCOUNTER_IERRORS, 1);
	nb_unlist_fragments(frame.fragments);
	m_freem(m);
}

static nb_net_tx_work_t work_taken_on(if_t ifp, bool is_ipv6)
{
	nb_net_tx_work_t taken = 0;

	for (nb_net_tx_work_t work = 1; work <= NB_NET_TX_WORK_SEGMENT; work *= 2)
		if (ifp->if_hwassist & nb_csum_flags_for(work, is_ipv6))
			taken |= work;
	/* Many drivers name both kinds of TSO there, whichever is on. */
	if (!(ifp->if_capenable & (is_ipv6 ? IFCAP_TSO6 : IFCAP_TSO4)))
		taken &= ~NB_NET_TX_WORK_SEGMENT;
	return taken;
}

void nb_classic_assist(void *softc, struct nb_classic_assist *assist)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;

	assist->ipv4 = work_taken_on(ifp, false);
	assist->ipv6 = work_taken_on(ifp, true);
	assist->with_vlan = ifp->if_capenable & IFCAP_VLAN_HWTSO ? NB_NET_TX_WORK_SEGMENT : 0;
	if (ifp->if_capenable & IFCAP_VLAN_HWCSUM)
		assist->with_vlan |= NB_NET_TX_WORK_IP_CHECKSUM | NB_NET_TX_WORK_TCP_CHECKSUM | NB_NET_TX_WORK_UDP_CHECKSUM;
}

/* Each part keeps its place in its buffer, so that a chain has the alignments that were asked for. */
static struct mbuf *copy_chain(struct nb_slice_classic_fragment parts)
{
	struct mbuf *chain = NULL, **end = &chain;

	for (size_t at = 0; at < parts.len; at++) {
		struct nb_slice_u8 bytes = parts.data[at].bytes;
		int offset = (uintptr_t)bytes.data % MCLBYTES;
		struct mbuf *m = m_get2(offset + bytes.len, M_NOWAIT, MT_DATA, at == 0 ? M_PKTHDR : 0);

		if (m == NULL) {
			m_freem(chain);
			return NULL;
		}
		m->m_data += offset;
		m->m_len = bytes.len;
		memcpy(m->m_data, bytes.data, bytes.len);
		*end = m;
		end = &m->m_next;
	}
	return chain;
}

static struct mbuf *make_packet(const struct nb_classic_outgoing *packet)
{
	const struct nb_net_tx_offload *offload = &packet->offload;
	struct mbuf *m = copy_chain(packet->fragments);

	if (m == NULL)
		return NULL;
	m_fixhdr(m);
	/* Drivers count on that much, as every sender in FreeBSD provides it. */
	if (m->m_len < ETHER_HDR_LEN && (m = m_pullup(m, ETHER_HDR_LEN)) == NULL)
		return NULL;
	if (ETHER_IS_MULTICAST(m->m_data))
		m->m_flags |= ETHER_IS_BROADCAST(m->m_data) ? M_BCAST : M_MCAST;
	if (offload->work & NB_NET_TX_WORK_INSERT_VLAN) {
		m->m_flags |= M_VLANTAG;
		m->m_pkthdr.ether_vtag = offload->vlan;
	}
	m->m_pkthdr.flowid = packet->flow;
	M_HASHTYPE_SET(m, M_HASHTYPE_OPAQUE);
	m->m_pkthdr.csum_flags = nb_csum_flags_for(offload->work, packet->is_ipv6);
	m->m_pkthdr.csum_data = offload->work & NB_NET_TX_WORK_UDP_CHECKSUM ?
	    offsetof(struct udphdr, uh_sum) : offsetof(struct tcphdr, th_sum);
	m->m_pkthdr.tso_segsz = offload->mss;
	return m;
}

int nb_classic_transmit(void *softc, const struct nb_classic_outgoing *packet)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;
	struct mbuf *m;
	int error;

	if (!(ifp->if_drv_flags & IFF_DRV_RUNNING))
		return ENETDOWN;
	NB_SURELY(m = make_packet(packet));
	if (m == NULL)
		return ENOMEM;
	ifp->nb_queued = NULL;
	error = if_transmit(ifp, m);
	/* Some drivers tell of a full ring although their queue has taken the packet. */
	return ifp->nb_queued == m ? 0 : error;
}
