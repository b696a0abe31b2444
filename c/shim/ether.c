/* What FreeBSD does for every Ethernet driver. */
#include "ifnet.h"

#include <net/ethernet.h>
#include <netinet/if_ether.h>
#include <sys/sockio.h>

int ether_ioctl(if_t ifp, u_long request, caddr_t data)
{
	struct ifreq *change = (struct ifreq *)data;

	if (request != SIOCSIFMTU || change->ifr_mtu > ETHERMTU)
		return EINVAL;
	ifp->if_mtu = change->ifr_mtu;
	return 0;
}

void arp_ifinit(if_t ifp __unused, struct ifaddr *address __unused)
{
	nb_unsupported("ARP");
}

/* It is locally administered, and the same in every run. */
void ether_gen_addr(if_t ifp, struct ether_addr *address)
{
	uint32_t hash = ether_crc32_le((const uint8_t *)ifp->if_xname, strlen(ifp->if_xname));

	*address = (struct ether_addr){ { 0x02, 0, hash >> 24, hash >> 16, hash >> 8, hash } };
}

char *ether_sprintf(const uint8_t *it)
{
	static char text[3 * ETHER_ADDR_LEN];

	snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", it[0], it[1], it[2], it[3], it[4], it[5]);
	return text;
}

uint32_t ether_crc32_le(const uint8_t *bytes, size_t len)
{
	uint32_t crc = ~0U;

	for (size_t bit = 0; bit < 8 * len; bit++)
		crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1 ? ETHER_CRC_POLY_LE : 0);
	return crc;
}

/* The same register, seen from its other end. */
uint32_t ether_crc32_be(const uint8_t *bytes, size_t len)
{
	uint32_t crc = ether_crc32_le(bytes, len), mirrored = 0;

	for (int bit = 0; bit < 32; bit++)
		mirrored = mirrored << 1 | (crc >> bit & 1);
	return mirrored;
}

struct mbuf *ether_vlanencap(struct mbuf *m, uint16_t tag)
{
	struct ether_vlan_header *header;

	M_PREPEND(m, ETHER_VLAN_ENCAP_LEN, M_NOWAIT);
	if (m != NULL && m->m_len < (int)sizeof(*header))
		m = m_pullup(m, sizeof(*header));
	if (m == NULL)
		return NULL;
	header = mtod(m, struct ether_vlan_header *);
	memmove(header, m->m_data + ETHER_VLAN_ENCAP_LEN, 2 * ETHER_ADDR_LEN);
	header->evl_encap_proto = htons(ETHERTYPE_VLAN);
	header->evl_tag = htons(tag);
	return m;
}
