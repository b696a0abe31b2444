/* Ethernet frames and interfaces. */
#pragma once

#include <sys/types.h>
#include <net/if.h>

struct mbuf;

#define ETHER_ADDR_LEN 6
#define ETHER_TYPE_LEN 2
#define ETHER_HDR_LEN 14
#define ETHER_CRC_LEN 4
#define ETHER_VLAN_ENCAP_LEN 4
#define ETHER_MIN_LEN 64
#define ETHER_MAX_LEN 1518
#define ETHER_MAX_LEN_JUMBO 9018
#define ETHER_ALIGN 2
#define ETHER_CRC_POLY_LE 0xedb88320
#define ETHER_CRC_POLY_BE 0x04c11db6
#define ETHERMIN 46
#define ETHERMTU 1500
#define ETHERMTU_JUMBO 9000

#define ETHERTYPE_IP 0x0800
#define ETHERTYPE_ARP 0x0806
#define ETHERTYPE_REVARP 0x8035
#define ETHERTYPE_VLAN 0x8100
#define ETHERTYPE_IPV6 0x86dd
#define ETHERTYPE_FLOWCONTROL 0x8808
#define ETHERTYPE_SLOW 0x8809
#define ETHERTYPE_MPLS 0x8847
#define ETHERTYPE_PPPOEDISC 0x8863
#define ETHERTYPE_PPPOE 0x8864
#define ETHERTYPE_PAE 0x888e
#define ETHERTYPE_QINQ 0x88a8
#define ETHERTYPE_LLDP 0x88cc
#define ETHERTYPE_FCOE 0x8906
#define ETHERTYPE_LOOPBACK 0x9000

/* The frame still ends in its FCS. */
#define M_HASFCS M_PROTO5

struct ether_addr {
	u_char octet[ETHER_ADDR_LEN];
} __packed;

struct ether_header {
	u_char ether_dhost[ETHER_ADDR_LEN], ether_shost[ETHER_ADDR_LEN];
	u_short ether_type;
} __packed;

struct ether_vlan_header {
	uint8_t evl_dhost[ETHER_ADDR_LEN], evl_shost[ETHER_ADDR_LEN];
	uint16_t evl_encap_proto, evl_tag, evl_proto;
} __packed;

#define EVL_VLID_MASK 0x0fff
#define EVL_PRI_MASK 0xe000
#define EVL_VLANOFTAG(tag) (EVL_VLID_MASK & (tag))
#define EVL_PRIOFTAG(tag) ((EVL_PRI_MASK & (tag)) / 0x2000)
#define EVL_CFIOFTAG(tag) ((0x1000 & (tag)) != 0)
#define EVL_MAKETAG(id, priority, cfi) ((priority) % 8 * 0x2000 + (cfi) % 2 * 0x1000 + EVL_VLANOFTAG(id))

static inline bool
nb_ether_is_all(const void *address, u_char byte)
{
	for (int at = 0; at < ETHER_ADDR_LEN; at++)
		if (((const u_char *)address)[at] != byte)
			return false;
	return true;
}

#define ETHER_IS_MULTICAST(address) ((address)[0] & 1)
#define ETHER_IS_BROADCAST(address) nb_ether_is_all(address, 0xff)
#define ETHER_IS_ZERO(address) nb_ether_is_all(address, 0)
#define ETHER_MAX_FRAME(ifp, type, has_fcs) \
	(ETHER_HDR_LEN + if_getmtu(ifp) + 4 * (!!(has_fcs) + ((type) == ETHERTYPE_VLAN)))
#define ETHER_BPF_MTAP if_bpfmtap
#define ether_bpf_mtap_if if_bpfmtap

void ether_ifattach(if_t, const uint8_t *address);
void ether_ifdetach(if_t);
int ether_ioctl(if_t, u_long request, caddr_t data);
void ether_gen_addr(if_t, struct ether_addr *);
char *ether_sprintf(const uint8_t *address);
uint32_t ether_crc32_le(const uint8_t *, size_t);
uint32_t ether_crc32_be(const uint8_t *, size_t);
struct mbuf *ether_vlanencap(struct mbuf *, uint16_t tag);
