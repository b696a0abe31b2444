/* Drivers include this by habit. A name that one uses from it is reported as missing. */
#pragma once

#include <sys/param.h>

/* Behind an IOMMU no device can reach a physical address, so DMA to this one is a finding. */
#define vtophys(address) ((uint64_t)(uintptr_t)(address))
