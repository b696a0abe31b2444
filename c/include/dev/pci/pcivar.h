/* A PCI function's configuration space. */
#pragma once

#include <sys/bus.h>

uint32_t pci_read_config(device_t dev, int offset, int width);
void pci_write_config(device_t dev, int offset, uint32_t value, int width);

#define NB_PCI_FIELD(name, type, offset)                           \
	static inline type pci_get_##name(device_t dev)            \
	{                                                          \
		return nb_pci_identity(dev, offset, sizeof(type)); \
	}
/* As the header was at the probe, so also of a device that has gone. */
uint32_t nb_pci_identity(device_t dev, int offset, int width);

NB_PCI_FIELD(devid, uint32_t, 0x00)
NB_PCI_FIELD(vendor, uint16_t, 0x00)
NB_PCI_FIELD(device, uint16_t, 0x02)
NB_PCI_FIELD(revid, uint8_t, 0x08)
NB_PCI_FIELD(progif, uint8_t, 0x09)
NB_PCI_FIELD(subclass, uint8_t, 0x0a)
NB_PCI_FIELD(class, uint8_t, 0x0b)
NB_PCI_FIELD(cachelnsz, uint8_t, 0x0c)
NB_PCI_FIELD(lattimer, uint8_t, 0x0d)
NB_PCI_FIELD(subvendor, uint16_t, 0x2c)
NB_PCI_FIELD(subdevice, uint16_t, 0x2e)
NB_PCI_FIELD(irq, uint8_t, 0x3c)
NB_PCI_FIELD(intpin, uint8_t, 0x3d)
NB_PCI_FIELD(mingnt, uint8_t, 0x3e)
NB_PCI_FIELD(maxlat, uint8_t, 0x3f)

/* Each port is function 0 in slot 0 of a bus of its own. */
uint8_t pci_get_bus(device_t dev);
static inline uint32_t pci_get_domain(device_t dev) { return 0; }
static inline uint8_t pci_get_slot(device_t dev) { return 0; }
static inline uint8_t pci_get_function(device_t dev) { return 0; }

/* A driver sees no function but its own ports. */
device_t pci_find_dbsf(uint32_t domain, uint8_t bus, uint8_t slot, uint8_t function);
device_t pci_find_bsf(uint8_t bus, uint8_t slot, uint8_t function);
device_t pci_find_device(uint16_t vendor, uint16_t device);
static inline device_t pci_find_pcie_root_port(device_t dev) { return NULL; }

int pci_enable_busmaster(device_t dev);
int pci_disable_busmaster(device_t dev);
int pci_enable_io(device_t dev, int type);
int pci_disable_io(device_t dev, int type);
void pci_save_state(device_t dev);
void pci_restore_state(device_t dev);

/* Drivers pass both signed and unsigned variables for `offset`, which may be NULL. */
int pci_find_cap(device_t dev, int id, void *offset);
int pci_find_next_cap(device_t dev, int id, int after, void *offset);
int pci_find_extcap(device_t dev, int id, void *offset);
int pci_find_next_extcap(device_t dev, int id, int after, void *offset);

#define PCI_POWERSTATE_D0 0
#define PCI_POWERSTATE_D1 1
#define PCI_POWERSTATE_D2 2
#define PCI_POWERSTATE_D3 3
#define PCI_POWERSTATE_D3_HOT 3
#define PCI_POWERSTATE_UNKNOWN (-1)

bool pci_has_pm(device_t dev);
int pci_get_powerstate(device_t dev);
int pci_set_powerstate(device_t dev, int state);
void pci_enable_pme(device_t dev);
void pci_clear_pme(device_t dev);

uint32_t pcie_read_config(device_t dev, int offset, int width);
void pcie_write_config(device_t dev, int offset, uint32_t value, int width);
/* Returns the value before. */
uint32_t pcie_adjust_config(device_t dev, int offset, uint32_t mask, uint32_t value, int width);
bool pcie_wait_for_pending_transactions(device_t dev, u_int milliseconds);
int pci_get_max_payload(device_t dev);
int pci_get_max_read_req(device_t dev);
int pci_set_max_read_req(device_t dev, int size);
bool pci_get_relaxed_ordering_enabled(device_t dev);

/* Only a CardBus card has an address in its bus's records. */
#define pci_get_ether(dev) ((uint8_t *)NULL)

int pci_msi_count(device_t dev);
int pci_msix_count(device_t dev);
int pci_msix_table_bar(device_t dev);
int pci_msix_pba_bar(device_t dev);
int pci_alloc_msi(device_t dev, int *count);
int pci_alloc_msix(device_t dev, int *count);
int pci_release_msi(device_t dev);

/* Vital product data is off: no device has any. */
static inline int pci_get_vpd_ident(device_t dev, const char **text) { return ENXIO; }
static inline int pci_get_vpd_readonly(device_t dev, const char *key, const char **text) { return ENXIO; }

/* A field counts if its flag is set. */
struct pci_device_table {
	bool match_flag_vendor, match_flag_device, match_flag_subvendor, match_flag_subdevice;
	bool match_flag_class, match_flag_subclass, match_flag_revid;
	uint16_t vendor, device, subvendor, subdevice, class_id, subclass, revid;
	uintptr_t driver_data;
	const char *descr;
};

#define NB_PCI_WANT(field, value) .match_flag_##field = true, .field = (value)
#define PCI_VENDOR(id) NB_PCI_WANT(vendor, id)
#define PCI_DEVICE(id) NB_PCI_WANT(device, id)
#define PCI_DEV(maker, id) PCI_VENDOR(maker), PCI_DEVICE(id)
#define PCI_SUBDEV(maker, id) NB_PCI_WANT(subvendor, maker), NB_PCI_WANT(subdevice, id)
#define PCI_CLASS(id) .match_flag_class = true, .class_id = (id)
#define PCI_SUBCLASS(id) NB_PCI_WANT(subclass, id)
#define PCI_REVID(id) NB_PCI_WANT(revid, id)
#define PCI_DESCR(text) .descr = (text)
#define PCI_PNP_INFO(table) MODULE_PNP_INFO("", pci, table, table, nitems(table))
#define PCI_MATCH(dev, table) pci_match_device(dev, table, nitems(table))

const struct pci_device_table *pci_match_device(device_t dev, const struct pci_device_table *table,
    size_t count);
