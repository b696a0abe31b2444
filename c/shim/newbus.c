/* The tree of devices, and their way from probe to detach. */
#include "newbus.h"

#include <dev/pci/pcivar.h>

static struct devclass bridge_class = { "pcib" }, pci_class = { "pci" };

static struct _device bridge = {
	.devclass = &bridge_class, .nameunit = "pcib0", .state = DS_ATTACHED,
};

struct _device nb_pci_bus = {
	.parent = &bridge, .devclass = &pci_class, .nameunit = "pci0", .state = DS_ATTACHED,
	.children = TAILQ_HEAD_INITIALIZER(nb_pci_bus.children),
};

static device_t find_below(device_t root, const char *name, int unit)
{
	device_t child;

	TAILQ_FOREACH(child, &root->children, sibling) {
		if (child->devclass != NULL && child->unit == unit && strcmp(child->devclass->name, name) == 0)
			return child;
		device_t found = find_below(child, name, unit);
		if (found != NULL)
			return found;
	}
	return NULL;
}

device_t devclass_get_device(devclass_t devclass, int unit)
{
	return find_below(&nb_pci_bus, devclass->name, unit);
}

/* Eight ports, each with a PHY at every address. */
#define MAX_UNITS 256

int devclass_get_maxunit(devclass_t devclass)
{
	int units = devclass != NULL ? MAX_UNITS : 0;

	while (units > 0 && devclass_get_device(devclass, units - 1) == NULL)
		units--;
	return units;
}

int devclass_get_devices(devclass_t devclass, device_t **list, int *count)
{
	int units = devclass_get_maxunit(devclass);

	*list = malloc(MAX(units, 1) * sizeof(device_t), M_TEMP, M_WAITOK);
	*count = 0;
	for (int unit = 0; unit < units; unit++)
		if (((*list)[*count] = devclass_get_device(devclass, unit)) != NULL)
			++*count;
	return 0;
}

void *devclass_get_softc(devclass_t devclass, int unit)
{
	device_t dev = devclass_get_device(devclass, unit);
	return dev != NULL ? dev->softc : NULL;
}

static void bind(device_t dev, driver_t *driver)
{
	int unit = MAX(dev->wanted_unit, 0);

	while (!dev->is_function && find_below(&nb_pci_bus, driver->name, unit) != NULL)
		unit++;
	dev->unit = unit;
	dev->kobj_class = driver;
	dev->devclass = devclass_find(driver->name);
	snprintf(dev->nameunit, sizeof(dev->nameunit), "%s%d", driver->name, unit);
	dev->softc = dev->own_softc = driver->size > 0 ? nb_alloc(driver->size) : NULL;
	int flags;
	if (resource_int_value(driver->name, unit, "flags", &flags) == 0)
		dev->flags = flags;
}

static void unbind(device_t dev)
{
	if (dev->sysctl_tree != NULL)
		sysctl_ctx_free(&dev->sysctls);
	if (dev->own_softc != NULL)
		nb_free(dev->own_softc);
	dev->sysctl_tree = NULL;
	dev->softc = dev->own_softc = NULL;
	dev->kobj_class = NULL;
	dev->devclass = NULL;
	dev->description[0] = '\0';
	dev->state = DS_NOTPRESENT;
}

struct nb_driver *nb_best_driver(device_t dev)
{
	struct nb_driver *best = NULL;
	int best_bid = INT_MIN;
	bool is_named = dev->wanted[0] != '\0';

	for (struct nb_driver *it = nb_drivers; it != NULL && best_bid != BUS_PROBE_SPECIFIC; it = it->next) {
		if (strcmp(it->bus, device_get_name(dev->parent)) != 0 ||
		    (is_named && strcmp(it->driver->name, dev->wanted) != 0))
			continue;
		bind(dev, it->driver);
		int bid = DEVICE_PROBE(dev);
		unbind(dev);
		if (bid <= 0 && bid > best_bid && (is_named || bid > BUS_PROBE_NOWILDCARD))
			best = it, best_bid = bid;
	}
	return best;
}

int device_probe(device_t dev)
{
	if (dev->state >= DS_ALIVE)
		return -1;
	struct nb_driver *best = nb_best_driver(dev);
	if (best == NULL) {
		BUS_PROBE_NOMATCH(dev->parent, dev);
		return ENXIO;
	}
	/* Once more, for what the probe leaves in the device. */
	bind(dev, best->driver);
	int bid = DEVICE_PROBE(dev);
	if (bid > 0) {
		unbind(dev);
		return bid;
	}
	dev->state = DS_ALIVE;
	return 0;
}

int device_attach(device_t dev)
{
	if (!dev->is_quiet)
		BUS_PRINT_CHILD(dev->parent, dev);
	dev->state = DS_ATTACHING;
	int error = DEVICE_ATTACH(dev);
	if (error != 0) {
		printf("device_attach: %s attach returned %d\n", dev->nameunit, error);
		unbind(dev);
		return error;
	}
	dev->state = DS_ATTACHED;
	return 0;
}

int device_probe_and_attach(device_t dev)
{
	int error = device_probe(dev);
	return error == 0 ? device_attach(dev) : MAX(error, 0);
}

int device_detach(device_t dev)
{
	if (dev->state != DS_ATTACHED)
		return dev->state == DS_ATTACHING ? EBUSY : 0;
	int error = DEVICE_DETACH(dev);
	if (error != 0)
		return error;
	BUS_CHILD_DETACHED(dev->parent, dev);
	unbind(dev);
	return 0;
}

device_t device_add_child(device_t dev, const char *name, int unit)
{
	device_t child = nb_alloc(sizeof(*child));

	child->parent = dev;
	child->port = dev->port;
	child->wanted_unit = unit;
	child->state = DS_NOTPRESENT;
	strlcpy(child->wanted, name ?: "", sizeof(child->wanted));
	TAILQ_INIT(&child->children);
	TAILQ_INSERT_TAIL(&dev->children, child, sibling);
	return child;
}

device_t device_find_child(device_t dev, const char *name, int unit)
{
	device_t child;

	TAILQ_FOREACH(child, &dev->children, sibling)
		if (strcmp(device_get_name(child) ?: "", name) == 0 && (unit == -1 || unit == child->unit))
			return child;
	return NULL;
}

int device_get_children(device_t dev, device_t **list, int *count)
{
	device_t child;
	int found = 0;

	TAILQ_FOREACH(child, &dev->children, sibling)
		found++;
	*list = found > 0 ? malloc(found * sizeof(**list), M_TEMP, M_NOWAIT) : NULL;
	if (found > 0 && *list == NULL)
		return ENOMEM;
	*count = 0;
	TAILQ_FOREACH(child, &dev->children, sibling)
		(*list)[(*count)++] = child;
	return 0;
}

int device_delete_child(device_t dev, device_t child)
{
	int error = device_detach(child) ?: device_delete_children(child);
	if (error != 0)
		return error;
	BUS_CHILD_DELETED(dev, child);
	nb_device_destroy(child);
	return 0;
}

int device_delete_children(device_t dev)
{
	int error = 0;

	while (error == 0 && !TAILQ_EMPTY(&dev->children))
		error = device_delete_child(dev, TAILQ_FIRST(&dev->children));
	return error;
}

int nb_device_create(void *port, device_t *made)
{
	device_t dev = device_add_child(&nb_pci_bus, NULL, nb_pci->port_unit(port));

	dev->port = port;
	dev->is_function = true;
	for (int at = 0; at < NB_PCI_HEADER; at += 4) {
		uint32_t word = pci_read_config(dev, at, 4);
		memcpy(&dev->header[at], &word, 4);
	}
	int error = device_probe(dev);
	if (error != 0)
		nb_device_destroy(dev);
	else
		*made = dev;
	return error;
}

void nb_device_destroy(device_t dev)
{
	while (!TAILQ_EMPTY(&dev->children))
		nb_device_destroy(TAILQ_FIRST(&dev->children));
	unbind(dev);
	nb_abandon_resources(dev);
	TAILQ_REMOVE(&dev->parent->children, dev, sibling);
	nb_free(dev);
}

device_t bus_generic_add_child(device_t dev, u_int order, const char *name, int unit)
{
	return device_add_child(dev, name, unit);
}

int bus_generic_probe(device_t dev)
{
	for (struct nb_driver *it = nb_drivers; it != NULL; it = it->next) {
		device_identify_t *identify = (device_identify_t *)nb_kobj_find(it->driver, "device_identify", NULL);
		if (identify != NULL && strcmp(it->bus, device_get_name(dev)) == 0)
			identify(it->driver, dev);
	}
	return 0;
}

void bus_attach_children(device_t dev)
{
	device_t child;

	TAILQ_FOREACH(child, &dev->children, sibling)
		device_probe_and_attach(child);
}

int bus_generic_attach(device_t dev)
{
	bus_attach_children(dev);
	return 0;
}

void bus_generic_driver_added(device_t dev, driver_t *driver)
{
	bus_attach_children(dev);
}

/* Stops at the first error. */
static int for_attached_children(device_t dev, int (*method)(device_t))
{
	device_t child;
	int error = 0;

	TAILQ_FOREACH(child, &dev->children, sibling)
		if (error == 0 && child->state == DS_ATTACHED)
			error = method(child);
	return error;
}

int bus_detach_children(device_t dev) { return for_attached_children(dev, device_detach); }
int bus_generic_detach(device_t dev) { return for_attached_children(dev, device_detach); }
int bus_generic_shutdown(device_t dev) { return for_attached_children(dev, DEVICE_SHUTDOWN); }
int bus_generic_suspend(device_t dev) { return for_attached_children(dev, DEVICE_SUSPEND); }
int bus_generic_resume(device_t dev) { return for_attached_children(dev, DEVICE_RESUME); }

int bus_child_present(device_t child)
{
	return nb_pci->config_read(child->port, 0, 2) == 0xffff ? 0 : -1;
}
