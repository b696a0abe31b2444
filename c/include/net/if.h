/* An interface's flags, capabilities and requests. */
#pragma once

#include <sys/types.h>
#include <sys/socket.h>

struct ifnet;
typedef struct ifnet *if_t;

#define IFNAMSIZ 16
#define IF_NAMESIZE IFNAMSIZ
#define IFQ_MAXLEN 50

#define IFF_UP 0x00000001
#define IFF_BROADCAST 0x00000002
#define IFF_DEBUG 0x00000004
#define IFF_LOOPBACK 0x00000008
#define IFF_POINTOPOINT 0x00000010
#define IFF_NEEDSEPOCH 0x00000020
#define IFF_DRV_RUNNING 0x00000040
#define IFF_NOARP 0x00000080
#define IFF_PROMISC 0x00000100
#define IFF_ALLMULTI 0x00000200
#define IFF_DRV_OACTIVE 0x00000400
#define IFF_SIMPLEX 0x00000800
#define IFF_LINK0 0x00001000
#define IFF_LINK1 0x00002000
#define IFF_LINK2 0x00004000
#define IFF_MULTICAST 0x00008000
#define IFF_CANTCONFIG 0x00010000
#define IFF_PPROMISC 0x00020000
#define IFF_MONITOR 0x00040000
#define IFF_STATICARP 0x00080000
#define IFF_STICKYARP 0x00100000
#define IFF_DYING 0x00200000
#define IFF_KNOWSEPOCH IFF_NEEDSEPOCH
#define IFF_ALTPHYS IFF_LINK2

#define IFCAP_RXCSUM 0x00000001
#define IFCAP_TXCSUM 0x00000002
#define IFCAP_NETCONS 0x00000004
#define IFCAP_VLAN_MTU 0x00000008
#define IFCAP_VLAN_HWTAGGING 0x00000010
#define IFCAP_JUMBO_MTU 0x00000020
#define IFCAP_POLLING 0x00000040
#define IFCAP_VLAN_HWCSUM 0x00000080
#define IFCAP_TSO4 0x00000100
#define IFCAP_TSO6 0x00000200
#define IFCAP_LRO 0x00000400
#define IFCAP_WOL_UCAST 0x00000800
#define IFCAP_WOL_MCAST 0x00001000
#define IFCAP_WOL_MAGIC 0x00002000
#define IFCAP_TOE4 0x00004000
#define IFCAP_TOE6 0x00008000
#define IFCAP_VLAN_HWFILTER 0x00010000
#define IFCAP_NV 0x00020000
#define IFCAP_VLAN_HWTSO 0x00040000
#define IFCAP_LINKSTATE 0x00080000
#define IFCAP_NETMAP 0x00100000
#define IFCAP_RXCSUM_IPV6 0x00200000
#define IFCAP_TXCSUM_IPV6 0x00400000
#define IFCAP_HWSTATS 0x00800000
#define IFCAP_TXRTLMT 0x01000000
#define IFCAP_HWRXTSTMP 0x02000000
#define IFCAP_MEXTPG 0x04000000
#define IFCAP_TXTLS4 0x08000000
#define IFCAP_TXTLS6 0x10000000
#define IFCAP_VXLAN_HWCSUM 0x20000000
#define IFCAP_VXLAN_HWTSO 0x40000000
#define IFCAP_HWCSUM 0x00000003
#define IFCAP_HWCSUM_IPV6 0x00600000
#define IFCAP_TSO 0x00000300
#define IFCAP_WOL 0x00003800
#define IFCAP_TOE 0x0000c000
#define IFCAP_TXTLS 0x18000000

#define LINK_STATE_UNKNOWN 0
#define LINK_STATE_DOWN 1
#define LINK_STATE_UP 2

#define IF_Kbps(rate) (1000ULL * (rate))
#define IF_Mbps(rate) (1000000ULL * (rate))
#define IF_Gbps(rate) (1000000000ULL * (rate))

struct ifreq {
	char ifr_name[IFNAMSIZ];
	union {
		struct sockaddr ifr_addr;
		struct {
			short ifr_flags, ifr_flagshigh;
		};
		struct {
			int ifr_reqcap, ifr_curcap;
		};
		int ifr_mtu, ifr_media, ifr_phys, ifr_metric;
		caddr_t ifr_data;
		struct ifreq_buffer {
			size_t length;
			void *buffer;
		} ifr_buffer;
	};
};

struct ifmediareq {
	char ifm_name[IFNAMSIZ];
	int ifm_current, ifm_mask, ifm_status, ifm_active, ifm_count;
	int *ifm_ulist;
};

struct ifdrv {
	char ifd_name[IFNAMSIZ];
	unsigned long ifd_cmd;
	size_t ifd_len;
	void *ifd_data;
};

struct ifi2creq {
	uint8_t dev_addr, offset, len, spare0;
	uint32_t spare1;
	uint8_t data[8];
};

#define RSS_FUNC_NONE 0
#define RSS_FUNC_PRIVATE 1
#define RSS_FUNC_TOEPLITZ 2
#define RSS_KEYLEN 128
#define RSS_TYPE_IPV4 0x00000001
#define RSS_TYPE_TCP_IPV4 0x00000002
#define RSS_TYPE_IPV6 0x00000004
#define RSS_TYPE_IPV6_EX 0x00000008
#define RSS_TYPE_TCP_IPV6 0x00000010
#define RSS_TYPE_TCP_IPV6_EX 0x00000020
#define RSS_TYPE_UDP_IPV4 0x00000040
#define RSS_TYPE_UDP_IPV6 0x00000080
#define RSS_TYPE_UDP_IPV6_EX 0x00000100

struct ifrsskey {
	char ifrk_name[IFNAMSIZ];
	uint8_t ifrk_func, ifrk_spare0;
	uint16_t ifrk_keylen;
	uint8_t ifrk_key[RSS_KEYLEN];
};

struct ifrsshash {
	char ifrh_name[IFNAMSIZ];
	uint8_t ifrh_func, ifrh_spare0;
	uint16_t ifrh_spare1;
	uint32_t ifrh_types;
};
