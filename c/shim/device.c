/* What a driver reads and sets in its device. */
#include "newbus.h"

#include <machine/stdarg.h>

const char *device_get_nameunit(device_t dev) { return dev->nameunit; }
int device_get_unit(device_t dev) { return dev->unit; }
const char *device_get_desc(device_t dev) { return dev->description[0] != '\0' ? dev->description : NULL; }
void device_set_desc(device_t dev, const char *text) { device_set_descf(dev, "%s", text ?: ""); }
void device_set_desc_copy(device_t dev, const char *text) { device_set_desc(dev, text); }
void *device_get_softc(device_t dev) { return dev->softc; }
void device_set_softc(device_t dev, void *softc) { dev->softc = softc; }
void *device_get_ivars(device_t dev) { return dev->ivars; }
void device_set_ivars(device_t dev, void *ivars) { dev->ivars = ivars; }
uint32_t device_get_flags(device_t dev) { return dev->flags; }
void device_set_flags(device_t dev, uint32_t flags) { dev->flags = flags; }
driver_t *device_get_driver(device_t dev) { return dev->kobj_class; }
devclass_t device_get_devclass(device_t dev) { return dev->devclass; }
device_t device_get_parent(device_t dev) { return dev->parent; }
device_state_t device_get_state(device_t dev) { return dev->state; }
int device_is_alive(device_t dev) { return dev->state >= DS_ALIVE; }
int device_is_attached(device_t dev) { return dev->state >= DS_ATTACHED; }
int device_is_quiet(device_t dev) { return dev->is_quiet; }
void device_quiet(device_t dev) { dev->is_quiet = true; }
void device_verbose(device_t dev) { dev->is_quiet = false; }

const char *device_get_name(device_t dev)
{
	if (dev != NULL && dev->devclass != NULL)
		return dev->devclass->name;
	return dev != NULL && dev->wanted[0] != '\0' ? dev->wanted : NULL;
}

void device_set_descf(device_t dev, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(dev->description, sizeof(dev->description), format, arguments);
	va_end(arguments);
}

struct sysctl_oid *device_get_sysctl_tree(device_t dev)
{
	char name[sizeof(dev->nameunit) + 1];

	if (dev->sysctl_tree == NULL) {
		snprintf(name, sizeof(name), "%s.%d", device_get_name(dev), dev->unit);
		sysctl_ctx_init(&dev->sysctls);
		dev->sysctl_tree = SYSCTL_ADD_NODE(&dev->sysctls, SYSCTL_STATIC_CHILDREN(_dev), OID_AUTO,
		    name, CTLFLAG_RD, NULL, "");
	}
	return dev->sysctl_tree;
}

struct sysctl_ctx_list *device_get_sysctl_ctx(device_t dev)
{
	device_get_sysctl_tree(dev);
	return &dev->sysctls;
}

int device_print_prettyname(device_t dev)
{
	return printf("%s: ", dev->devclass != NULL ? dev->nameunit : "unknown");
}

/* As one piece, so that the lines of two threads do not mix. */
#define PRINT_FOR(dev, format)                                    \
	char text[512];                                           \
	va_list arguments;                                        \
	va_start(arguments, format);                              \
	vsnprintf(text, sizeof(text), format, arguments);         \
	va_end(arguments);                                        \
	return printf("%s: %s", dev->devclass != NULL ? dev->nameunit : "unknown", text)

int device_printf(device_t dev, const char *format, ...) { PRINT_FOR(dev, format); }
int device_log(device_t dev, int priority, const char *format, ...) { PRINT_FOR(dev, format); }

int bus_print_child_header(device_t dev, device_t child)
{
	return printf("%s: <%s>", child->nameunit, child->description);
}

int bus_print_child_footer(device_t dev, device_t child)
{
	return printf(" on %s\n", dev->nameunit);
}

int bus_generic_print_child(device_t dev, device_t child)
{
	int printed = bus_print_child_header(dev, child);
	return printed + bus_print_child_footer(dev, child);
}

uintptr_t nb_ivar_read(device_t child, int index)
{
	uintptr_t value = 0;
	int error __diagused = BUS_READ_IVAR(child->parent, child, index, &value);

	KASSERT(error == 0, ("%s has no variable %d for its child", child->parent->nameunit, index));
	return value;
}

int resource_long_value(const char *name, int unit, const char *key, long *value)
{
	char hint[128];

	snprintf(hint, sizeof(hint), "hint.%s.%d.%s", name, unit, key);
	return getenv_long(hint, value) ? 0 : ENOENT;
}

int resource_int_value(const char *name, int unit, const char *key, int *value)
{
	long wide;
	int error = resource_long_value(name, unit, key, &wide);

	if (error == 0)
		*value = wide;
	return error;
}

int resource_disabled(const char *name, int unit)
{
	int value = 0;

	resource_int_value(name, unit, "disabled", &value);
	return value;
}
