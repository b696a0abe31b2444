/* A function's BARs and interrupt lines, as resources. */
#include "newbus.h"

#include <machine/bus.h>
#include <dev/pci/pcireg.h>
#include <dev/pci/pcivar.h>

struct resource {
	LIST_ENTRY(resource) link;
	device_t dev;
	int type, rid;
	u_int flags;
	rman_res_t start, size;
	/* Only of a BAR. */
	void *mapping;
	bus_space_handle_t handle;
};

bus_space_tag_t rman_get_bustag(struct resource *it)
{
	return it->type == SYS_RES_IOPORT ? X86_BUS_SPACE_IO : X86_BUS_SPACE_MEM;
}

bus_space_handle_t rman_get_bushandle(struct resource *it) { return it->handle; }
device_t rman_get_device(struct resource *it) { return it->dev; }
int rman_get_type(struct resource *it) { return it->type; }
int rman_get_rid(struct resource *it) { return it->rid; }
u_int rman_get_flags(struct resource *it) { return it->flags; }
rman_res_t rman_get_start(struct resource *it) { return it->start; }
rman_res_t rman_get_end(struct resource *it) { return it->start + it->size - 1; }
rman_res_t rman_get_size(struct resource *it) { return it->size; }

static bool map_bar(struct resource *wanted)
{
	device_t dev = wanted->dev;
	int rid = wanted->rid, index = PCI_RID2BAR(rid);
	struct nb_pci_bar bar;

	if (rid < PCIR_BAR(0) || rid > PCIR_BAR(PCIR_MAX_BAR_0) || rid % 4 != 0)
		return false;
	uint32_t low = nb_pci_identity(dev, rid, 4);
	if (wanted->type != (PCI_BAR_IO(low) ? SYS_RES_IOPORT : SYS_RES_MEMORY) ||
	    nb_pci->bar_map(dev->port, index, &bar) != 0)
		return false;
	wanted->mapping = bar.handle;
	wanted->handle = nb_window_open(&bar, index);
	wanted->size = bar.size;
	wanted->start = low & (PCI_BAR_IO(low) ? PCIM_BAR_IO_BASE : PCIM_BAR_MEM_BASE);
	if (PCI_BAR_MEM(low) && (low & PCIM_BAR_MEM_TYPE) == PCIM_BAR_MEM_64)
		wanted->start |= (rman_res_t)nb_pci_identity(dev, rid + 4, 4) << 32;
	return true;
}

struct resource *bus_alloc_resource_any(device_t dev, int type, int *rid, u_int flags)
{
	struct resource wanted = {
		.dev = dev, .type = type, .rid = *rid, .flags = (flags | RF_ALLOCATED) & ~RF_ACTIVE,
		.start = *rid, .size = 1,
	}, *held;

	if (!dev->is_function || dev->port == NULL)
		return NULL;
	LIST_FOREACH(held, &dev->resources, link)
		if (held->type == type && held->rid == *rid)
			return NULL;
	if (type == SYS_RES_IRQ ? *rid < 0 : !map_bar(&wanted))
		return NULL;
	held = nb_alloc(sizeof(*held));
	*held = wanted;
	LIST_INSERT_HEAD(&dev->resources, held, link);
	if (flags & RF_ACTIVE)
		bus_activate_resource(dev, type, *rid, held);
	return held;
}

/* A BAR comes whole, where it is. */
struct resource *bus_alloc_resource(device_t dev, int type, int *rid, rman_res_t start,
    rman_res_t end, rman_res_t count, u_int flags)
{
	return bus_alloc_resource_any(dev, type, rid, flags);
}

struct resource *bus_alloc_resource_anywhere(device_t dev, int type, int *rid, rman_res_t count,
    u_int flags)
{
	return bus_alloc_resource_any(dev, type, rid, flags);
}

int bus_activate_resource(device_t dev, int type, int rid, struct resource *it)
{
	it->flags |= RF_ACTIVE;
	return it->type == SYS_RES_IRQ ? 0 : pci_enable_io(dev, it->type);
}

static void forget(struct resource *it)
{
	if (it->mapping != NULL)
		nb_window_close(it->handle);
	LIST_REMOVE(it, link);
}

int nb_bus_release_resource(device_t dev, struct resource *it)
{
	struct resource *held;

	LIST_FOREACH(held, &dev->resources, link)
		if (held == it)
			break;
	if (held == NULL)
		panic("bus_release_resource: %s does not hold this resource", dev->nameunit);
	forget(it);
	if (it->mapping != NULL)
		nb_pci->bar_release(it->mapping);
	nb_free(it);
	return 0;
}

int (bus_release_resource)(device_t dev, int type, int rid, struct resource *it)
{
	return nb_bus_release_resource(dev, it);
}

int bus_alloc_resources(device_t dev, struct resource_spec *specs, struct resource **resources)
{
	for (int i = 0; specs[i].type != -1; i++)
		resources[i] = NULL;
	for (int i = 0; specs[i].type != -1; i++) {
		resources[i] = bus_alloc_resource_any(dev, specs[i].type, &specs[i].rid, specs[i].flags);
		if (resources[i] == NULL && !(specs[i].flags & RF_OPTIONAL)) {
			bus_release_resources(dev, specs, resources);
			return ENXIO;
		}
	}
	return 0;
}

void bus_release_resources(device_t dev, const struct resource_spec *specs, struct resource **resources)
{
	for (int i = 0; specs[i].type != -1; i++) {
		if (resources[i] != NULL)
			nb_bus_release_resource(dev, resources[i]);
		resources[i] = NULL;
	}
}

void nb_abandon_resources(device_t dev)
{
	while (!LIST_EMPTY(&dev->resources)) {
		struct resource *it = LIST_FIRST(&dev->resources);
		forget(it);
		/* One leak is left of each, to be found with its line: the mapping, or else the record. */
		if (it->mapping != NULL)
			nb_free(it);
	}
}
