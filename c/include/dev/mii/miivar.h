/* miibus(4): between a driver and the drivers of its PHYs. */
#pragma once

#include <sys/bus.h>
#include <sys/queue.h>
#include <net/if_media.h>
#include <net/if_var.h>

#include <miibus_if.h>

struct mii_softc;

/* The softc of a miibus. */
typedef struct mii_data {
	struct ifmedia mii_media;
	if_t mii_ifp;
	LIST_HEAD(mii_listhead, mii_softc) mii_phys;
	u_int mii_instance;
	u_int mii_media_status, mii_media_active;
} mii_data_t;

struct mii_phy_funcs {
	int (*pf_service)(struct mii_softc *, struct mii_data *, int command);
	void (*pf_status)(struct mii_softc *);
	void (*pf_reset)(struct mii_softc *);
};

#define MII_TICK 1
#define MII_MEDIACHG 2
#define MII_POLLSTAT 3

/* The start of a PHY's softc. */
typedef struct mii_softc {
	/* Its miibus. */
	device_t mii_dev;
	struct mii_data *mii_pdata;
	LIST_ENTRY(mii_softc) mii_list;
	const struct mii_phy_funcs *mii_funcs;
	uint32_t mii_mpd_oui, mii_mpd_model, mii_mpd_rev;
	u_int mii_phy, mii_offset, mii_inst, mii_flags;
	u_int mii_capmask, mii_capabilities, mii_extcapabilities, mii_maxspeed;
	u_int mii_ticks, mii_anegticks;
	/* As they were last announced. */
	u_int mii_media_status, mii_media_active;
	/* It was last told to offer one medium only. */
	bool nb_is_narrowed;
} mii_softc_t;

#define MIIF_INITDONE 0x0001
#define MIIF_NOISOLATE 0x0002
#define MIIF_DOINGAUTO 0x0008
#define MIIF_AUTOTSLEEP 0x0010
#define MIIF_HAVEFIBER 0x0020
#define MIIF_HAVE_GTCR 0x0040
#define MIIF_IS_1000X 0x0080
#define MIIF_DOPAUSE 0x0100
#define MIIF_IS_HPNA 0x0200
#define MIIF_FORCEANEG 0x0400
#define MIIF_RX_DELAY 0x0800
#define MIIF_TX_DELAY 0x1000
#define MIIF_NOMANPAUSE 0x100000
#define MIIF_FORCEPAUSE 0x200000
#define MIIF_MACPRIV0 0x1000000
#define MIIF_MACPRIV1 0x2000000
#define MIIF_MACPRIV2 0x4000000
#define MIIF_PHYPRIV0 0x10000000
#define MIIF_PHYPRIV1 0x20000000
#define MIIF_PHYPRIV2 0x40000000

#define MII_ANEGTICKS 5
#define MII_ANEGTICKS_GIGE 17
#define MII_PHY_ANY (-1)
#define MII_OFFSET_ANY (-1)

/* The ivars of a PHY. */
typedef struct mii_attach_args {
	struct mii_data *mii_data;
	u_int mii_phyno, mii_offset, mii_capmask;
	uint32_t mii_id1, mii_id2;
	u_int nb_flags;
} mii_attach_args_t;

#define miibus_get_flags(phy) (((struct mii_attach_args *)device_get_ivars(phy))->nb_flags)

struct mii_phydesc {
	uint32_t mpd_oui, mpd_model;
	const char *mpd_name;
};

#define MII_PHY_DESC(maker, model) { MII_OUI_##maker, MII_MODEL_##maker##_##model, #maker " " #model }
#define MII_PHY_END { .mpd_name = NULL }

u_int mii_oui(u_int id1, u_int id2);
#define MII_OUI mii_oui
#define MII_MODEL(id2) ((id2) / 16 % 64)
#define MII_REV(id2) ((id2) % 16)

static inline int PHY_READ(struct mii_softc *phy, int reg)
{
	return MIIBUS_READREG(phy->mii_dev, phy->mii_phy, reg);
}

static inline int PHY_WRITE(struct mii_softc *phy, int reg, int value)
{
	return MIIBUS_WRITEREG(phy->mii_dev, phy->mii_phy, reg, value);
}

#define PHY_SERVICE(phy, ...) (phy)->mii_funcs->pf_service(phy, __VA_ARGS__)
#define PHY_STATUS(phy) (phy)->mii_funcs->pf_status(phy)
#define PHY_RESET(phy) (phy)->mii_funcs->pf_reset(phy)

/* For a network driver. */
extern driver_t miibus_driver;
extern devclass_t miibus_devclass;
int mii_attach(device_t, device_t *miibus, if_t, ifm_change_cb_t, ifm_stat_cb_t, int capmask, int phy,
    int offset, int flags);
int mii_mediachg(struct mii_data *);
void mii_tick(struct mii_data *);
void mii_pollstat(struct mii_data *);

/* For a PHY's driver. */
const struct mii_phydesc *mii_phy_match(const struct mii_attach_args *, const struct mii_phydesc *);
const struct mii_phydesc *mii_phy_match_gen(const struct mii_attach_args *, const struct mii_phydesc *, size_t stride);
int mii_phy_dev_probe(device_t, const struct mii_phydesc *, int priority);
void mii_phy_dev_attach(device_t, u_int flags, const struct mii_phy_funcs *, int add_media);
int mii_phy_detach(device_t);
void mii_phy_add_media(struct mii_softc *);
void mii_phy_setmedia(struct mii_softc *);
int mii_phy_auto(struct mii_softc *);
void mii_phy_reset(struct mii_softc *);
int mii_phy_tick(struct mii_softc *);
void mii_phy_update(struct mii_softc *, int command);
u_int mii_phy_flowstatus(struct mii_softc *);
void ukphy_status(struct mii_softc *);
int mii_dev_mac_match(device_t phy, const char *name);
int mii_phy_mac_match(struct mii_softc *, const char *name);
void *mii_dev_mac_softc(device_t phy);
void *mii_phy_mac_softc(struct mii_softc *);
