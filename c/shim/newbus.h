/* What the shim knows of a device. */
#pragma once

#include <sys/bus.h>
#include <sys/sysctl.h>

#include <nicbench/shim.h>

/* The part of configuration space that identifies a function. */
#define NB_PCI_HEADER 64

struct _device {
	KOBJ_FIELDS;
	/* That of the PCI function, also in its children. NULL in a probe that has no device yet. */
	void *port;
	bool is_function;
	uint8_t header[NB_PCI_HEADER] __aligned(4);
	uint32_t saved_header[NB_PCI_HEADER / 4];
	/* The messages that pci_alloc_msi or pci_alloc_msix has granted. */
	int msi_vectors;
	LIST_HEAD(, resource) resources;

	device_t parent;
	TAILQ_HEAD(, _device) children;
	TAILQ_ENTRY(_device) sibling;

	/* Only drivers of this name may take it, if it is not empty. */
	char wanted[32];
	int wanted_unit;
	devclass_t devclass;
	int unit;
	char nameunit[48];
	char description[128];
	device_state_t state;
	uint32_t flags;
	bool is_quiet;
	void *ivars;
	struct iflib_ctx *iflib;
	void *softc;
	/* What newbus has allocated as the softc. */
	void *own_softc;
	struct sysctl_ctx_list sysctls;
	struct sysctl_oid *sysctl_tree;
};

/* The bus that has every port as a child. */
extern struct _device nb_pci_bus;

/* The drivers that are loaded. */
extern struct nb_driver *nb_drivers;

/* Makes the device of a port, and probes it. device_attach comes next. */
int nb_device_create(void *port, device_t *dev);

/* Frees a device that is not attached, with its children. */
void nb_device_destroy(device_t dev);

/* The best driver for a device, or NULL. It is left with none. */
struct nb_driver *nb_best_driver(device_t dev);

/* The address of a method, as "device_attach", of the PCI driver that was last chosen. Or 0. */
uintptr_t nb_device_method(const char *method);

/* Leaves the resources that a driver has not released to the leak checks. */
void nb_abandon_resources(device_t dev);

/* Gives registers a handle, and takes it away. */
bus_space_handle_t nb_window_open(const struct nb_pci_bar *bar, int index);
void nb_window_close(bus_space_handle_t handle);
