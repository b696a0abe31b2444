/* The calls that nearly every kernel file uses. */
#pragma once

#include <machine/atomic.h>
#include <machine/cpufunc.h>
#include <machine/stdarg.h>
#include <sys/callout.h>
#include <sys/kassert.h>
#include <sys/libkern.h>
#include <sys/param.h>
#include <sys/pcpu.h>
#include <sys/queue.h>

struct lock_object;
struct malloc_type;
struct mtx;
struct thread;
struct ucred;

extern int bootverbose;
extern const int cold, dumping, rebooting;

extern const char ostype[], osrelease[];
extern const int osreldate;
#define gone_in(release, text) printf("to be removed in FreeBSD %d: %s\n", release, text)

enum VM_GUEST { VM_GUEST_NO, VM_GUEST_VM, VM_GUEST_XEN, VM_GUEST_HV, VM_GUEST_VMWARE, VM_GUEST_KVM };
extern const int vm_guest;

int printf(const char *format, ...);
int vprintf(const char *format, va_list arguments);
int sprintf(char *to, const char *format, ...);
int vsprintf(char *to, const char *format, va_list arguments);
int snprintf(char *to, size_t room, const char *format, ...);
int vsnprintf(char *to, size_t room, const char *format, va_list arguments);
int asprintf(char **to, struct malloc_type *type, const char *format, ...);
int kvprintf(const char *format, void (*put)(int, void *), void *to, int radix, va_list arguments);
int sscanf(const char *text, const char *format, ...);
void log(int level, const char *format, ...);
void vlog(int level, const char *format, va_list arguments);
#define uprintf printf

void hexdump(const void *memory, int length, const char *prefix, int flags);
#define HD_COLUMN_MASK 0xff
#define HD_DELIM_MASK 0xff00
#define HD_OMIT_COUNT 0x10000
#define HD_OMIT_HEX 0x20000
#define HD_OMIT_CHARS 0x40000

/* The stack and its users share one address space. */
int copyin(const void *from, void *to, size_t length);
int copyout(const void *from, void *to, size_t length);

/* Each gives 1 if the tunable is set. Tunables are numbers. */
int nb_getenv(const char *name, void *value, size_t size);
#define getenv_int(name, value) nb_getenv(name, value, sizeof(int))
#define getenv_uint getenv_int
#define getenv_long(name, value) nb_getenv(name, value, sizeof(long))
#define getenv_ulong getenv_long
#define getenv_int64 getenv_long
#define getenv_uint64 getenv_long
#define getenv_quad getenv_long
int getenv_bool(const char *name, bool *value);
int getenv_string(const char *name, char *value, int room);
int testenv(const char *name);
char *kern_getenv(const char *name);
void freeenv(char *value);

void DELAY(int microseconds);

/* A time of 0 is no limit. */
int _sleep(const void *channel, struct lock_object *lock, int priority, const char *why,
    sbintime_t time, sbintime_t precision, int flags);
#define msleep_sbt(channel, lock, priority, why, time, precision, flags) \
	_sleep(channel, (struct lock_object *)(lock), priority, why, time, precision, flags)
#define msleep(channel, lock, priority, why, timeout) \
	msleep_sbt(channel, lock, priority, why, tick_sbt * (timeout), 0, 0)
#define msleep_spin(channel, lock, why, timeout) msleep(channel, lock, 0, why, timeout)
#define tsleep(channel, priority, why, timeout) msleep(channel, NULL, priority, why, timeout)
#define tsleep_sbt(channel, ...) msleep_sbt(channel, NULL, __VA_ARGS__)
int pause_sbt(const char *why, sbintime_t time, sbintime_t precision, int flags);
#define pause(why, timeout) pause_sbt(why, tick_sbt * (timeout), 0, 0)
#define pause_sig pause
void wakeup(const void *channel);
void wakeup_one(const void *channel);
#define wakeup_any wakeup_one

/* There is one set of per-CPU data, so a critical section is a lock. */
void critical_enter(void);
void critical_exit(void);

void *hashinit(int elements, struct malloc_type *type, u_long *mask);
void hashdestroy(void *table, struct malloc_type *type, u_long mask);
