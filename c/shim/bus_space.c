/* Register accesses. A handle holds the number of a window, and below it an offset. */
#include "newbus.h"

#include <machine/bus.h>

#define OFFSET_BITS 40
/* Six BARs for each of eight ports. */
#define WINDOWS 48
/* Makes a handle that is used as a pointer fault. */
#define NO_ADDRESS (1ULL << 62)

static struct window {
	struct nb_pci_bar bar;
	int index;
} windows[WINDOWS];

static uint64_t number_in(bus_space_handle_t at)
{
	return (at ^ NO_ADDRESS) >> OFFSET_BITS;
}

bus_space_handle_t nb_window_open(const struct nb_pci_bar *bar, int index)
{
	for (uint64_t number = 0; number < WINDOWS; number++) {
		if (windows[number].bar.handle == NULL) {
			windows[number] = (struct window){ *bar, index };
			return NO_ADDRESS | number << OFFSET_BITS;
		}
	}
	nb_unsupported("more than 48 mapped BARs");
}

void nb_window_close(bus_space_handle_t handle)
{
	windows[number_in(handle)].bar.handle = NULL;
}

static inline const struct nb_pci_bar *reach(bus_space_handle_t at, unsigned width, uint64_t *offset)
{
	uint64_t number = number_in(at);

	*offset = at & ((1ULL << OFFSET_BITS) - 1);
	if (__predict_false(number >= WINDOWS))
		panic("bus_space: the handle is not that of a BAR");
	const struct window *window = &windows[number];
	if (__predict_false(window->bar.handle == NULL))
		panic("bus_space: offset %#jx of BAR %d is used after its release", (uintmax_t)*offset, window->index);
	if (__predict_false(*offset + width > window->bar.size))
		panic("bus_space: %u bytes at offset %#jx lie outside BAR %d, which has %#jx", width,
		    (uintmax_t)*offset, window->index, (uintmax_t)window->bar.size);
	return &window->bar;
}

/* The stack takes aligned accesses of up to four bytes. Others go as two halves, the low one first. */
static inline bool needs_halving(uint64_t offset, unsigned width)
{
	return __predict_false(width == 8 || (offset & (width - 1)) != 0);
}

uint64_t nb_bus_read(bus_space_handle_t at, unsigned width)
{
	uint64_t offset;
	const struct nb_pci_bar *bar = reach(at, width, &offset);

	if (needs_halving(offset, width)) {
		uint64_t low = nb_bus_read(at, width / 2);
		return low | nb_bus_read(at + width / 2, width / 2) << 4 * width;
	}
	if (bar->direct == NULL)
		return nb_pci->bar_read(bar->handle, offset, width);
	volatile void *where = bar->direct + offset;
	return width == 4 ? *(volatile uint32_t *)where :
	    width == 2 ? *(volatile uint16_t *)where : *(volatile uint8_t *)where;
}

void nb_bus_write(bus_space_handle_t at, unsigned width, uint64_t value)
{
	uint64_t offset;
	const struct nb_pci_bar *bar = reach(at, width, &offset);

	if (needs_halving(offset, width)) {
		nb_bus_write(at, width / 2, value & ((1ULL << 4 * width) - 1));
		nb_bus_write(at + width / 2, width / 2, value >> 4 * width);
	} else if (bar->direct == NULL) {
		nb_pci->bar_write(bar->handle, offset, width, value);
	} else if (width == 4) {
		*(volatile uint32_t *)(bar->direct + offset) = value;
	} else if (width == 2) {
		*(volatile uint16_t *)(bar->direct + offset) = value;
	} else {
		*(volatile uint8_t *)(bar->direct + offset) = value;
	}
}
