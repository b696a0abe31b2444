/* Assertions, which only the diag twin evaluates. */
#pragma once

#include <sys/types.h>

void panic(const char *format, ...) __dead2;
void vpanic(const char *format, __builtin_va_list arguments) __dead2;
void nb_assertion_failed(const char *format, ...) __dead2;
#define kassert_panic nb_assertion_failed

#ifdef INVARIANTS
#define KASSERT(condition, message) \
	do { \
		if (!(condition)) \
			nb_assertion_failed message; \
	} while (0)
#define __assert_unreachable() nb_assertion_failed("this code is marked as unreachable")
#else
#define KASSERT(condition, message) do { } while (0)
#define __assert_unreachable() __unreachable()
#endif

#define MPASS(condition) KASSERT(condition, ("%s", #condition))
#define CTASSERT(condition) _Static_assert(condition, #condition)

/* A panic ends the stack, so no code ever runs after one. */
#define panicstr ((const char *)NULL)
#define KERNEL_PANICKED() false
#define SCHEDULER_STOPPED() false
