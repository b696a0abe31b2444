/* The types of bus addresses and of register windows. */
#pragma once

#include <sys/types.h>

typedef uint64_t bus_addr_t;
typedef uint64_t bus_size_t;
typedef uint64_t bus_space_tag_t;
/* A number, to which offsets may be added. It is no address. */
typedef uint64_t bus_space_handle_t;
