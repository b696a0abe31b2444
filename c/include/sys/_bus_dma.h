/* The handles of bus_dma(9). */
#pragma once

typedef struct bus_dma_tag *bus_dma_tag_t;
typedef struct bus_dmamap *bus_dmamap_t;
