/* ifmedia(9), and its words against the ABI's media and links. */
#include "ifnet.h"

#include <sys/sockio.h>

/* So a list that is never freed is one leak, and not one for each medium. */
#define ENTRIES_AT_ONCE 32

static MALLOC_DEFINE(M_IFMEDIA, "ifmedia", "lists of media");

void ifmedia_init(struct ifmedia *media, int ignored_bits, ifm_change_cb_t change, ifm_stat_cb_t status)
{
	*media = (struct ifmedia){ .ifm_mask = ignored_bits, .ifm_change = change, .ifm_status = status };
}

void ifmedia_add(struct ifmedia *media, int word, int data, void *aux)
{
	struct ifmedia_entry *entry;

	if (media->nb_count++ % ENTRIES_AT_ONCE == 0)
		NB_SURELY(entry = malloc(ENTRIES_AT_ONCE * sizeof(*entry), M_IFMEDIA, M_NOWAIT));
	else
		entry = LIST_FIRST(&media->ifm_list) + 1;
	*entry = (struct ifmedia_entry){ .ifm_media = word, .ifm_data = data, .ifm_aux = aux };
	LIST_INSERT_HEAD(&media->ifm_list, entry, ifm_list);
}

void ifmedia_list_add(struct ifmedia *media, struct ifmedia_entry *list, int count)
{
	for (; count > 0; count--, list++)
		ifmedia_add(media, list->ifm_media, list->ifm_data, list->ifm_aux);
}

void ifmedia_removeall(struct ifmedia *media)
{
	for (struct ifmedia_entry *entry; (entry = LIST_FIRST(&media->ifm_list)) != NULL;) {
		LIST_REMOVE(entry, ifm_list);
		if (--media->nb_count % ENTRIES_AT_ONCE == 0)
			free(entry, M_IFMEDIA);
	}
	media->ifm_cur = NULL;
}

static struct ifmedia_entry *find(struct ifmedia *media, int word)
{
	struct ifmedia_entry *entry, *found = NULL;

	LIST_FOREACH(entry, &media->ifm_list, ifm_list)
		if (((entry->ifm_media ^ word) & ~media->ifm_mask) == 0)
			found = entry;
	return found;
}

void ifmedia_set(struct ifmedia *media, int word)
{
	media->ifm_cur = find(media, word);
	if (media->ifm_cur == NULL)
		panic("ifmedia_set: the medium %#x was never added", word);
}

static int change(if_t ifp, struct ifmedia *media, int word)
{
	struct ifmedia_entry *entry = find(media, word), *old_entry = media->ifm_cur;
	int error, old_word = media->ifm_media;

	if (entry == NULL)
		return ENXIO;
	/* Choosing automatic choice again starts a new negotiation. */
	if (entry == old_entry && word == old_word && IFM_SUBTYPE(word) != IFM_AUTO)
		return 0;
	media->ifm_cur = entry;
	media->ifm_media = word;
	error = media->ifm_change(ifp);
	if (error != 0) {
		media->ifm_cur = old_entry;
		media->ifm_media = old_word;
	}
	return error;
}

static int tell(if_t ifp, struct ifmedia *media, struct ifmediareq *request)
{
	struct ifmedia_entry *entry;
	int room = request->ifm_count;

	request->ifm_current = media->ifm_cur != NULL ? media->ifm_cur->ifm_media : IFM_NONE;
	request->ifm_active = request->ifm_current;
	request->ifm_mask = media->ifm_mask;
	request->ifm_status = request->ifm_count = 0;
	media->ifm_status(ifp, request);
	LIST_FOREACH(entry, &media->ifm_list, ifm_list)
		if (request->ifm_count++ < room)
			request->ifm_ulist[request->ifm_count - 1] = entry->ifm_media;
	return room > 0 && request->ifm_count > room ? E2BIG : 0;
}

int ifmedia_ioctl(if_t ifp, struct ifreq *data, struct ifmedia *media, u_long request)
{
	if (ifp == NULL || data == NULL || media == NULL)
		return EINVAL;
	if (request == SIOCSIFMEDIA)
		return change(ifp, media, data->ifr_media);
	if (request == SIOCGIFMEDIA || request == SIOCGIFXMEDIA)
		return tell(ifp, media, (struct ifmediareq *)data);
	return EINVAL;
}

static uint32_t megabits(int word)
{
	switch (IFM_SUBTYPE(word)) {
	case IFM_HPNA_1:
		return 1;
	case IFM_10_T: case IFM_10_2: case IFM_10_5: case IFM_10_STP: case IFM_10_FL:
		return 10;
	case IFM_100_TX: case IFM_100_FX: case IFM_100_T4: case IFM_100_VG: case IFM_100_T2: case IFM_100_T:
	case IFM_100_SGMII: case IFM_100_BX:
		return 100;
	case IFM_1000_SX: case IFM_1000_LX: case IFM_1000_CX: case IFM_1000_T: case IFM_1000_KX:
	case IFM_1000_SGMII: case IFM_1000_CX_SGMII: case IFM_1000_BX:
		return 1000;
	case IFM_2500_SX: case IFM_2500_KX: case IFM_2500_T: case IFM_2500_X:
		return 2500;
	case IFM_5000_T: case IFM_5000_KR: case IFM_5000_KR_S: case IFM_5000_KR1:
		return 5000;
	case IFM_10G_LR: case IFM_10G_SR: case IFM_10G_CX4: case IFM_10G_TWINAX: case IFM_10G_TWINAX_LONG:
	case IFM_10G_LRM: case IFM_10G_T: case IFM_10G_KX4: case IFM_10G_KR: case IFM_10G_CR1:
	case IFM_10G_SFI: case IFM_10G_ER: case IFM_10G_AOC:
		return 10000;
	case IFM_20G_KR2:
		return 20000;
	case IFM_25G_PCIE: case IFM_25G_CR: case IFM_25G_KR: case IFM_25G_SR: case IFM_25G_LR:
	case IFM_25G_ACC: case IFM_25G_AOC: case IFM_25G_T: case IFM_25G_CR_S: case IFM_25G_CR1:
	case IFM_25G_KR_S: case IFM_25G_AUI: case IFM_25G_KR1:
		return 25000;
	case IFM_40G_CR4: case IFM_40G_SR4: case IFM_40G_LR4: case IFM_40G_XLPPI: case IFM_40G_KR4:
	case IFM_40G_XLAUI: case IFM_40G_XLAUI_AC: case IFM_40G_ER4: case IFM_40G_LM4:
		return 40000;
	case IFM_50G_PCIE: case IFM_50G_CR2: case IFM_50G_KR2: case IFM_50G_SR2: case IFM_50G_LR2:
	case IFM_50G_LAUI2_AC: case IFM_50G_LAUI2: case IFM_50G_AUI2_AC: case IFM_50G_AUI2: case IFM_50G_CP:
	case IFM_50G_SR: case IFM_50G_LR: case IFM_50G_FR: case IFM_50G_KR_PAM4: case IFM_50G_AUI1_AC:
	case IFM_50G_AUI1: case IFM_50G_KR4:
		return 50000;
	case IFM_56G_R4:
		return 56000;
	case IFM_100G_CR4: case IFM_100G_SR4: case IFM_100G_KR4: case IFM_100G_LR4: case IFM_100G_CAUI4_AC:
	case IFM_100G_CAUI4: case IFM_100G_AUI4_AC: case IFM_100G_AUI4: case IFM_100G_CR_PAM4:
	case IFM_100G_KR_PAM4: case IFM_100G_CP2: case IFM_100G_SR2: case IFM_100G_DR:
	case IFM_100G_KR2_PAM4: case IFM_100G_CAUI2_AC: case IFM_100G_CAUI2: case IFM_100G_AUI2_AC:
	case IFM_100G_AUI2:
		return 100000;
	case IFM_200G_CR4_PAM4: case IFM_200G_SR4: case IFM_200G_FR4: case IFM_200G_LR4: case IFM_200G_DR4:
	case IFM_200G_KR4_PAM4: case IFM_200G_AUI4_AC: case IFM_200G_AUI4: case IFM_200G_AUI8_AC:
	case IFM_200G_AUI8:
		return 200000;
	case IFM_400G_FR8: case IFM_400G_LR8: case IFM_400G_DR4: case IFM_400G_AUI8_AC: case IFM_400G_AUI8:
		return 400000;
	default:
		return 0;
	}
}

uint64_t ifmedia_baudrate(int word)
{
	return IF_Mbps(megabits(word));
}

nb_net_media_t nb_medium_of(int word)
{
	bool is_full = word & IFM_FDX;

	if (word & (IFM_ETH_FMASK | IFM_ETH_MASTER | IFM_LOOP | IFM_IMASK))
		return 0;
	switch (megabits(word)) {
	case 10:
		return IFM_SUBTYPE(word) != IFM_10_T ? 0 : is_full ? NB_NET_MEDIA_M10_FULL : NB_NET_MEDIA_M10_HALF;
	case 100:
		return IFM_SUBTYPE(word) == IFM_100_T4 ? 0 : is_full ? NB_NET_MEDIA_M100_FULL : NB_NET_MEDIA_M100_HALF;
	case 1000:
		return is_full ? NB_NET_MEDIA_G1_FULL : 0;
	case 10000:
		return NB_NET_MEDIA_G10_FULL;
	default:
		return 0;
	}
}

int nb_word_for(const int *words, int count, nb_net_media_t medium)
{
	for (int at = 0; at < count; at++)
		if (medium != 0 ? nb_medium_of(words[at]) == medium : words[at] == (IFM_ETHER | IFM_AUTO))
			return words[at];
	return -1;
}

struct nb_net_link nb_link_of(const struct ifmediareq *answer)
{
	struct nb_net_link link = { 0 };
	int word = answer->ifm_active;

	if (answer->ifm_status & IFM_AVALID && !(answer->ifm_status & IFM_ACTIVE))
		return link;
	/* A driver need not know its speed. FreeBSD then assumes the lowest. */
	link.megabits = megabits(word) != 0 ? megabits(word) : 10;
	link.full_duplex = word & IFM_FDX;
	link.flow_control = (word & IFM_ETH_RXPAUSE ? NB_NET_FLOW_CONTROL_RX : 0) |
	    (word & IFM_ETH_TXPAUSE ? NB_NET_FLOW_CONTROL_TX : 0);
	return link;
}
