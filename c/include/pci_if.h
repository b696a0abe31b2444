/* PCI's methods are plain functions here. */
#pragma once

#include <dev/pci/pcivar.h>
