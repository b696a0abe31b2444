/* io-sock's SMMU manager is off: the stack itself puts each device behind an IOMMU. */
#pragma once

#include <sys/types.h>

static inline void add_mmio_smmu(off_t address, size_t length) { }
static inline void del_mmio_smmu(off_t address, size_t length) { }
