/* The methods of a device that has children. */
#pragma once

#include <sys/bus.h>

struct sbuf;

KOBJ_METHOD(int, bus_print_child, BUS_PRINT_CHILD, bus_generic_print_child(dev, child),
    (device_t dev, device_t child), (dev, child))
KOBJ_METHOD(int, bus_read_ivar, BUS_READ_IVAR, ENXIO,
    (device_t dev, device_t child, int index, uintptr_t *value), (dev, child, index, value))
KOBJ_METHOD(int, bus_write_ivar, BUS_WRITE_IVAR, ENXIO,
    (device_t dev, device_t child, int index, uintptr_t value), (dev, child, index, value))
KOBJ_METHOD(device_t, bus_add_child, BUS_ADD_CHILD, bus_generic_add_child(dev, order, name, unit),
    (device_t dev, u_int order, const char *name, int unit), (dev, order, name, unit))
KOBJ_VOID_METHOD(bus_probe_nomatch, BUS_PROBE_NOMATCH, (device_t dev, device_t child), (dev, child))
KOBJ_VOID_METHOD(bus_child_detached, BUS_CHILD_DETACHED, (device_t dev, device_t child), (dev, child))
KOBJ_VOID_METHOD(bus_child_deleted, BUS_CHILD_DELETED, (device_t dev, device_t child), (dev, child))

/* Never called: all drivers of a module are there before its first device, and there is no devd. */
typedef void bus_driver_added_t(device_t dev, driver_t *driver);
typedef void bus_hinted_child_t(device_t dev, const char *name, int unit);
typedef int bus_child_pnpinfo_t(device_t dev, device_t child, struct sbuf *text);
typedef int bus_child_location_t(device_t dev, device_t child, struct sbuf *text);
typedef int bus_child_pnpinfo_str_t(device_t dev, device_t child, char *text, size_t room);
typedef int bus_child_location_str_t(device_t dev, device_t child, char *text, size_t room);

/* Never called: a child has the tag of its PCI function. */
typedef struct bus_dma_tag *bus_get_dma_tag_t(device_t dev, device_t child);
