/* Configuration space, and its capabilities. */
#include "newbus.h"

#include <machine/resource.h>
#include <dev/pci/pcireg.h>
#include <dev/pci/pcivar.h>

/* More than fit in configuration space: a list that loops, or a device that has gone, ends here. */
#define MAX_CAPABILITIES 48
#define MAX_EXTENDED_CAPABILITIES 480

static uint32_t all_ones(int width)
{
	return UINT32_MAX >> (32 - 8 * width);
}

/* A bus, a bridge and a function that is only being probed have nothing behind their header. */
static bool can_reach(device_t dev, int offset, int width)
{
	if (width != 1 && width != 2 && width != 4)
		panic("a PCI configuration access has a width of %d; use 1, 2 or 4", width);
	return dev->is_function && dev->port != NULL && offset >= 0 && offset + width <= PCIE_REGMAX + 1;
}

uint32_t nb_pci_identity(device_t dev, int offset, int width)
{
	uint32_t value = 0;

	if (!dev->is_function || offset < 0 || offset + width > NB_PCI_HEADER)
		return all_ones(width);
	memcpy(&value, &dev->header[offset], width);
	return value;
}

uint32_t pci_read_config(device_t dev, int offset, int width)
{
	if (!can_reach(dev, offset, width))
		return nb_pci_identity(dev, offset, width);
	return nb_pci->config_read(dev->port, offset, width);
}

void pci_write_config(device_t dev, int offset, uint32_t value, int width)
{
	if (can_reach(dev, offset, width))
		nb_pci->config_write(dev->port, offset, width, value & all_ones(width));
}

static uint32_t adjust(device_t dev, int offset, uint32_t mask, uint32_t value, int width)
{
	uint32_t before = pci_read_config(dev, offset, width);

	pci_write_config(dev, offset, (before & ~mask) | (value & mask), width);
	return before;
}

static int set_command(device_t dev, uint16_t bit, bool on)
{
	if (bit == 0)
		return EINVAL;
	adjust(dev, PCIR_COMMAND, bit, on ? bit : 0, 2);
	return 0;
}

static uint16_t decoding_of(int type)
{
	return type == SYS_RES_IOPORT ? PCIM_CMD_PORTEN : type == SYS_RES_MEMORY ? PCIM_CMD_MEMEN : 0;
}

int pci_enable_busmaster(device_t dev) { return set_command(dev, PCIM_CMD_BUSMASTEREN, true); }
int pci_disable_busmaster(device_t dev) { return set_command(dev, PCIM_CMD_BUSMASTEREN, false); }
int pci_enable_io(device_t dev, int type) { return set_command(dev, decoding_of(type), true); }
int pci_disable_io(device_t dev, int type) { return set_command(dev, decoding_of(type), false); }

void pci_save_state(device_t dev)
{
	for (size_t word = 0; word < nitems(dev->saved_header); word++)
		dev->saved_header[word] = pci_read_config(dev, 4 * word, 4);
}

void pci_restore_state(device_t dev)
{
	const uint32_t *saved = dev->saved_header;

	if (saved[0] == 0)
		saved = (const uint32_t *)dev->header;
	pci_set_powerstate(dev, PCI_POWERSTATE_D0);
	for (int at = PCIR_CACHELNSZ; at < NB_PCI_HEADER; at += 4)
		if (pci_read_config(dev, at, 4) != saved[at / 4])
			pci_write_config(dev, at, saved[at / 4], 4);
	pci_write_config(dev, PCIR_COMMAND, saved[PCIR_COMMAND / 4], 2);
}

static int found_at(int at, void *offset)
{
	if (offset != NULL)
		*(int *)offset = at;
	return 0;
}

/* `link` is where the offset of the next capability is. */
static int find_from(device_t dev, int id, int link, void *offset)
{
	for (int step = 0; step < MAX_CAPABILITIES; step++) {
		int at = pci_read_config(dev, link, 1) & ~3;
		if (at < NB_PCI_HEADER)
			break;
		if (pci_read_config(dev, at + PCICAP_ID, 1) == (uint32_t)id)
			return found_at(at, offset);
		link = at + PCICAP_NEXTPTR;
	}
	return ENOENT;
}

int pci_find_cap(device_t dev, int id, void *offset)
{
	if (!dev->is_function || !(nb_pci_identity(dev, PCIR_STATUS, 2) & PCIM_STATUS_CAPPRESENT))
		return ENXIO;
	return find_from(dev, id, PCIR_CAP_PTR, offset);
}

int pci_find_next_cap(device_t dev, int id, int after, void *offset)
{
	return find_from(dev, id, after + PCICAP_NEXTPTR, offset);
}

static int find_extended_from(device_t dev, int id, int at, void *offset)
{
	for (int step = 0; step < MAX_EXTENDED_CAPABILITIES && at >= PCIR_EXTCAP; step++) {
		uint32_t header = pci_read_config(dev, at, 4);
		if (header == 0 || header == UINT32_MAX)
			break;
		if (PCI_EXTCAP_ID(header) == (uint32_t)id)
			return found_at(at, offset);
		at = PCI_EXTCAP_NEXTPTR(header) & ~3;
	}
	return ENOENT;
}

/* 0 if the function lacks it. */
static int capability(device_t dev, int id)
{
	int at = 0;

	pci_find_cap(dev, id, &at);
	return at;
}

int pci_find_extcap(device_t dev, int id, void *offset)
{
	return capability(dev, PCIY_EXPRESS) ? find_extended_from(dev, id, PCIR_EXTCAP, offset) : ENXIO;
}

int pci_find_next_extcap(device_t dev, int id, int after, void *offset)
{
	return find_extended_from(dev, id, PCI_EXTCAP_NEXTPTR(pci_read_config(dev, after, 4)) & ~3, offset);
}

bool pci_has_pm(device_t dev)
{
	return capability(dev, PCIY_PMG) != 0;
}

int pci_get_powerstate(device_t dev)
{
	int at = capability(dev, PCIY_PMG);
	return at ? pci_read_config(dev, at + PCIR_POWER_STATUS, 2) & PCIM_PSTAT_DMASK : PCI_POWERSTATE_D0;
}

static void adjust_power(device_t dev, uint16_t mask, uint16_t value)
{
	int at = capability(dev, PCIY_PMG);

	/* Writing PME's status back would clear it. */
	if (at != 0)
		adjust(dev, at + PCIR_POWER_STATUS, mask | PCIM_PSTAT_PME, value, 2);
}

int pci_set_powerstate(device_t dev, int state)
{
	if (!pci_has_pm(dev))
		return EOPNOTSUPP;
	if (state < PCI_POWERSTATE_D0 || state > PCI_POWERSTATE_D3)
		return EINVAL;
	if (state != pci_get_powerstate(dev)) {
		adjust_power(dev, PCIM_PSTAT_DMASK, state);
		/* The longest that a change of state may take. */
		DELAY(10000);
	}
	return 0;
}

void pci_enable_pme(device_t dev) { adjust_power(dev, PCIM_PSTAT_PMEENABLE, PCIM_PSTAT_PMEENABLE | PCIM_PSTAT_PME); }
void pci_clear_pme(device_t dev) { adjust_power(dev, PCIM_PSTAT_PMEENABLE, PCIM_PSTAT_PME); }

uint32_t pcie_read_config(device_t dev, int offset, int width)
{
	int at = capability(dev, PCIY_EXPRESS);
	return at ? pci_read_config(dev, at + offset, width) : all_ones(width);
}

void pcie_write_config(device_t dev, int offset, uint32_t value, int width)
{
	int at = capability(dev, PCIY_EXPRESS);

	if (at != 0)
		pci_write_config(dev, at + offset, value, width);
}

uint32_t pcie_adjust_config(device_t dev, int offset, uint32_t mask, uint32_t value, int width)
{
	int at = capability(dev, PCIY_EXPRESS);
	return at ? adjust(dev, at + offset, mask, value, width) : all_ones(width);
}

/* 0 without PCI Express. */
static uint16_t express_word(device_t dev, int offset)
{
	return capability(dev, PCIY_EXPRESS) ? pcie_read_config(dev, offset, 2) : 0;
}

bool pcie_wait_for_pending_transactions(device_t dev, u_int milliseconds)
{
	while (express_word(dev, PCIER_DEVICE_STA) & PCIEM_STA_TRANSACTION_PND) {
		if (milliseconds-- == 0)
			return false;
		pause_sbt("pcietp", SBT_1MS, 0, 0);
	}
	return true;
}

static int size_in(device_t dev, uint16_t field)
{
	if (capability(dev, PCIY_EXPRESS) == 0)
		return 0;
	return 128 << ((express_word(dev, PCIER_DEVICE_CTL) & field) >> __builtin_ctz(field));
}

int pci_get_max_payload(device_t dev) { return size_in(dev, PCIEM_CTL_MAX_PAYLOAD); }
int pci_get_max_read_req(device_t dev) { return size_in(dev, PCIEM_CTL_MAX_READ_REQUEST); }

int pci_set_max_read_req(device_t dev, int size)
{
	int doublings = fls(MIN(MAX(size, 128), 4096) / 128) - 1;

	pcie_adjust_config(dev, PCIER_DEVICE_CTL, PCIEM_CTL_MAX_READ_REQUEST,
	    doublings << __builtin_ctz(PCIEM_CTL_MAX_READ_REQUEST), 2);
	return capability(dev, PCIY_EXPRESS) ? 128 << doublings : 0;
}

bool pci_get_relaxed_ordering_enabled(device_t dev)
{
	return express_word(dev, PCIER_DEVICE_CTL) & PCIEM_CTL_RELAXED_ORD_ENABLE;
}

static int msix_bar(device_t dev, int field)
{
	int at = capability(dev, PCIY_MSIX);
	return at ? PCIR_BAR((int)(pci_read_config(dev, at + field, 4) & PCIM_MSIX_BIR_MASK)) : -1;
}

int pci_msix_table_bar(device_t dev) { return msix_bar(dev, PCIR_MSIX_TABLE); }
int pci_msix_pba_bar(device_t dev) { return msix_bar(dev, PCIR_MSIX_PBA); }

uint8_t pci_get_bus(device_t dev)
{
	return dev->is_function ? dev->unit + 1 : 0;
}

device_t pci_find_bsf(uint8_t bus, uint8_t slot, uint8_t function)
{
	device_t dev;

	TAILQ_FOREACH(dev, &nb_pci_bus.children, sibling)
		if (pci_get_bus(dev) == bus && slot == 0 && function == 0)
			break;
	return dev;
}

device_t pci_find_dbsf(uint32_t domain, uint8_t bus, uint8_t slot, uint8_t function)
{
	return domain == 0 ? pci_find_bsf(bus, slot, function) : NULL;
}

device_t pci_find_device(uint16_t vendor, uint16_t device)
{
	device_t dev;

	TAILQ_FOREACH(dev, &nb_pci_bus.children, sibling)
		if (pci_get_vendor(dev) == vendor && pci_get_device(dev) == device)
			break;
	return dev;
}

const struct pci_device_table *pci_match_device(device_t dev, const struct pci_device_table *table, size_t count)
{
#define FITS(field, value) (!it->match_flag_##field || it->value == pci_get_##field(dev))
	for (const struct pci_device_table *it = table; it < table + count; it++)
		if (FITS(vendor, vendor) && FITS(device, device) && FITS(subvendor, subvendor) &&
		    FITS(subdevice, subdevice) && FITS(class, class_id) && FITS(subclass, subclass) &&
		    FITS(revid, revid))
			return it;
	return NULL;
}
