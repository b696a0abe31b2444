/* The miibus, and the driver for a PHY that no other claims. */
#include <nicbench/shim.h>

#include <dev/mii/mii.h>
#include <dev/mii/miivar.h>

#include "miibus_if.h"

struct miibus {
	struct mii_data data;
	/* The ivars of its children, by their addresses. */
	struct mii_attach_args phys[MII_NPHY];
};

devclass_t miibus_devclass;

static int bus_probe(device_t dev)
{
	device_set_desc(dev, "MII bus");
	return BUS_PROBE_SPECIFIC;
}

static int bus_detach(device_t dev)
{
	struct mii_data *mii = device_get_softc(dev);
	int error = device_delete_children(dev);

	ifmedia_removeall(&mii->mii_media);
	return error;
}

static int bus_readreg(device_t dev, int phy, int reg)
{
	return MIIBUS_READREG(device_get_parent(dev), phy, reg);
}

static int bus_writereg(device_t dev, int phy, int reg, int value)
{
	return MIIBUS_WRITEREG(device_get_parent(dev), phy, reg, value);
}

static void bus_statchg(device_t dev)
{
	struct mii_data *mii = device_get_softc(dev);

	MIIBUS_STATCHG(device_get_parent(dev));
	if_setbaudrate(mii->mii_ifp, ifmedia_baudrate(mii->mii_media_active));
}

static void bus_linkchg(device_t dev)
{
	struct mii_data *mii = device_get_softc(dev);
	int state;

	MIIBUS_LINKCHG(device_get_parent(dev));
	state = mii->mii_media_status & IFM_ACTIVE ? LINK_STATE_UP : LINK_STATE_DOWN;
	if_link_state_change(mii->mii_ifp, mii->mii_media_status & IFM_AVALID ? state : LINK_STATE_UNKNOWN);
}

/* Chooses automatic choice, or without that the medium that was added first. */
static void bus_mediainit(device_t dev)
{
	struct mii_data *mii = device_get_softc(dev);
	struct ifmedia_entry *entry;
	int word = 0;

	MIIBUS_MEDIAINIT(device_get_parent(dev));
	LIST_FOREACH(entry, &mii->mii_media.ifm_list, ifm_list)
		if (word != (IFM_ETHER | IFM_AUTO))
			word = entry->ifm_media;
	ifmedia_set(&mii->mii_media, word);
}

static device_method_t bus_methods[] = {
	DEVMETHOD(device_probe, bus_probe),
	DEVMETHOD(device_attach, bus_generic_attach),
	DEVMETHOD(device_detach, bus_detach),
	DEVMETHOD(miibus_readreg, bus_readreg),
	DEVMETHOD(miibus_writereg, bus_writereg),
	DEVMETHOD(miibus_statchg, bus_statchg),
	DEVMETHOD(miibus_linkchg, bus_linkchg),
	DEVMETHOD(miibus_mediainit, bus_mediainit),
	DEVMETHOD_END
};

DEFINE_CLASS_0(miibus, miibus_driver, bus_methods, sizeof(struct miibus));

static bool answers(device_t dev, int phy)
{
	int status = MIIBUS_READREG(dev, phy, MII_BMSR);

	return status != 0xffff && status & (BMSR_MEDIAMASK | BMSR_EXTSTAT);
}

static int add_bus(device_t dev, device_t *miibus, if_t ifp, ifm_change_cb_t change, ifm_stat_cb_t status)
{
	device_t bus = device_add_child(dev, "miibus", -1);
	struct mii_data *mii;

	if (bus == NULL)
		return ENOMEM;
	if (device_probe_and_attach(bus) != 0 || !device_is_attached(bus)) {
		device_printf(dev, "no miibus attaches; is there a DRIVER_MODULE(miibus, %s, ...)?\n", device_get_name(dev));
		device_delete_child(dev, bus);
		return ENXIO;
	}
	mii = device_get_softc(bus);
	mii->mii_ifp = ifp;
	ifmedia_init(&mii->mii_media, IFM_IMASK, change, status);
	if_setcapabilitiesbit(ifp, IFCAP_LINKSTATE, 0);
	if_setcapenablebit(ifp, IFCAP_LINKSTATE, 0);
	*miibus = bus;
	return 0;
}

int mii_attach(device_t dev, device_t *miibus, if_t ifp, ifm_change_cb_t change, ifm_stat_cb_t status,
    int capmask, int wanted_phy, int wanted_offset, int flags)
{
	int error, offset = -1;
	struct miibus *bus;

	if (wanted_phy != MII_PHY_ANY && (wanted_offset != MII_OFFSET_ANY || (u_int)wanted_phy >= MII_NPHY))
		return EINVAL;
	if (*miibus == NULL && (error = add_bus(dev, miibus, ifp, change, status)) != 0)
		return error;
	bus = device_get_softc(*miibus);
	for (int phy = 0; phy < MII_NPHY; phy++) {
		struct mii_attach_args *found = &bus->phys[phy];
		device_t child;

		if ((wanted_phy != MII_PHY_ANY && phy != wanted_phy) || found->mii_data != NULL || !answers(dev, phy))
			continue;
		if (++offset != wanted_offset && wanted_offset != MII_OFFSET_ANY)
			continue;
		*found = (struct mii_attach_args){ &bus->data, phy, offset, capmask, .nb_flags = flags };
		found->mii_id1 = MIIBUS_READREG(dev, phy, MII_PHYIDR1);
		found->mii_id2 = MIIBUS_READREG(dev, phy, MII_PHYIDR2);
		if ((child = device_add_child(*miibus, NULL, -1)) != NULL) {
			device_set_ivars(child, found);
			device_probe_and_attach(child);
		}
	}
	if (!LIST_EMPTY(&bus->data.mii_phys))
		return 0;
	device_delete_child(dev, *miibus);
	*miibus = NULL;
	return ENXIO;
}

/* Has the chosen PHY carry out a command. A change of medium isolates the others. */
static int command_phys(struct mii_data *mii, int command)
{
	struct mii_softc *phy;
	int error = 0;

	if (command != MII_TICK) {
		mii->mii_media_status = 0;
		mii->mii_media_active = IFM_NONE;
	}
	LIST_FOREACH(phy, &mii->mii_phys, mii_list) {
		if (IFM_INST(mii->mii_media.ifm_cur->ifm_media) == phy->mii_inst)
			error = PHY_SERVICE(phy, mii, command);
		else if (command == MII_MEDIACHG && !(phy->mii_flags & MIIF_NOISOLATE))
			PHY_WRITE(phy, MII_BMCR, PHY_READ(phy, MII_BMCR) | BMCR_ISO);
	}
	return error;
}

int mii_mediachg(struct mii_data *mii)
{
	return command_phys(mii, MII_MEDIACHG);
}

void mii_tick(struct mii_data *mii)
{
	command_phys(mii, MII_TICK);
}

void mii_pollstat(struct mii_data *mii)
{
	command_phys(mii, MII_POLLSTAT);
}

/* A PHY sends each byte of its maker's number with the bits the other way round. */
u_int mii_oui(u_int id1, u_int id2)
{
	u_int sent = id1 << 6 | id2 >> 10, oui = 0;

	for (int bit = 0; bit < 24; bit++)
		oui |= (sent >> bit & 1) << (bit ^ 7);
	return oui;
}

static int generic_service(struct mii_softc *phy, struct mii_data *mii __unused, int command)
{
	if (command == MII_MEDIACHG)
		mii_phy_setmedia(phy);
	if (command != MII_TICK || mii_phy_tick(phy) != EJUSTRETURN) {
		PHY_STATUS(phy);
		mii_phy_update(phy, command);
	}
	return 0;
}

static int generic_probe(device_t dev)
{
	device_set_desc(dev, "IEEE 802.3 PHY");
	return BUS_PROBE_HOOVER;
}

static int generic_attach(device_t dev)
{
	static const struct mii_phy_funcs functions = { generic_service, ukphy_status, mii_phy_reset };

	mii_phy_dev_attach(dev, MIIF_NOMANPAUSE, &functions, 1);
	mii_phy_setmedia(device_get_softc(dev));
	return 0;
}

static device_method_t generic_methods[] = {
	DEVMETHOD(device_probe, generic_probe),
	DEVMETHOD(device_attach, generic_attach),
	DEVMETHOD(device_detach, mii_phy_detach),
	DEVMETHOD_END
};

static DEFINE_CLASS_0(genphy, generic_driver, generic_methods, sizeof(struct mii_softc));
DRIVER_MODULE(genphy, miibus, generic_driver, NULL, NULL);
