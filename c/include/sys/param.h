/* The machine's sizes, and arithmetic on them. */
#pragma once

#include <sys/errno.h>
#include <sys/limits.h>
#include <sys/priority.h>
#include <sys/time.h>
#include <sys/types.h>

/* The manifest's `freebsd` sets it. */
#ifndef __FreeBSD_version
#define __FreeBSD_version 1402000
#endif

#define TRUE 1
#define FALSE 0

#define NBBY 8
#define CACHE_LINE_SHIFT 6
#define CACHE_LINE_SIZE 64
#define PAGE_SHIFT 12
#define PAGE_SIZE 4096
#define PAGE_MASK (PAGE_SIZE - 1)
#define MAXCPU 256
#define MAXCOMLEN 19
#define MAXPATHLEN 1024
#define MAXHOSTNAMELEN 256
#define __NO_STRICT_ALIGNMENT

#define MSIZE 256
#define MCLSHIFT 11
#define MCLBYTES (1 << MCLSHIFT)
#define MJUMPAGESIZE PAGE_SIZE
#define MJUM9BYTES 9216
#define MJUM16BYTES 16384

/* Flags in the priority of a sleep. */
#define PCATCH 0x100
#define PDROP 0x200

#define MIN(a, b) ((b) < (a) ? (b) : (a))
#define MAX(a, b) ((b) > (a) ? (b) : (a))
#define nitems(array) (sizeof(array) / sizeof(*(array)))
#define howmany(n, unit) (((n) + (unit) - 1) / (unit))
#define rounddown(n, unit) ((n) - (n) % (unit))
#define roundup(n, unit) (howmany(n, unit) * (unit))
#define rounddown2(n, unit) ((__typeof__((n) + 0))((uintptr_t)(n) & -(uintptr_t)(unit)))
#define roundup2(n, unit) ((__typeof__((n) + 0))rounddown2((uintptr_t)(n) + (unit) - 1, unit))
#define powerof2(n) (!((n) & ((n) - 1)))

#define ALIGNBYTES (sizeof(long) - 1)
#define ALIGN(address) roundup2((uintptr_t)(address), sizeof(long))
#define ALIGNED_POINTER(pointer, type) 1
#define trunc_page(address) rounddown2((uintptr_t)(address), PAGE_SIZE)
#define round_page(address) roundup2((uintptr_t)(address), PAGE_SIZE)
#define atop(bytes) ((bytes) >> PAGE_SHIFT)
#define ptoa(pages) ((pages) << PAGE_SHIFT)

#define NB_BYTE_OF(bits, n) (((u_char *)(bits))[(n) / NBBY])
#define setbit(bits, n) (NB_BYTE_OF(bits, n) |= 1 << (n) % NBBY)
#define clrbit(bits, n) (NB_BYTE_OF(bits, n) &= ~(1 << (n) % NBBY))
#define isset(bits, n) (NB_BYTE_OF(bits, n) & 1 << (n) % NBBY)
#define isclr(bits, n) (!isset(bits, n))
