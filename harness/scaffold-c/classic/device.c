/* What the bus asks of the driver: probe, attach, detach, suspend and resume. */
#include "driver.h"

#include "miibus_if.h"

static int
nic_probe(device_t dev)
{
	if (pci_get_vendor(dev) != VENDOR_ID || pci_get_device(dev) != DEVICE_ID)
		return (ENXIO);
	device_set_desc(dev, "Intel 82540EM");
	return (BUS_PROBE_DEFAULT);
}

/* It also undoes an attach that failed, so it takes nothing for granted. The bench fails each step. */
static int
nic_detach(device_t dev)
{
	struct nic *sc = device_get_softc(dev);

	if (device_is_attached(dev)) {
		ether_ifdetach(sc->ifp);
		sx_xlock(&sc->control);
		interface_stop(sc);
		sx_xunlock(&sc->control);
		taskqueue_drain(taskqueue_thread, &sc->restart);
	}
	if (sc->handler != NULL)
		bus_teardown_intr(dev, sc->irq, sc->handler);
	device_delete_children(dev);
	tcp_lro_free(&sc->lro);
	if (sc->ifp != NULL)
		if_free(sc->ifp);
	ring_free(&sc->rx);
	ring_free(&sc->tx);
	if (sc->irq != NULL)
		bus_release_resource(dev, SYS_RES_IRQ, 0, sc->irq);
	if (sc->registers != NULL)
		bus_release_resource(dev, SYS_RES_MEMORY, PCIR_BAR(0), sc->registers);
	mtx_destroy(&sc->rx_lock);
	mtx_destroy(&sc->lock);
	sx_destroy(&sc->control);
	return (0);
}

static int
set_up(struct nic *sc)
{
	int bar = PCIR_BAR(0), line = 0, error;
	uint8_t address[ETHER_ADDR_LEN];

	/* The last owner may have died with its rings running. */
	pci_disable_busmaster(sc->dev);
	sc->registers = bus_alloc_resource_any(sc->dev, SYS_RES_MEMORY, &bar, RF_ACTIVE);
	sc->irq = bus_alloc_resource_any(sc->dev, SYS_RES_IRQ, &line, RF_ACTIVE | RF_SHAREABLE);
	if (sc->registers == NULL || sc->irq == NULL)
		return (ENXIO);
	if ((error = chip_reset(sc)) != 0 ||
	    (error = chip_read_address(sc, address)) != 0 ||
	    (error = ring_alloc(sc, &sc->tx, TX_SEGMENTS)) != 0 ||
	    (error = ring_alloc(sc, &sc->rx, 1)) != 0)
		return (error);
	sc->ifp = if_alloc(IFT_ETHER);
	error = bus_setup_intr(sc->dev, sc->irq, INTR_TYPE_NET | INTR_MPSAFE, NULL,
	    interface_interrupt, sc, &sc->handler);
	return (error != 0 ? error : interface_attach(sc, address));
}

static int
nic_attach(device_t dev)
{
	struct nic *sc = device_get_softc(dev);
	int error;

	sc->dev = dev;
	sx_init(&sc->control, "nic control");
	mtx_init(&sc->lock, "nic", NULL, MTX_DEF);
	mtx_init(&sc->rx_lock, "nic rx", NULL, MTX_DEF);
	callout_init_mtx(&sc->timer, &sc->lock, 0);
	error = set_up(sc);
	if (error != 0)
		nic_detach(dev);
	return (error);
}

static int
nic_suspend(device_t dev)
{
	struct nic *sc = device_get_softc(dev);

	sx_xlock(&sc->control);
	interface_stop(sc);
	sx_xunlock(&sc->control);
	return (0);
}

static int
nic_resume(device_t dev)
{
	struct nic *sc = device_get_softc(dev);

	sx_xlock(&sc->control);
	if (if_getflags(sc->ifp) & IFF_UP)
		interface_start(sc);
	sx_xunlock(&sc->control);
	return (0);
}

static device_method_t nic_methods[] = {
	DEVMETHOD(device_probe, nic_probe),
	DEVMETHOD(device_attach, nic_attach),
	DEVMETHOD(device_detach, nic_detach),
	DEVMETHOD(device_suspend, nic_suspend),
	DEVMETHOD(device_resume, nic_resume),
	DEVMETHOD(miibus_readreg, chip_read_phy),
	DEVMETHOD(miibus_writereg, chip_write_phy),
	DEVMETHOD(miibus_linkchg, interface_link_changed),
	DEVMETHOD_END
};

static driver_t nic_driver = { "sample", nic_methods, sizeof(struct nic) };

DRIVER_MODULE(sample, pci, nic_driver, NULL, NULL);
DRIVER_MODULE(miibus, sample, miibus_driver, NULL, NULL);
MODULE_DEPEND(sample, ether, 1, 1, 1);
MODULE_DEPEND(sample, miibus, 1, 1, 1);
MODULE_DEPEND(sample, pci, 1, 1, 1);
