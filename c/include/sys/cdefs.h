/* Attributes and other words for the compiler. */
#pragma once

#define __BEGIN_DECLS
#define __END_DECLS
#define __BSD_VISIBLE 1

#define __aligned(n) __attribute__((__aligned__(n)))
#define __always_inline __attribute__((__always_inline__))
#define __dead2 __attribute__((__noreturn__))
#define __exported __attribute__((__visibility__("default")))
#define __hidden __attribute__((__visibility__("hidden")))
#define __malloc_like __attribute__((__malloc__))
#define __noinline __attribute__((__noinline__))
#define __packed __attribute__((__packed__))
#define __pure __attribute__((__pure__))
#define __pure2 __attribute__((__const__))
#define __result_use_check __attribute__((__warn_unused_result__))
#define __section(name) __attribute__((__section__(name)))
#define __unused __attribute__((__unused__))
#define __used __attribute__((__used__))
#define __weak_symbol __attribute__((__weak__))
#define __nosanitizeaddress __attribute__((__no_sanitize_address__))
#define __diagused __unused
#define __witness_used __unused
#define __exclusive_cache_line __aligned(64)
#define __read_frequently
#define __read_mostly
#define __no_lock_analysis
#define __min_size(n) static (n)

/* gcc does not know the kernel's %b and %D, so formats are not checked. */
#define __printflike(format, first)
#define __printf0like(format, first)

#define __predict_true(condition) __builtin_expect(!!(condition), 1)
#define __predict_false(condition) __builtin_expect(!!(condition), 0)
#define __unreachable() __builtin_unreachable()
#define __compiler_membar() __asm__ __volatile__("" ::: "memory")
#define __GNUC_PREREQ__(major, minor) (__GNUC__ * 100 + __GNUC_MINOR__ >= (major) * 100 + (minor))

#define __CONCAT1(left, right) left##right
#define __CONCAT(left, right) __CONCAT1(left, right)
#define __STRING(words) #words
#define __XSTRING(words) __STRING(words)

#define __offsetof(type, field) __builtin_offsetof(type, field)
#define __rangeof(type, from, to) (__offsetof(type, to) - __offsetof(type, from))
#define __containerof(pointer, type, field) \
	((type *)((__UINTPTR_TYPE__)(pointer) - __offsetof(type, field)))
#define __DEQUALIFY(type, pointer) ((type)(__UINTPTR_TYPE__)(pointer))
#define __DECONST __DEQUALIFY
#define __DEVOLATILE __DEQUALIFY

#define __FBSDID(text) _Static_assert(1, "")
#define __RCSID __FBSDID
#define __COPYRIGHT __FBSDID
#define __SRCVERSION(text)

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
