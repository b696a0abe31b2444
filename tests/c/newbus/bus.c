/* Tries newbus, PCI and bus_space on an 82540 that has been reset. Each fault marks its line. */
#include "nic.h"

#include <sys/malloc.h>
#include <dev/pci/pcireg.h>
#include <dev/pci/pcivar.h>

#define EXPECT(holds) ((holds) ? (void)0 : panic("it is not so that %s", #holds))

static int
answer(device_t dev)
{
	return 0;
}

static int
bid_low(device_t dev)
{
	return BUS_PROBE_GENERIC;
}

static int
bid_high(device_t dev)
{
	return device_get_ivars(dev) != NULL ? BUS_PROBE_DEFAULT : ENXIO;
}

static device_method_t plain_methods[] = {
	DEVMETHOD(device_probe, bid_low),
	DEVMETHOD(device_attach, answer),
	DEVMETHOD(device_detach, answer),
	DEVMETHOD_END
};
static device_method_t fancy_methods[] = { DEVMETHOD(device_probe, bid_high), DEVMETHOD_END };

DEFINE_CLASS_0(plain, plain_driver, plain_methods, 0);
DEFINE_CLASS_1(fancy, fancy_driver, fancy_methods, 8, plain_driver);
DRIVER_MODULE(plain, demo, plain_driver, NULL, NULL);

/* As FreeBSD 13 has it. */
static devclass_t fancy_devclass;
DRIVER_MODULE(fancy, demo, fancy_driver, fancy_devclass, NULL, NULL);

static void
try_children(device_t dev)
{
	device_t children[3];

	for (int i = 0; i < 3; i++)
		children[i] = device_add_child(dev, NULL, -1);
	device_set_ivars(children[1], dev);
	bus_generic_attach(dev);
	EXPECT(strcmp(device_get_nameunit(children[0]), "plain0") == 0);
	EXPECT(strcmp(device_get_nameunit(children[2]), "plain1") == 0);
	EXPECT(devclass_get_device(fancy_devclass, 0) == children[1] && device_is_attached(children[1]));
	EXPECT(*(uint64_t *)device_get_softc(children[1]) == 0);
	EXPECT(device_delete_children(dev) == 0 && device_find_child(dev, "fancy", -1) == NULL);
}

static void
try_configuration(device_t dev)
{
	static const struct pci_device_table table[] = {
		{ PCI_DEV(0x8086, 0x10d3) }, { PCI_DEV(0x8086, 0x100e), PCI_CLASS(PCIC_NETWORK) },
	};
	int at;

	EXPECT(PCI_MATCH(dev, table) == &table[1]);
	EXPECT(pci_find_device(0x8086, 0x100e) == dev);
	EXPECT(pci_find_cap(dev, PCIY_EXPRESS, &at) != 0 && pci_msix_table_bar(dev) == -1);
	pci_save_state(dev);
	pci_disable_io(dev, SYS_RES_MEMORY);
	EXPECT(!(pci_read_config(dev, PCIR_COMMAND, 2) & PCIM_CMD_MEMEN));
	pci_restore_state(dev);
	EXPECT(pci_read_config(dev, PCIR_COMMAND, 2) & PCIM_CMD_MEMEN);
}

void
try_bus(device_t dev, struct resource *memory)
{
	int fault = 0, rid = PCIR_BAR(0);
	uint32_t words[2];

	try_children(dev);
	try_configuration(dev);
	EXPECT(bus_alloc_resource_any(dev, SYS_RES_MEMORY, &rid, RF_ACTIVE) == NULL);
	rid = PCIR_BAR(2);
	EXPECT(bus_alloc_resource_any(dev, SYS_RES_MEMORY, &rid, RF_ACTIVE) == NULL);
	struct resource *ports = bus_alloc_resource_any(dev, SYS_RES_IOPORT, &rid, RF_ACTIVE); /* 1 */
	bus_space_handle_t window = rman_get_bushandle(ports);

	/* The first port names a register, and the second reaches it. */
	bus_write_4(ports, 0, MTA(1));
	bus_space_write_4(X86_BUS_SPACE_IO, window + 4, 0, 0x88776655);
	bus_write_4(memory, MTA(0), 0x44332211);
	bus_read_region_4(memory, MTA(0), words, 2);
	EXPECT(words[0] == 0x44332211 && words[1] == 0x88776655);
	EXPECT(bus_read_8(memory, MTA(0)) == 0x8877665544332211 && bus_read_4(memory, MTA(0) + 1) == 0x55443322);

	TUNABLE_INT_FETCH("hw.bus.fault", &fault);
	if (fault == 1)
		return;
	if (fault == 2)
		bus_read_4(memory, rman_get_size(memory)); /* 2 */
	bus_release_resource(dev, ports);
	if (fault == 3)
		bus_space_read_4(X86_BUS_SPACE_IO, window, 0); /* 3 */
	if (fault == 4)
		bus_release_resource(dev, SYS_RES_IOPORT, rid, ports); /* 4 */
}
