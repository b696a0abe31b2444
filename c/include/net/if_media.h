/* ifmedia(9), for Ethernet. */
#pragma once

#include <sys/queue.h>
#include <net/if.h>

/* The fields of a media word. A subtype has five bits in TMASK and four in ETH_XTYPE. */
#define IFM_TMASK 0x0000001f
#define IFM_NMASK 0x000000e0
#define IFM_ETH_XTYPE 0x00007800
#define IFM_OMASK 0x0000ff00
#define IFM_MMASK 0x00070000
#define IFM_GMASK 0x0ff00000
#define IFM_IMASK 0xf0000000
#define IFM_ISHIFT 28
#define IFM_INST_MAX 15

#define IFM_ETHER 0x20
#define IFM_AUTO 0
#define IFM_MANUAL 1
#define IFM_NONE 2
#define IFM_10_T 0x0003
#define IFM_10_2 0x0004
#define IFM_10_5 0x0005
#define IFM_100_TX 0x0006
#define IFM_100_FX 0x0007
#define IFM_100_T4 0x0008
#define IFM_100_VG 0x0009
#define IFM_100_T2 0x000a
#define IFM_1000_SX 0x000b
#define IFM_10_STP 0x000c
#define IFM_10_FL 0x000d
#define IFM_1000_LX 0x000e
#define IFM_1000_CX 0x000f
#define IFM_1000_T 0x0010
#define IFM_HPNA_1 0x0011
#define IFM_10G_LR 0x0012
#define IFM_10G_SR 0x0013
#define IFM_10G_CX4 0x0014
#define IFM_2500_SX 0x0015
#define IFM_10G_TWINAX 0x0016
#define IFM_10G_TWINAX_LONG 0x0017
#define IFM_10G_LRM 0x0018
#define IFM_UNKNOWN 0x0019
#define IFM_10G_T 0x001a
#define IFM_40G_CR4 0x001b
#define IFM_40G_SR4 0x001c
#define IFM_40G_LR4 0x001d
#define IFM_1000_KX 0x001e
#define IFM_OTHER 0x001f
#define IFM_10G_KX4 0x0800
#define IFM_10G_KR 0x0801
#define IFM_10G_CR1 0x0802
#define IFM_20G_KR2 0x0803
#define IFM_2500_KX 0x0804
#define IFM_2500_T 0x0805
#define IFM_5000_T 0x0806
#define IFM_50G_PCIE 0x0807
#define IFM_25G_PCIE 0x0808
#define IFM_1000_SGMII 0x0809
#define IFM_10G_SFI 0x080a
#define IFM_40G_XLPPI 0x080b
#define IFM_1000_CX_SGMII 0x080c
#define IFM_40G_KR4 0x080d
#define IFM_10G_ER 0x080e
#define IFM_100G_CR4 0x080f
#define IFM_100G_SR4 0x0810
#define IFM_100G_KR4 0x0811
#define IFM_100G_LR4 0x0812
#define IFM_56G_R4 0x0813
#define IFM_100_T 0x0814
#define IFM_25G_CR 0x0815
#define IFM_25G_KR 0x0816
#define IFM_25G_SR 0x0817
#define IFM_50G_CR2 0x0818
#define IFM_50G_KR2 0x0819
#define IFM_25G_LR 0x081a
#define IFM_10G_AOC 0x081b
#define IFM_25G_ACC 0x081c
#define IFM_25G_AOC 0x081d
#define IFM_100_SGMII 0x081e
#define IFM_2500_X 0x081f
#define IFM_5000_KR 0x1000
#define IFM_25G_T 0x1001
#define IFM_25G_CR_S 0x1002
#define IFM_25G_CR1 0x1003
#define IFM_25G_KR_S 0x1004
#define IFM_5000_KR_S 0x1005
#define IFM_5000_KR1 0x1006
#define IFM_25G_AUI 0x1007
#define IFM_40G_XLAUI 0x1008
#define IFM_40G_XLAUI_AC 0x1009
#define IFM_40G_ER4 0x100a
#define IFM_50G_SR2 0x100b
#define IFM_50G_LR2 0x100c
#define IFM_50G_LAUI2_AC 0x100d
#define IFM_50G_LAUI2 0x100e
#define IFM_50G_AUI2_AC 0x100f
#define IFM_50G_AUI2 0x1010
#define IFM_50G_CP 0x1011
#define IFM_50G_SR 0x1012
#define IFM_50G_LR 0x1013
#define IFM_50G_FR 0x1014
#define IFM_50G_KR_PAM4 0x1015
#define IFM_25G_KR1 0x1016
#define IFM_50G_AUI1_AC 0x1017
#define IFM_50G_AUI1 0x1018
#define IFM_100G_CAUI4_AC 0x1019
#define IFM_100G_CAUI4 0x101a
#define IFM_100G_AUI4_AC 0x101b
#define IFM_100G_AUI4 0x101c
#define IFM_100G_CR_PAM4 0x101d
#define IFM_100G_KR_PAM4 0x101e
#define IFM_100G_CP2 0x101f
#define IFM_100G_SR2 0x1800
#define IFM_100G_DR 0x1801
#define IFM_100G_KR2_PAM4 0x1802
#define IFM_100G_CAUI2_AC 0x1803
#define IFM_100G_CAUI2 0x1804
#define IFM_100G_AUI2_AC 0x1805
#define IFM_100G_AUI2 0x1806
#define IFM_200G_CR4_PAM4 0x1807
#define IFM_200G_SR4 0x1808
#define IFM_200G_FR4 0x1809
#define IFM_200G_LR4 0x180a
#define IFM_200G_DR4 0x180b
#define IFM_200G_KR4_PAM4 0x180c
#define IFM_200G_AUI4_AC 0x180d
#define IFM_200G_AUI4 0x180e
#define IFM_200G_AUI8_AC 0x180f
#define IFM_200G_AUI8 0x1810
#define IFM_400G_FR8 0x1811
#define IFM_400G_LR8 0x1812
#define IFM_400G_DR4 0x1813
#define IFM_400G_AUI8_AC 0x1814
#define IFM_400G_AUI8 0x1815
#define IFM_50G_KR4 0x1816
#define IFM_40G_LM4 0x1817
#define IFM_100_BX 0x1818
#define IFM_1000_BX 0x1819

#define IFM_ETH_MASTER 0x00000100
#define IFM_ETH_RXPAUSE 0x00000200
#define IFM_ETH_TXPAUSE 0x00000400
#define IFM_FDX 0x00100000
#define IFM_HDX 0x00200000
#define IFM_FLOW 0x00400000
#define IFM_FLAG0 0x01000000
#define IFM_FLAG1 0x02000000
#define IFM_FLAG2 0x04000000
#define IFM_LOOP 0x08000000
#define IFM_ETH_FMASK 0x00400600

/* Status. */
#define IFM_AVALID 1
#define IFM_ACTIVE 2

#define IFM_TYPE(word) (IFM_NMASK & (word))
#define IFM_SUBTYPE(word) ((IFM_TMASK | IFM_ETH_XTYPE) & (word))
#define IFM_TYPE_OPTIONS(word) (IFM_OMASK & (word))
#define IFM_OPTIONS(word) ((IFM_GMASK | IFM_OMASK) & (word))
#define IFM_MODE(word) (IFM_MMASK & (word))
#define IFM_INST(word) ((u_int)(word) >> IFM_ISHIFT)
#define IFM_MAKEWORD(type, subtype, options, instance) \
	((int)((u_int)(instance) << IFM_ISHIFT | (options) | (subtype) | (type)))

typedef int (*ifm_change_cb_t)(if_t);
typedef void (*ifm_stat_cb_t)(if_t, struct ifmediareq *);

struct ifmedia_entry {
	LIST_ENTRY(ifmedia_entry) ifm_list;
	int ifm_media, ifm_data;
	void *ifm_aux;
};

struct ifmedia {
	/* The bits that do not count when a word is looked up. */
	int ifm_mask;
	int ifm_media;
	struct ifmedia_entry *ifm_cur;
	LIST_HEAD(, ifmedia_entry) ifm_list;
	ifm_change_cb_t ifm_change;
	ifm_stat_cb_t ifm_status;
	int nb_count;
};

void ifmedia_init(struct ifmedia *, int ignored_bits, ifm_change_cb_t, ifm_stat_cb_t);
void ifmedia_add(struct ifmedia *, int word, int data, void *aux);
void ifmedia_list_add(struct ifmedia *, struct ifmedia_entry *, int count);
void ifmedia_removeall(struct ifmedia *);
void ifmedia_set(struct ifmedia *, int word);
int ifmedia_ioctl(if_t, struct ifreq *, struct ifmedia *, u_long request);
uint64_t ifmedia_baudrate(int word);
