/* The drivers in a module, and what the stack is told of them. */
#include "newbus.h"

#define MAX_PCI_DRIVERS 16

/* Each is linked only if a driver of its kind is. */
extern const struct nb_iflib_driver nb_iflib_driver __attribute__((weak));
extern const struct nb_classic_driver nb_classic_driver __attribute__((weak));
size_t nb_iflib_list_devices(driver_t *driver, struct nb_pci_id *ids, size_t room) __attribute__((weak));

struct nb_driver *nb_drivers;

static driver_t *chosen;
static struct nb_str stems[MAX_PCI_DRIVERS];
static struct nb_pci_id listed[1024];

int driver_module_handler(struct module *module, int event, void *argument)
{
	struct nb_driver *driver = argument;

	if (event == MOD_LOAD) {
		driver->devclass.name = driver->driver->name;
		if (driver->devclass_variable != NULL)
			*driver->devclass_variable = devclass_find(driver->devclass.name) ?: &driver->devclass;
		struct nb_driver **end = &nb_drivers;
		while (*end != NULL)
			end = &(*end)->next;
		*end = driver;
	}
	return driver->on_event != NULL ? driver->on_event(module, event, driver->argument) : 0;
}

devclass_t devclass_find(const char *name)
{
	for (device_t bus = &nb_pci_bus; bus != NULL; bus = bus->parent)
		if (strcmp(bus->devclass->name, name) == 0)
			return bus->devclass;
	for (struct nb_driver *it = nb_drivers; it != NULL; it = it->next)
		if (strcmp(it->devclass.name, name) == 0)
			return &it->devclass;
	return NULL;
}

const char *devclass_get_name(devclass_t devclass)
{
	return devclass->name;
}

uintptr_t nb_device_method(const char *method)
{
	return (uintptr_t)nb_kobj_find(chosen, method, NULL);
}

static struct nb_str probe(struct nb_slice_u8 header)
{
	struct _device function = { .is_function = true, .parent = &nb_pci_bus, .wanted_unit = -1 };

	TAILQ_INIT(&function.children);
	memcpy(function.header, header.data, MIN(header.len, sizeof(function.header)));
	struct nb_driver *best = nb_best_driver(&function);
	if (best == NULL)
		return nb_text("");
	chosen = best->driver;
	return nb_text(chosen->name);
}

/* em before igb, and ix before ixv, whatever order the compiler has given them. */
static bool names_module_better(const char *name, const char *than)
{
	return than == NULL || strlen(name) < strlen(than) ||
	    (strlen(name) == strlen(than) && strcmp(name, than) < 0);
}

static void describe_module(const void *nothing __unused)
{
	struct nb_module *module = &nicbench_module;
	const char *short_name = NULL;
	size_t count = 0, ids = 0;
	bool all_are_listed = nb_iflib_list_devices != NULL;

	for (struct nb_driver *it = nb_drivers; it != NULL; it = it->next) {
		if (strcmp(it->bus, "pci") != 0)
			continue;
		if (count == MAX_PCI_DRIVERS)
			nb_unsupported("a module with more than 16 PCI drivers");
		stems[count++] = nb_text(it->driver->name);
		if (names_module_better(it->driver->name, short_name))
			short_name = it->driver->name;
		if (all_are_listed) {
			size_t more = nb_iflib_list_devices(it->driver, listed + ids, nitems(listed) - ids);
			all_are_listed = more > 0;
			ids += more;
		}
	}
	if (count == 0)
		return;
	module->short_name = nb_text(short_name);
	module->stems = (typeof(module->stems)){ stems, count };
	module->devices = (typeof(module->devices)){ listed, all_are_listed ? ids : 0 };
	module->probe = probe;
	module->driver = &nb_iflib_driver;
	module->classic = module->driver == NULL ? &nb_classic_driver : NULL;
}
SYSINIT(describe_module, SI_SUB_CONFIGURE, SI_ORDER_ANY, describe_module, NULL);
