/* The methods with which a driver shows its registers to etherswitchcfg. */
#pragma once

#include <dev/etherswitch/etherswitch.h>

typedef etherswitch_info_t *etherswitch_getinfo_t(device_t dev);
typedef int etherswitch_readreg_t(device_t dev, int reg);
typedef int etherswitch_writereg_t(device_t dev, int reg, int value);
typedef int etherswitch_readphyreg_t(device_t dev, int phy, int reg);
typedef int etherswitch_writephyreg_t(device_t dev, int phy, int reg, int value);
