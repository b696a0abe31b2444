/* MDIO through a register that has a bit for each pin. */
#pragma once

#include <sys/bus.h>

#define MII_BIT_MDO 0
#define MII_BIT_MDI 1
#define MII_BIT_MDC 2
#define MII_BIT_DIR_HOST_PHY 3
#define MII_BIT_DIR_PHY_HOST 4
#define MII_NBITS 5

typedef const struct mii_bitbang_ops {
	uint32_t (*mbo_read)(device_t);
	void (*mbo_write)(device_t, uint32_t);
	uint32_t mbo_bits[MII_NBITS];
} *mii_bitbang_ops_t;

void mii_bitbang_sync(device_t, mii_bitbang_ops_t);
int mii_bitbang_readreg(device_t, mii_bitbang_ops_t, int phy, int reg);
void mii_bitbang_writereg(device_t, mii_bitbang_ops_t, int phy, int reg, int value);
