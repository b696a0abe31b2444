/* Between FreeBSD's interfaces and packets, and the ABI's. Both kinds of driver use these. */
#pragma once

#include <nicbench/shim.h>
#include <net/if_media.h>
#include <net/if_var.h>

/* The port that is being attached or set, for the calls that name no device. */
extern void *nb_current_port;

/* How often m_collapse and m_defrag have been called. */
extern uint64_t nb_collapsed, nb_defragmented;

/* The offloads that a set of IFCAP bits stands for. */
nb_net_capabilities_t nb_offloads_of(int ifcap);
/* The IFCAP bits to enable for these offloads. The bits of other features stay as they are. */
int nb_capenable_for(if_t, nb_net_capabilities_t);

/* The CSUM bits that ask for some work. */
uint32_t nb_csum_flags_for(nb_net_tx_work_t, bool is_ipv6);
/* The verdicts in a received packet's csum_flags and csum_data. */
nb_net_checksums_t nb_verdicts_of(uint32_t flags, uint32_t data);

/* The medium that a word chooses, if the ABI has it and the word has no other option. Or 0. */
nb_net_media_t nb_medium_of(int word);
/* The first of some words that chooses a medium, or automatic choice for 0. Or -1. */
int nb_word_for(const int *words, int count, nb_net_media_t);
/* What a driver's answer to SIOCGIFMEDIA says of its link. */
struct nb_net_link nb_link_of(const struct ifmediareq *);

void nb_set_address(if_t, const uint8_t address[6]);
/* Replaces the multicast list, and returns SIOCADDMULTI, SIOCDELMULTI, or 0 if it is the same. */
u_long nb_set_groups(if_t, const struct nb_net_filters *);
/* Sets IFF_PROMISC and IFF_ALLMULTI, and returns whether that changed either. */
bool nb_set_receive_flags(if_t, const struct nb_net_filters *);
/* Raises vlan_config and vlan_unconfig for the ids that come and go. */
void nb_set_vlans(if_t, const struct nb_net_filters *);

/* Lists the buffers of a chain that hold any bytes, in `room` or else in memory from nb_alloc. */
#define NB_USUAL_FRAGMENTS 64
struct nb_slice_classic_fragment nb_list_fragments(const struct mbuf *,
    struct nb_classic_fragment room[NB_USUAL_FRAGMENTS]);
void nb_unlist_fragments(struct nb_slice_classic_fragment);

/* Passes a packet up and frees it, through an LRO block unless that is NULL. */
void nb_pass_up(void *port, void *lro, struct mbuf *);

int nb_classic_transmit(void *softc, const struct nb_classic_outgoing *);
void nb_classic_assist(void *softc, struct nb_classic_assist *);
int nb_classic_set_up(void *softc, bool up);
int nb_classic_configure(void *softc, const struct nb_net_settings *);
int nb_classic_set_filters(void *softc, const struct nb_net_filters *);
bool nb_classic_link(void *softc, struct nb_net_link *);
void nb_classic_describe(if_t, struct nb_classic_description *);
int nb_wait_until_running(if_t);

/* The softc of the ABI's methods for a driver that owns its rings. */
struct nb_classic {
	struct _device *dev;
	if_t ifp;
	nb_net_media_t media;
};

/* The interrupt handler, or else the filter, that was set up last. */
extern uintptr_t nb_last_handler;
