/* A PHY's driver among a network driver's sources. */
#include <sys/param.h>
#include <sys/bus.h>
#include <dev/mii/mii.h>
#include <dev/mii/miivar.h>

#include "miidevs.h"

static const struct mii_phydesc known[] = { MII_PHY_DESC(xxMARVELL, E1011), MII_PHY_END };

static int service(struct mii_softc *phy, struct mii_data *mii, int command)
{
	if (command == MII_MEDIACHG)
		mii_phy_setmedia(phy);
	PHY_STATUS(phy);
	mii_phy_update(phy, command);
	return 0;
}

static int probe(device_t dev)
{
	return mii_phy_dev_probe(dev, known, BUS_PROBE_DEFAULT);
}

static int attach(device_t dev)
{
	static const struct mii_phy_funcs functions = { service, ukphy_status, mii_phy_reset };

	mii_phy_dev_attach(dev, 0, &functions, 1);
	return 0;
}

static device_method_t methods[] = {
	DEVMETHOD(device_probe, probe),
	DEVMETHOD(device_attach, attach),
	DEVMETHOD(device_detach, mii_phy_detach),
	DEVMETHOD_END
};
static driver_t driver = { "ownphy", methods, sizeof(struct mii_softc) };
DRIVER_MODULE(ownphy, miibus, driver, NULL, NULL);
