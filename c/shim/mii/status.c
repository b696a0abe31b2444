/* The link of a standard PHY. */
#include "media.h"

static int negotiated(struct mii_softc *phy)
{
	int shared = PHY_READ(phy, MII_ANAR) & PHY_READ(phy, MII_ANLPAR), gigabit = 0, partner = 0;

	if (phy->mii_flags & MIIF_HAVE_GTCR) {
		partner = PHY_READ(phy, MII_100T2SR);
		gigabit = PHY_READ(phy, MII_100T2CR) & partner >> 2;
	}
	FOR_EACH_MEDIUM(medium) {
		int word = medium->word;

		if (is_of_fibre(medium) != !!(phy->mii_flags & MIIF_IS_1000X))
			continue;
		if (gigabit & medium->gigabit_offer && partner & GTSR_MS_RES)
			word |= IFM_ETH_MASTER;
		if (shared & medium->offer || gigabit & medium->gigabit_offer)
			return word | (word & IFM_FDX ? mii_phy_flowstatus(phy) : IFM_HDX);
	}
	return IFM_NONE;
}

void ukphy_status(struct mii_softc *phy)
{
	struct mii_data *mii = phy->mii_pdata;
	int status = link_status(phy), control = PHY_READ(phy, MII_BMCR);

	mii->mii_media_status = IFM_AVALID | (status & BMSR_LINK ? IFM_ACTIVE : 0);
	mii->mii_media_active = IFM_ETHER | IFM_NONE;
	if (control & BMCR_ISO)
		mii->mii_media_status = 0;
	else if (!(control & BMCR_AUTOEN))
		mii->mii_media_active = mii->mii_media.ifm_cur->ifm_media;
	else if (status & BMSR_ACOMP)
		mii->mii_media_active = IFM_ETHER | negotiated(phy);
}
