/* Clause 22 management frames, a pin at a time. A PHY takes each bit as the clock rises. */
#include <dev/mii/mii.h>
#include <dev/mii/mii_bitbang.h>

static void pulse(device_t dev, mii_bitbang_ops_t ops, uint32_t pins)
{
	for (int phase = 0; phase < 3; phase++) {
		ops->mbo_write(dev, pins | (phase == 1 ? ops->mbo_bits[MII_BIT_MDC] : 0));
		DELAY(1);
	}
}

static void shift_out(device_t dev, mii_bitbang_ops_t ops, uint32_t bits, int count)
{
	while (count-- > 0)
		pulse(dev, ops, ops->mbo_bits[MII_BIT_DIR_HOST_PHY] | (bits >> count & 1) * ops->mbo_bits[MII_BIT_MDO]);
}

void mii_bitbang_sync(device_t dev, mii_bitbang_ops_t ops)
{
	shift_out(dev, ops, ~0U, 32);
}

static void begin(device_t dev, mii_bitbang_ops_t ops, int command, int phy, int reg)
{
	mii_bitbang_sync(dev, ops);
	shift_out(dev, ops, MII_COMMAND_START << 12 | command << 10 | phy << 5 | reg, 14);
}

int mii_bitbang_readreg(device_t dev, mii_bitbang_ops_t ops, int phy, int reg)
{
	uint32_t bits = 0;

	begin(dev, ops, MII_COMMAND_READ, phy, reg);
	/* A PHY that is there sends a 0 before its 16 bits. */
	for (int count = 0; count < 17; count++) {
		pulse(dev, ops, ops->mbo_bits[MII_BIT_DIR_PHY_HOST]);
		bits = bits << 1 | ((ops->mbo_read(dev) & ops->mbo_bits[MII_BIT_MDI]) != 0);
	}
	pulse(dev, ops, ops->mbo_bits[MII_BIT_DIR_PHY_HOST]);
	ops->mbo_write(dev, ops->mbo_bits[MII_BIT_DIR_HOST_PHY]);
	return bits <= 0xffff ? bits : 0;
}

void mii_bitbang_writereg(device_t dev, mii_bitbang_ops_t ops, int phy, int reg, int value)
{
	begin(dev, ops, MII_COMMAND_WRITE, phy, reg);
	shift_out(dev, ops, MII_COMMAND_ACK << 16 | (value & 0xffff), 18);
	ops->mbo_write(dev, ops->mbo_bits[MII_BIT_DIR_HOST_PHY]);
}
