/* What a miibus asks of the driver above it, and a PHY of its miibus. */
#pragma once

#include <sys/bus.h>

KOBJ_METHOD(int, miibus_readreg, MIIBUS_READREG, ENXIO, (device_t dev, int phy, int reg), (dev, phy, reg))
KOBJ_METHOD(int, miibus_writereg, MIIBUS_WRITEREG, ENXIO, (device_t dev, int phy, int reg, int value), (dev, phy, reg, value))
KOBJ_VOID_METHOD(miibus_statchg, MIIBUS_STATCHG, (device_t dev), (dev))
KOBJ_VOID_METHOD(miibus_linkchg, MIIBUS_LINKCHG, (device_t dev), (dev))
KOBJ_VOID_METHOD(miibus_mediainit, MIIBUS_MEDIAINIT, (device_t dev), (dev))

/* io-sock's, for clause 45. The generic PHY driver does not call them. */
KOBJ_METHOD(int, miibus_readextreg, MIIBUS_READEXTREG, ENXIO, (device_t dev, int phy, int unit, int reg), (dev, phy, unit, reg))
KOBJ_METHOD(int, miibus_writeextreg, MIIBUS_WRITEEXTREG, ENXIO, (device_t dev, int phy, int unit, int reg, int value), (dev, phy, unit, reg, value))
