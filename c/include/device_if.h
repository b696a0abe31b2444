/* The methods of every device. */
#pragma once

#include <sys/bus.h>

typedef void device_identify_t(driver_t *driver, device_t parent);

KOBJ_METHOD(int, device_probe, DEVICE_PROBE, ENXIO, (device_t dev), (dev))
KOBJ_METHOD(int, device_attach, DEVICE_ATTACH, ENXIO, (device_t dev), (dev))
KOBJ_METHOD(int, device_detach, DEVICE_DETACH, ENXIO, (device_t dev), (dev))
KOBJ_METHOD(int, device_shutdown, DEVICE_SHUTDOWN, 0, (device_t dev), (dev))
KOBJ_METHOD(int, device_suspend, DEVICE_SUSPEND, 0, (device_t dev), (dev))
KOBJ_METHOD(int, device_resume, DEVICE_RESUME, 0, (device_t dev), (dev))
KOBJ_METHOD(int, device_quiesce, DEVICE_QUIESCE, 0, (device_t dev), (dev))
KOBJ_METHOD(void *, device_register, DEVICE_REGISTER, NULL, (device_t dev), (dev))
