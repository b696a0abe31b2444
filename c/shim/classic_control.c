/* The stack's requests to a driver that owns its rings, made as ifconfig would make them. */
#include "ifnet.h"

#include <net/ethernet.h>
#include <sys/sockio.h>

/* More than any chip's frames hold. */
#define MOST_MTU 16384

/* The most words of a driver's list that are looked at. */
#define MOST_WORDS 256

/* How often, a tick apart, a driver that starts in a task is looked at. */
#define START_PATIENCE (hz / 2)

static int request(if_t ifp, u_long what, struct ifreq data)
{
	strlcpy(data.ifr_name, ifp->if_xname, IFNAMSIZ);
	return if_ioctl(ifp, what, &data);
}

static int send_flags(if_t ifp)
{
	return request(ifp, SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = ifp->if_flags, .ifr_flagshigh = ifp->if_flags >> 16 });
}

static int set_mtu(if_t ifp, int mtu)
{
	return request(ifp, SIOCSIFMTU, (struct ifreq){ .ifr_mtu = mtu });
}

static int ask_media(if_t ifp, struct ifmediareq *answer)
{
	int error = if_ioctl(ifp, SIOCGIFMEDIA, answer);

	return error == E2BIG ? 0 : error;
}

static int list_media(if_t ifp, int words[MOST_WORDS])
{
	struct ifmediareq answer = { .ifm_count = MOST_WORDS, .ifm_ulist = words };

	return ask_media(ifp, &answer) == 0 ? MIN(answer.ifm_count, MOST_WORDS) : 0;
}

/* Only trying tells. */
static int find_largest_mtu(if_t ifp)
{
	int usual = ifp->if_mtu, taken = usual, refused = MOST_MTU + 1;

	while (refused - taken > 1) {
		int mtu = (taken + refused) / 2;

		if (set_mtu(ifp, mtu) == 0 && (int)ifp->if_mtu == mtu)
			taken = mtu;
		else
			refused = mtu;
	}
	if (taken != usual)
		set_mtu(ifp, usual);
	return taken;
}

void nb_classic_describe(if_t ifp, struct nb_classic_description *description)
{
	int words[MOST_WORDS], count = list_media(ifp, words);

	memcpy(description->mac, IF_LLADDR(ifp), ETHER_ADDR_LEN);
	description->capabilities = nb_offloads_of(ifp->if_capabilities) | NB_NET_CAPABILITIES_FILTERS;
	description->max_mtu = find_largest_mtu(ifp);
	description->tso_max_size = ifp->if_capabilities & IFCAP_TSO ? ifp->if_hw_tsomax : 0;
	if (nb_word_for(words, count, 0) != -1)
		for (int at = 0; at < count; at++)
			description->media |= nb_medium_of(words[at]);
}

/* if_init returns nothing, so only the flag tells whether it worked. */
int nb_wait_until_running(if_t ifp)
{
	for (int waited = 0; !(ifp->if_drv_flags & IFF_DRV_RUNNING); waited++) {
		if (waited == START_PATIENCE)
			return EIO;
		pause("ifup", 1);
	}
	/* Otherwise the stack would do all the work, and every check of it would pass. */
	if (ifp->if_capenable & IFCAP_TXCSUM && ifp->if_mtu <= ETHERMTU && !(ifp->if_hwassist & (CSUM_IP | CSUM_DELAY_DATA)))
		nb_report("ifnet/no-hwassist", "%s has IFCAP_TXCSUM on, but its if_hwassist asks for no checksum", ifp->if_xname);
	return 0;
}

static void bring_down(if_t ifp)
{
	ifp->if_flags &= ~IFF_UP;
	ifp->if_qflush(ifp);
	send_flags(ifp);
}

static int bring_up(if_t ifp)
{
	int error;

	ifp->if_flags |= IFF_UP;
	error = send_flags(ifp);
	if (error == 0)
		error = nb_wait_until_running(ifp);
	if (error != 0)
		bring_down(ifp);
	return error;
}

int nb_classic_set_up(void *softc, bool up)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;

	nb_current_port = ifp->nb_port;
	if (up)
		return bring_up(ifp);
	bring_down(ifp);
	return 0;
}

static int set_offloads(if_t ifp, nb_net_capabilities_t wanted)
{
	int bits = nb_capenable_for(ifp, wanted);

	if (bits == ifp->if_capenable)
		return 0;
	return request(ifp, SIOCSIFCAP, (struct ifreq){ .ifr_reqcap = bits, .ifr_curcap = ifp->if_capenable });
}

static int set_medium(struct nb_classic *it, nb_net_media_t medium)
{
	int words[MOST_WORDS], count = list_media(it->ifp, words);
	int error = request(it->ifp, SIOCSIFMEDIA, (struct ifreq){ .ifr_media = nb_word_for(words, count, medium) });

	if (error == 0)
		it->media = medium;
	return error;
}

int nb_classic_configure(void *softc, const struct nb_net_settings *settings)
{
	struct nb_classic *it = softc;
	if_t ifp = it->ifp;
	bool is_up = ifp->if_flags & IFF_UP;
	int error = 0;

	nb_current_port = ifp->nb_port;
	if (settings->mtu != ifp->if_mtu)
		error = set_mtu(ifp, settings->mtu);
	if (error == 0)
		error = set_offloads(ifp, settings->capabilities);
	if (error == 0 && settings->media != it->media)
		error = set_medium(it, settings->media);
	if (error == 0 && memcmp(settings->mac, IF_LLADDR(ifp), ETHER_ADDR_LEN) != 0) {
		nb_set_address(ifp, settings->mac);
		/* A driver hears of a new address only through a restart. */
		if (is_up) {
			bring_down(ifp);
			error = bring_up(ifp);
		}
	}
	return error == 0 && is_up ? nb_wait_until_running(ifp) : error;
}

int nb_classic_set_filters(void *softc, const struct nb_net_filters *filters)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;
	struct nb_net_filters both = *filters;
	u_long change;
	int error = 0;

	nb_current_port = ifp->nb_port;
	/* A flag goes on before the list that it replaces is cut, and off after its list is in. */
	both.promiscuous |= ifp->if_pcount;
	both.all_multicast |= ifp->if_amcount;
	if (nb_set_receive_flags(ifp, &both))
		error = send_flags(ifp);
	/* FreeBSD passes no data with these, and heeds no error. */
	if ((change = nb_set_groups(ifp, filters)) != 0)
		if_ioctl(ifp, change, NULL);
	nb_set_vlans(ifp, filters);
	if (nb_set_receive_flags(ifp, filters) && error == 0)
		error = send_flags(ifp);
	return error;
}

bool nb_classic_link(void *softc, struct nb_net_link *link)
{
	if_t ifp = ((struct nb_classic *)softc)->ifp;
	struct ifmediareq answer = { 0 };
	int state;

	/* With no answer, the link counts as up. */
	ask_media(ifp, &answer);
	state = ifp->if_link_state;
	*link = state == LINK_STATE_DOWN ? (struct nb_net_link){ 0 } : nb_link_of(&answer);
	return state == (link->megabits != 0 ? LINK_STATE_UP : LINK_STATE_DOWN);
}
