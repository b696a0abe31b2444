/* bus_space: a device's registers, in memory or at I/O ports. */
#pragma once

#include <machine/_bus.h>
#include <machine/cpufunc.h>
#include <sys/rman.h>

#define X86_BUS_SPACE_IO 0
#define X86_BUS_SPACE_MEM 1

#define BUS_SPACE_MAXADDR_24BIT 0xffffffUL
#define BUS_SPACE_MAXADDR_32BIT 0xffffffffUL
#define BUS_SPACE_MAXADDR_36BIT 0xfffffffffUL
#define BUS_SPACE_MAXADDR_40BIT 0xffffffffffUL
#define BUS_SPACE_MAXADDR_46BIT 0x3fffffffffffUL
#define BUS_SPACE_MAXADDR_48BIT 0xffffffffffffUL
#define BUS_SPACE_MAXADDR 0xffffffffffffffffUL
#define BUS_SPACE_MAXSIZE_24BIT 0xffffffUL
#define BUS_SPACE_MAXSIZE_32BIT 0xffffffffUL
#define BUS_SPACE_MAXSIZE 0xffffffffffffffffUL
#define BUS_SPACE_UNRESTRICTED (~0)

#define BUS_SPACE_BARRIER_READ 0x01
#define BUS_SPACE_BARRIER_WRITE 0x02

/* `at` is a handle plus an offset. */
uint64_t nb_bus_read(bus_space_handle_t at, unsigned width);
void nb_bus_write(bus_space_handle_t at, unsigned width, uint64_t value);

static inline void
bus_space_barrier(bus_space_tag_t tag, bus_space_handle_t handle, bus_size_t offset,
    bus_size_t length, int flags)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static inline void
bus_barrier(struct resource *window, bus_size_t offset, bus_size_t length, int flags)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static inline int
bus_space_subregion(bus_space_tag_t tag, bus_space_handle_t handle, bus_size_t offset,
    bus_size_t size, bus_space_handle_t *part)
{
	*part = handle + offset;
	return 0;
}

/* Runs of accesses: `step` is 0 for a FIFO. The rest are the parameters that name the window. */
#define NB_BUS_RUNS(bus, kind, size, type, step, base, ...)                                      \
	static inline void bus##_read_##kind##size(__VA_ARGS__, bus_size_t offset, type *values, \
	    size_t count)                                                                        \
	{                                                                                        \
		for (size_t i = 0; i < count; i++)                                               \
			values[i] = nb_bus_read(base + offset + i * step, sizeof(type));         \
	}                                                                                        \
	static inline void bus##_write_##kind##size(__VA_ARGS__, bus_size_t offset,              \
	    const type *values, size_t count)                                                    \
	{                                                                                        \
		for (size_t i = 0; i < count; i++)                                               \
			nb_bus_write(base + offset + i * step, sizeof(type), values[i]);         \
	}                                                                                        \
	static inline void bus##_set_##kind##size(__VA_ARGS__, bus_size_t offset, type value,    \
	    size_t count)                                                                        \
	{                                                                                        \
		for (size_t i = 0; i < count; i++)                                               \
			nb_bus_write(base + offset + i * step, sizeof(type), value);             \
	}

#define NB_BUS_CALLS(bus, size, type, base, ...)                                             \
	static inline type bus##_read##size(__VA_ARGS__, bus_size_t offset)                  \
	{                                                                                    \
		return nb_bus_read(base + offset, sizeof(type));                             \
	}                                                                                    \
	static inline void bus##_write##size(__VA_ARGS__, bus_size_t offset, type value)     \
	{                                                                                    \
		nb_bus_write(base + offset, sizeof(type), value);                            \
	}                                                                                    \
	NB_BUS_RUNS(bus, multi, size, type, 0, base, __VA_ARGS__)                            \
	NB_BUS_RUNS(bus, region, size, type, sizeof(type), base, __VA_ARGS__)

#define NB_BUS_FAMILIES(size, type)                                                               \
	NB_BUS_CALLS(bus_space, size, type, handle, bus_space_tag_t tag, bus_space_handle_t handle) \
	NB_BUS_CALLS(bus, size, type, rman_get_bushandle(window), struct resource *window)

/* Bus and CPU have one byte order, so the stream forms are the same. */
#define NB_BUS_WIDTH(bytes, type) NB_BUS_FAMILIES(_##bytes, type) NB_BUS_FAMILIES(_stream_##bytes, type)

NB_BUS_WIDTH(1, uint8_t)
NB_BUS_WIDTH(2, uint16_t)
NB_BUS_WIDTH(4, uint32_t)
NB_BUS_WIDTH(8, uint64_t)

#include <sys/bus_dma.h>
