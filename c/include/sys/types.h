/* The kernel's scalar types, as on amd64. */
#pragma once

#include <machine/endian.h>
#include <sys/cdefs.h>
#include <sys/stdint.h>

typedef uint8_t u_char, u_int8_t, sa_family_t;
typedef uint16_t u_short, ushort, u_int16_t, in_port_t, mode_t;
typedef uint32_t u_int, uint, u_int32_t, in_addr_t, socklen_t, uid_t, gid_t, useconds_t;
typedef uint64_t u_long, u_int64_t, u_quad_t, size_t, dev_t, u_register_t, rman_res_t;
typedef uint64_t vm_offset_t, vm_paddr_t, vm_size_t, vm_pindex_t;
typedef int32_t pid_t, lwpid_t, boolean_t;
typedef int64_t quad_t, ssize_t, ptrdiff_t, off_t, register_t, vm_ooffset_t;
typedef int64_t time_t, suseconds_t, sbintime_t;
typedef char vm_memattr_t;
typedef char *caddr_t;
typedef const char *c_caddr_t;
typedef struct _device *device_t;

typedef _Bool bool;
#define __bool_true_false_are_defined 1
#define true 1
#define false 0

#define NULL ((void *)0)
#define offsetof(type, field) __offsetof(type, field)
