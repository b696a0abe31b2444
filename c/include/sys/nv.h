/* Name and value lists serve only SR-IOV, which is off. */
#pragma once

typedef struct nvlist nvlist_t;
