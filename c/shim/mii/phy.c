/* What the drivers of PHYs share. */
#include <nicbench/shim.h>

#include <dev/mii/mii.h>
#include <dev/mii/miivar.h>

#include "media.h"
#include "miibus_if.h"

/* How many milliseconds a reset is given. */
#define RESET_PATIENCE 100

const struct mii_phydesc *mii_phy_match_gen(const struct mii_attach_args *found, const struct mii_phydesc *known,
    size_t stride)
{
	for (; known->mpd_name != NULL; known = (const void *)((const char *)known + stride))
		if (known->mpd_oui == mii_oui(found->mii_id1, found->mii_id2) && known->mpd_model == MII_MODEL(found->mii_id2))
			return known;
	return NULL;
}

const struct mii_phydesc *mii_phy_match(const struct mii_attach_args *found, const struct mii_phydesc *known)
{
	return mii_phy_match_gen(found, known, sizeof(*known));
}

int mii_phy_dev_probe(device_t dev, const struct mii_phydesc *known, int priority)
{
	if ((known = mii_phy_match(device_get_ivars(dev), known)) == NULL)
		return ENXIO;
	device_set_desc(dev, known->mpd_name);
	return priority;
}

void mii_phy_dev_attach(device_t dev, u_int flags, const struct mii_phy_funcs *functions, int add_media)
{
	const struct mii_attach_args *found = device_get_ivars(dev);
	struct mii_softc *phy = device_get_softc(dev);

	phy->mii_dev = device_get_parent(dev);
	phy->mii_pdata = found->mii_data;
	phy->mii_funcs = functions;
	phy->mii_mpd_oui = mii_oui(found->mii_id1, found->mii_id2);
	phy->mii_mpd_model = MII_MODEL(found->mii_id2);
	phy->mii_mpd_rev = MII_REV(found->mii_id2);
	phy->mii_phy = found->mii_phyno;
	phy->mii_offset = found->mii_offset;
	phy->mii_inst = phy->mii_pdata->mii_instance++;
	phy->mii_flags = found->nb_flags | flags;
	phy->mii_capmask = found->mii_capmask;
	LIST_INSERT_HEAD(&phy->mii_pdata->mii_phys, phy, mii_list);
	if (!add_media)
		return;
	PHY_RESET(phy);
	phy->mii_capabilities = PHY_READ(phy, MII_BMSR) & phy->mii_capmask;
	if (phy->mii_capabilities & BMSR_EXTSTAT)
		phy->mii_extcapabilities = PHY_READ(phy, MII_EXTSR);
	mii_phy_add_media(phy);
	MIIBUS_MEDIAINIT(phy->mii_dev);
}

int mii_phy_detach(device_t dev)
{
	struct mii_softc *phy = device_get_softc(dev);

	LIST_REMOVE(phy, mii_list);
	return 0;
}

static void add_medium(struct mii_softc *phy, int word)
{
	ifmedia_add(&phy->mii_pdata->mii_media, IFM_MAKEWORD(IFM_ETHER, 0, word, phy->mii_inst), 0, NULL);
}

void mii_phy_add_media(struct mii_softc *phy)
{
	bool may_pause = phy->mii_flags & MIIF_DOPAUSE;

	phy->mii_anegticks = phy->mii_extcapabilities & EXTSR_MEDIAMASK ? MII_ANEGTICKS_GIGE : MII_ANEGTICKS;
	if (phy->mii_extcapabilities & (EXTSR_1000XHDX | EXTSR_1000XFDX))
		phy->mii_flags |= MIIF_IS_1000X;
	if (phy->mii_extcapabilities & (EXTSR_1000THDX | EXTSR_1000TFDX))
		phy->mii_flags |= MIIF_HAVE_GTCR;
	if (!(phy->mii_flags & MIIF_NOISOLATE))
		add_medium(phy, IFM_NONE);
	FOR_EACH_MEDIUM(medium) {
		if (!has_medium(phy, medium))
			continue;
		add_medium(phy, medium->word);
		if (medium->word & IFM_FDX && may_pause && !(phy->mii_flags & MIIF_NOMANPAUSE))
			add_medium(phy, medium->word | IFM_FLOW);
	}
	if (phy->mii_capabilities & BMSR_ANEG) {
		add_medium(phy, IFM_AUTO);
		if (may_pause)
			add_medium(phy, IFM_AUTO | IFM_FLOW);
	}
}

static int chosen_word(struct mii_softc *phy)
{
	struct ifmedia_entry *chosen = phy->mii_pdata->mii_media.ifm_cur;

	return chosen != NULL ? chosen->ifm_media : IFM_AUTO;
}

/* Offers the partner one medium, or with NULL all that the PHY has. */
static void advertise(struct mii_softc *phy, const struct medium *only)
{
	bool is_fibre = phy->mii_flags & MIIF_IS_1000X;
	int offers = is_fibre ? 0 : ANAR_CSMA, gigabit_offers = 0;

	FOR_EACH_MEDIUM(medium) {
		if (only != NULL ? medium != only : !has_medium(phy, medium) || is_fibre != is_of_fibre(medium))
			continue;
		offers |= medium->offer;
		gigabit_offers |= medium->gigabit_offer;
	}
	if (chosen_word(phy) & IFM_FLOW || phy->mii_flags & MIIF_FORCEPAUSE)
		offers |= is_fibre ? ANAR_X_PAUSE_TOWARDS : gigabit_offers != 0 ? ANAR_PAUSE_TOWARDS : ANAR_PAUSE_SYM;
	PHY_WRITE(phy, MII_ANAR, offers);
	if (phy->mii_flags & MIIF_HAVE_GTCR)
		PHY_WRITE(phy, MII_100T2CR, gigabit_offers);
}

int mii_phy_auto(struct mii_softc *phy)
{
	advertise(phy, NULL);
	PHY_WRITE(phy, MII_BMCR, BMCR_AUTOEN | BMCR_STARTNEG);
	return EJUSTRETURN;
}

void mii_phy_setmedia(struct mii_softc *phy)
{
	int word = chosen_word(phy);

	if (IFM_SUBTYPE(word) == IFM_AUTO) {
		if (phy->mii_flags & (MIIF_FORCEANEG | MIIF_DOPAUSE | MIIF_FORCEPAUSE) || phy->nb_is_narrowed ||
		    !(PHY_READ(phy, MII_BMCR) & BMCR_AUTOEN))
			mii_phy_auto(phy);
		phy->nb_is_narrowed = false;
		return;
	}
	phy->nb_is_narrowed = true;
	FOR_EACH_MEDIUM(medium) {
		if (medium->word != (IFM_SUBTYPE(word) | (word & IFM_FDX)))
			continue;
		advertise(phy, medium);
		/* Gigabit copper links only by negotiation. */
		PHY_WRITE(phy, MII_BMCR, medium->control | (medium->gigabit_offer != 0 ? BMCR_AUTOEN | BMCR_STARTNEG : 0));
		return;
	}
	PHY_WRITE(phy, MII_BMCR, BMCR_ISO);
}

void mii_phy_reset(struct mii_softc *phy)
{
	int isolate = phy->mii_flags & MIIF_NOISOLATE ? 0 : BMCR_ISO, control, wanted;

	PHY_WRITE(phy, MII_BMCR, BMCR_RESET | isolate);
	for (int waited = 0; (control = PHY_READ(phy, MII_BMCR)) & BMCR_RESET && waited < RESET_PATIENCE; waited++)
		DELAY(1000);
	wanted = control & ~(BMCR_ISO | BMCR_PDOWN);
	if (IFM_INST(chosen_word(phy)) != phy->mii_inst)
		wanted |= isolate;
	if (wanted != control)
		PHY_WRITE(phy, MII_BMCR, wanted);
}

int mii_phy_tick(struct mii_softc *phy)
{
	if (IFM_SUBTYPE(chosen_word(phy)) != IFM_AUTO || link_status(phy) & BMSR_LINK) {
		phy->mii_ticks = 0;
		return 0;
	}
	/* The first tick without a link announces the loss. Later ones wait for the negotiation. */
	if (++phy->mii_ticks <= MAX(phy->mii_anegticks, MII_ANEGTICKS))
		return phy->mii_ticks == 1 ? 0 : EJUSTRETURN;
	phy->mii_ticks = 0;
	PHY_RESET(phy);
	mii_phy_auto(phy);
	return 0;
}

void mii_phy_update(struct mii_softc *phy, int command)
{
	struct mii_data *mii = phy->mii_pdata;

	if (command == MII_MEDIACHG || phy->mii_media_active != mii->mii_media_active) {
		MIIBUS_STATCHG(phy->mii_dev);
		phy->mii_media_active = mii->mii_media_active;
	}
	if (phy->mii_media_status != mii->mii_media_status) {
		MIIBUS_LINKCHG(phy->mii_dev);
		phy->mii_media_status = mii->mii_media_status;
	}
}

/* Table 28B-3 of IEEE 802.3. */
u_int mii_phy_flowstatus(struct mii_softc *phy)
{
	int shift = phy->mii_flags & MIIF_IS_1000X ? 3 : 0;
	int ours = PHY_READ(phy, MII_ANAR) << shift, theirs = PHY_READ(phy, MII_ANLPAR) << shift;

	if (!(phy->mii_flags & MIIF_DOPAUSE))
		return 0;
	if (ours & theirs & ANAR_PAUSE_SYM)
		return IFM_FLOW | IFM_ETH_RXPAUSE | IFM_ETH_TXPAUSE;
	if (!(ours & theirs & ANAR_PAUSE_ASYM) || !((ours | theirs) & ANAR_PAUSE_SYM))
		return 0;
	return IFM_FLOW | (ours & ANAR_PAUSE_SYM ? IFM_ETH_RXPAUSE : IFM_ETH_TXPAUSE);
}

int mii_dev_mac_match(device_t phy, const char *name)
{
	return strcmp(device_get_name(device_get_parent(device_get_parent(phy))), name) == 0;
}

int mii_phy_mac_match(struct mii_softc *phy, const char *name)
{
	return strcmp(device_get_name(device_get_parent(phy->mii_dev)), name) == 0;
}

void *mii_dev_mac_softc(device_t phy)
{
	return device_get_softc(device_get_parent(device_get_parent(phy)));
}

void *mii_phy_mac_softc(struct mii_softc *phy)
{
	return device_get_softc(device_get_parent(phy->mii_dev));
}
