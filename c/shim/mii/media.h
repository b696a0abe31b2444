/* The media of a standard PHY, and their bits in its registers. */
#pragma once

#include <dev/mii/mii.h>
#include <dev/mii/miivar.h>

/* In the order in which a negotiation prefers them. */
static const struct medium {
	int word;
	/* In BMSR or EXTSR. */
	u_int ability, extended_ability;
	/* In ANAR or 100T2CR. */
	int offer, gigabit_offer;
	int control;
} media[] = {
	{ IFM_1000_SX | IFM_FDX, 0, EXTSR_1000XFDX, ANAR_X_FD, 0, BMCR_S1000 | BMCR_FDX },
	{ IFM_1000_SX, 0, EXTSR_1000XHDX, ANAR_X_HD, 0, BMCR_S1000 },
	{ IFM_1000_T | IFM_FDX, 0, EXTSR_1000TFDX, 0, GTCR_ADV_1000TFDX, BMCR_S1000 | BMCR_FDX },
	{ IFM_1000_T, 0, EXTSR_1000THDX, 0, GTCR_ADV_1000THDX, BMCR_S1000 },
	{ IFM_100_TX | IFM_FDX, BMSR_100TXFDX, 0, ANAR_TX_FD, 0, BMCR_S100 | BMCR_FDX },
	{ IFM_100_T4, BMSR_100T4, 0, ANAR_T4, 0, BMCR_S100 },
	{ IFM_100_TX, BMSR_100TXHDX, 0, ANAR_TX, 0, BMCR_S100 },
	{ IFM_10_T | IFM_FDX, BMSR_10TFDX, 0, ANAR_10_FD, 0, BMCR_S10 | BMCR_FDX },
	{ IFM_10_T, BMSR_10THDX, 0, ANAR_10, 0, BMCR_S10 },
};

#define FOR_EACH_MEDIUM(it) for (const struct medium *it = media; it < media + nitems(media); it++)

static inline bool has_medium(struct mii_softc *phy, const struct medium *medium)
{
	return phy->mii_capabilities & medium->ability || phy->mii_extcapabilities & medium->extended_ability;
}

static inline bool is_of_fibre(const struct medium *medium)
{
	return IFM_SUBTYPE(medium->word) == IFM_1000_SX;
}

/* The link bit stays low after a loss until it is read, so the first read may be of the past. */
static inline int link_status(struct mii_softc *phy)
{
	int first = PHY_READ(phy, MII_BMSR);

	return first | PHY_READ(phy, MII_BMSR);
}
