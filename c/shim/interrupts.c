/* The interrupts that a driver sets up for itself. */
#include "ifnet.h"
#include "newbus.h"

#include <dev/pci/pcireg.h>
#include <dev/pci/pcivar.h>
#include <sys/rman.h>

uintptr_t nb_last_handler;

int pci_msi_count(device_t dev)
{
	int at;

	if (pci_find_cap(dev, PCIY_MSI, &at) != 0)
		return 0;
	return 1 << (pci_read_config(dev, at + PCIR_MSI_CTRL, 2) & PCIM_MSICTRL_MMC_MASK) / 2;
}

int pci_msix_count(device_t dev)
{
	int at;

	if (pci_find_cap(dev, PCIY_MSIX, &at) != 0)
		return 0;
	return (pci_read_config(dev, at + PCIR_MSIX_CTRL, 2) & PCIM_MSIXCTRL_TABLE_SIZE) + 1;
}

static int reserve(device_t dev, nb_iflib_interrupt_mode_t mode, int *count)
{
	uint32_t granted = MAX(*count, 0);
	int error = nb_services->classic->messages_alloc(dev->port, mode, &granted);

	if (error == 0)
		*count = dev->msi_vectors = granted;
	return error;
}

int pci_alloc_msi(device_t dev, int *count)
{
	return reserve(dev, NB_IFLIB_INTERRUPT_MODE_MSI, count);
}

int pci_alloc_msix(device_t dev, int *count)
{
	return reserve(dev, NB_IFLIB_INTERRUPT_MODE_MSIX, count);
}

int pci_release_msi(device_t dev)
{
	int error = nb_services->classic->messages_release(dev->port);

	if (error == 0)
		dev->msi_vectors = 0;
	return error;
}

/* Resource 0 is the legacy line, and the messages count from 1. */
static uint32_t vector_of(struct resource *irq)
{
	return MAX(rman_get_rid(irq) - 1, 0);
}

int bus_setup_intr(device_t dev, struct resource *irq, int flags __unused, driver_filter_t *filter,
    driver_intr_t *handler, void *argument, void **cookie)
{
	struct nb_classic_handler code = { filter, handler, argument };
	int error;

	if (irq == NULL || (filter == NULL && handler == NULL) || (rman_get_rid(irq) > 0) != (dev->msi_vectors > 0))
		return EINVAL;
	error = nb_services->classic->interrupt_setup(dev->port, vector_of(irq), code);
	if (error != 0)
		return error;
	if (vector_of(irq) == 0)
		nb_last_handler = handler != NULL ? (uintptr_t)handler : (uintptr_t)filter;
	if (cookie != NULL)
		*cookie = irq;
	return 0;
}

int bus_teardown_intr(device_t dev, struct resource *irq, void *cookie)
{
	if (irq == NULL || cookie != irq)
		return EINVAL;
	nb_may_sleep("calls bus_teardown_intr");
	return nb_services->classic->interrupt_teardown(dev->port, vector_of(irq));
}

/* Handlers are threads, which the system places and the stack names. */
int bus_bind_intr(device_t dev __unused, struct resource *irq, int cpu __unused)
{
	return irq != NULL ? 0 : EINVAL;
}

int bus_describe_intr(device_t dev __unused, struct resource *irq, void *cookie, const char *format __unused, ...)
{
	return irq != NULL && cookie == irq ? 0 : EINVAL;
}
