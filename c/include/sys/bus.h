/* newbus: drivers, devices, their resources and their interrupts. */
#pragma once

#include <sys/param.h>
#include <sys/errno.h>
#include <sys/systm.h>
#include <sys/kernel.h>
#include <sys/kobj.h>
#include <sys/module.h>
#include <sys/queue.h>
#include <machine/_bus.h>

typedef struct _device *device_t;
typedef struct devclass *devclass_t;
typedef struct kobj_class driver_t;
#define device_method_t kobj_method_t

#define DEVMETHOD KOBJMETHOD
#define DEVMETHOD_END KOBJMETHOD_END

typedef enum device_state {
	DS_NOTPRESENT = 10,
	DS_ALIVE = 20,
	DS_ATTACHING = 25,
	DS_ATTACHED = 30,
} device_state_t;

/* What a probe that succeeds returns. The highest wins. */
#define BUS_PROBE_SPECIFIC 0
#define BUS_PROBE_VENDOR (-10)
#define BUS_PROBE_DEFAULT (-20)
#define BUS_PROBE_LOW_PRIORITY (-40)
#define BUS_PROBE_GENERIC (-100)
#define BUS_PROBE_HOOVER (-1000000)
#define BUS_PROBE_NOWILDCARD (-2000000000)

#define DEVICE_UNIT_ANY (-1)

struct sysctl_ctx_list;
struct sysctl_oid;

const char *device_get_name(device_t dev);
const char *device_get_nameunit(device_t dev);
int device_get_unit(device_t dev);
const char *device_get_desc(device_t dev);
void device_set_desc(device_t dev, const char *text);
void device_set_desc_copy(device_t dev, const char *text);
void device_set_descf(device_t dev, const char *format, ...) __printflike(2, 3);
void *device_get_softc(device_t dev);
void device_set_softc(device_t dev, void *softc);
void *device_get_ivars(device_t dev);
void device_set_ivars(device_t dev, void *ivars);
uint32_t device_get_flags(device_t dev);
void device_set_flags(device_t dev, uint32_t flags);
driver_t *device_get_driver(device_t dev);
devclass_t device_get_devclass(device_t dev);
device_t device_get_parent(device_t dev);
device_state_t device_get_state(device_t dev);
int device_is_alive(device_t dev);
int device_is_attached(device_t dev);
int device_is_quiet(device_t dev);
void device_quiet(device_t dev);
void device_verbose(device_t dev);
struct sysctl_ctx_list *device_get_sysctl_ctx(device_t dev);
struct sysctl_oid *device_get_sysctl_tree(device_t dev);
int device_printf(device_t dev, const char *format, ...) __printflike(2, 3);
int device_log(device_t dev, int priority, const char *format, ...) __printflike(3, 4);
int device_print_prettyname(device_t dev);

device_t device_add_child(device_t dev, const char *name, int unit);
device_t device_find_child(device_t dev, const char *name, int unit);
/* The caller frees the list, as M_TEMP. */
int device_get_children(device_t dev, device_t **list, int *count);
int device_delete_child(device_t dev, device_t child);
int device_delete_children(device_t dev);
int device_probe(device_t dev);
int device_attach(device_t dev);
int device_probe_and_attach(device_t dev);
int device_detach(device_t dev);

devclass_t devclass_find(const char *name);
const char *devclass_get_name(devclass_t devclass);
device_t devclass_get_device(devclass_t devclass, int unit);
int devclass_get_maxunit(devclass_t devclass);
/* The caller frees the list, as M_TEMP. */
int devclass_get_devices(devclass_t devclass, device_t **list, int *count);
void *devclass_get_softc(devclass_t devclass, int unit);

device_t bus_generic_add_child(device_t dev, u_int order, const char *name, int unit);
int bus_generic_probe(device_t dev);
int bus_generic_attach(device_t dev);
int bus_generic_detach(device_t dev);
int bus_generic_shutdown(device_t dev);
int bus_generic_suspend(device_t dev);
int bus_generic_resume(device_t dev);
int bus_generic_print_child(device_t dev, device_t child);
void bus_generic_driver_added(device_t dev, driver_t *driver);
int bus_print_child_header(device_t dev, device_t child);
int bus_print_child_footer(device_t dev, device_t child);
void bus_attach_children(device_t dev);
int bus_detach_children(device_t dev);
/* 0 once the device no longer answers. */
int bus_child_present(device_t child);

/* Hints are the tunables hint.NAME.UNIT.KEY. */
int resource_int_value(const char *name, int unit, const char *key, int *value);
int resource_long_value(const char *name, int unit, const char *key, long *value);
int resource_disabled(const char *name, int unit);

struct resource;

/* An array of these ends with a type of -1. */
struct resource_spec {
	int type;
	int rid;
	int flags;
};
#define RESOURCE_SPEC_END { -1, 0, 0 }

struct resource *bus_alloc_resource(device_t dev, int type, int *rid, rman_res_t start,
    rman_res_t end, rman_res_t count, u_int flags);
struct resource *bus_alloc_resource_any(device_t dev, int type, int *rid, u_int flags);
struct resource *bus_alloc_resource_anywhere(device_t dev, int type, int *rid, rman_res_t count,
    u_int flags);
int bus_alloc_resources(device_t dev, struct resource_spec *specs, struct resource **resources);
void bus_release_resources(device_t dev, const struct resource_spec *specs,
    struct resource **resources);
int bus_activate_resource(device_t dev, int type, int rid, struct resource *resource);
int bus_release_resource(device_t dev, int type, int rid, struct resource *resource);

/* FreeBSD 14 also takes a device and a resource alone. */
int nb_bus_release_resource(device_t dev, struct resource *resource);
#define NB_FIFTH(a, b, c, d, fifth, ...) fifth
#define bus_release_resource(...) \
	NB_FIFTH(__VA_ARGS__, bus_release_resource, , nb_bus_release_resource, )(__VA_ARGS__)

#define FILTER_STRAY 0x01
#define FILTER_HANDLED 0x02
#define FILTER_SCHEDULE_THREAD 0x04

typedef int driver_filter_t(void *argument);
typedef void driver_intr_t(void *argument);

enum intr_type {
	INTR_TYPE_TTY = 1,
	INTR_TYPE_BIO = 2,
	INTR_TYPE_NET = 4,
	INTR_TYPE_CAM = 8,
	INTR_TYPE_MISC = 16,
	INTR_TYPE_CLK = 32,
	INTR_TYPE_AV = 64,
	INTR_EXCL = 256,
	INTR_MPSAFE = 512,
	INTR_ENTROPY = 1024,
};

int bus_setup_intr(device_t dev, struct resource *irq, int flags, driver_filter_t *filter,
    driver_intr_t *handler, void *argument, void **cookie);
int bus_teardown_intr(device_t dev, struct resource *irq, void *cookie);
int bus_bind_intr(device_t dev, struct resource *irq, int cpu);
int bus_describe_intr(device_t dev, struct resource *irq, void *cookie, const char *format, ...)
    __printflike(4, 5);
struct bus_dma_tag *bus_get_dma_tag(device_t dev);

#include "device_if.h"
#include "bus_if.h"

/* Defines PREFIX_get_NAME and PREFIX_set_NAME, for a variable that a bus keeps for each child. */
#define __BUS_ACCESSOR(prefix, name, PREFIX, NAME, type)                                        \
	static inline type prefix##_get_##name(device_t child)                                  \
	{                                                                                       \
		return (type)nb_ivar_read(child, PREFIX##_IVAR_##NAME);                         \
	}                                                                                       \
	static inline void prefix##_set_##name(device_t child, type value)                      \
	{                                                                                       \
		BUS_WRITE_IVAR(device_get_parent(child), child, PREFIX##_IVAR_##NAME,           \
		    (uintptr_t)value);                                                          \
	}
uintptr_t nb_ivar_read(device_t child, int index);

struct devclass {
	const char *name;
};

/* A driver, and the bus whose children it may drive. */
struct nb_driver {
	const char *bus;
	driver_t *driver;
	/* FreeBSD 13's form names a variable for it. */
	devclass_t *devclass_variable;
	int (*on_event)(struct module *module, int event, void *argument);
	void *argument;
	struct devclass devclass;
	struct nb_driver *next;
};

int driver_module_handler(struct module *module, int event, void *driver);

#define NB_DRIVER_MODULE(label, parent, class, variable, handler, value, order)            \
	static struct nb_driver nb_driver_##label##_##parent = {                           \
		.bus = #parent, .driver = (driver_t *)&class, .devclass_variable = variable, \
		.on_event = handler, .argument = value,                                    \
	};                                                                                 \
	static moduledata_t nb_module_##label##_##parent = {                               \
		#parent "/" #label, driver_module_handler, &nb_driver_##label##_##parent   \
	};                                                                                 \
	DECLARE_MODULE(label##_##parent, nb_module_##label##_##parent, SI_SUB_DRIVERS, order)

/* FreeBSD 13 has one argument more than 14: the variable. */
#define NB_DRIVER_13(order, label, parent, class, variable, handler, value) \
	NB_DRIVER_MODULE(label, parent, class, &variable, handler, value, order)
#define NB_DRIVER_14(order, label, parent, class, handler, value) \
	NB_DRIVER_MODULE(label, parent, class, NULL, handler, value, order)
#define NB_ORDERED_13(label, parent, class, variable, handler, value, order) \
	NB_DRIVER_13(order, label, parent, class, variable, handler, value)
#define NB_ORDERED_14(label, parent, class, handler, value, order) \
	NB_DRIVER_14(order, label, parent, class, handler, value)

#define DRIVER_MODULE(label, parent, class, ...)                    \
	NB_FIFTH(, __VA_ARGS__, NB_DRIVER_13, NB_DRIVER_14, )       \
	(SI_ORDER_MIDDLE, label, parent, class, __VA_ARGS__)
#define DRIVER_MODULE_ORDERED(label, parent, class, ...) \
	NB_FIFTH(__VA_ARGS__, NB_ORDERED_13, NB_ORDERED_14, )(label, parent, class, __VA_ARGS__)
