/*
 * What the compiler's address and bounds checks call in the diag twin. Like every file whose name
 * starts with "unchecked", this is built without them.
 */
#include <nicbench/shim.h>

#include "base.h"

#ifdef INVARIANTS

#define GRANULE 8
#define USER_ADDRESSES (1UL << 47)
#define MAX_FILES 1024

/* The compiler marks the stack for itself, with values from these two. */
#define STACK_FIRST 0xf1
#define STACK_LAST 0xf8
#define AFTER_GLOBAL 0xf9

struct global {
	uintptr_t start;
	size_t size, size_with_redzone;
	const char *name;
	uintptr_t unused[4];
};

/* Each file's globals. They are registered as the module is opened, before there is a shadow. */
static struct globals {
	const struct global *first;
	size_t count;
} files[MAX_FILES];
static size_t file_count;

#define FOREACH_GLOBAL(global) \
	for (const struct globals *file = files; file < files + MIN(file_count, MAX_FILES); file++) \
		for (const struct global *global = file->first; global < file->first + file->count; global++)

static inline __always_inline int8_t *shadow_of(uintptr_t address)
{
	return (int8_t *)(address / GRANULE + NB_KERN_SHADOW_OFFSET);
}

static void fill(volatile int8_t *shadow, size_t count, int value)
{
	while (count-- > 0)
		*shadow++ = value;
}

void __asan_register_globals(const struct global *first, size_t count)
{
	if (file_count++ < MAX_FILES)
		files[file_count - 1] = (struct globals){ first, count };
}

/* Marks the room after each global, or clears it. */
static void mark_globals(bool forbids)
{
	FOREACH_GLOBAL(global) {
		uintptr_t end = global->start + global->size;
		int8_t *shadow = shadow_of(end);

		fill(shadow, shadow_of(global->start + global->size_with_redzone) - shadow,
		    forbids ? AFTER_GLOBAL : 0);
		if (forbids && end % GRANULE != 0)
			*shadow = end % GRANULE;
	}
}

void nb_checks_start(void)
{
	nb_kern->shadow_start();
	if (file_count > MAX_FILES)
		nb_unsupported("a module of over " __XSTRING(MAX_FILES) " files");
	mark_globals(true);
}

void nb_checks_end(void)
{
	mark_globals(false);
}

void nb_checks_unwind(void *innermost, void *outermost)
{
	int8_t *first = shadow_of((uintptr_t)innermost);

	fill(first, shadow_of((uintptr_t)outermost) - first, 0);
}

static __noinline __dead2 void fault(uintptr_t address, bool is_write)
{
	const char *did = is_write ? "written" : "read";
	const uint8_t *shadow = (uint8_t *)shadow_of(address);
	/* What follows a granule that is partly allowed tells whose it is. */
	int mark = shadow[0] < GRANULE ? shadow[1] : shadow[0];

	FOREACH_GLOBAL(global) {
		size_t offset = address - global->start;

		if (offset < global->size_with_redzone)
			nb_stop("memory/overflow", "byte %zu past the end of the %zu-byte variable %s is %s",
			    offset - global->size + 1, global->size, global->name, did);
	}
	if (mark >= STACK_FIRST && mark <= STACK_LAST)
		nb_stop("memory/overflow", "memory just outside a local variable is %s", did);
	nb_kern->shadow_fault(address, is_write);
}

static inline __always_inline void check(uintptr_t start, size_t length, bool is_write)
{
	uintptr_t end = start + length;

	/* The CPU refuses such an address, and its fault says more. */
	if (start >= USER_ADDRESSES)
		return;
	if (end < start)
		end = USER_ADDRESSES;
	for (uintptr_t at = start; at < end; at = (at | (GRANULE - 1)) + 1) {
		int allowed = *shadow_of(at);
		uintptr_t forbidden = at - at % GRANULE + MAX(allowed, 0);

		if (__predict_false(allowed != 0) && forbidden < end)
			fault(MAX(at, forbidden), is_write);
	}
}

void nb_check_access(const void *memory, size_t length, bool is_write)
{
	check((uintptr_t)memory, length, is_write);
}

#define CHECKS(size) \
	void __asan_load##size##_noabort(uintptr_t address) { check(address, size, false); } \
	void __asan_store##size##_noabort(uintptr_t address) { check(address, size, true); }
CHECKS(1)
CHECKS(2)
CHECKS(4)
CHECKS(8)
CHECKS(16)
void __asan_loadN_noabort(uintptr_t address, size_t size) { check(address, size, false); }
void __asan_storeN_noabort(uintptr_t address, size_t size) { check(address, size, true); }

#define SET_SHADOW(value) \
	void __asan_set_shadow_##value(int8_t *shadow, size_t count) { fill(shadow, count, 0x##value); }
SET_SHADOW(00)
SET_SHADOW(f1)
SET_SHADOW(f2)
SET_SHADOW(f3)
SET_SHADOW(f5)
SET_SHADOW(f8)

/* `nb_checks_end` has done this one's work. */
void __asan_unregister_globals(const struct global *first, size_t count) { }
/* C has no initialisers that run, but clang brackets each constructor with these. */
void __asan_before_dynamic_init(const char *file) { }
void __asan_after_dynamic_init(void) { }
/* A call that does not return ends the stack, or is kthread_exit. */
void __asan_handle_no_return(void) { }

struct bounds {
	const char *file;
	uint32_t line, column;
	const struct type {
		/* The second has the sign in bit 0, and above it the logarithm of the width. */
		uint16_t kind, width;
		char name[];
	} *array, *index;
};

void __ubsan_handle_out_of_bounds(const struct bounds *site, uintptr_t index)
{
	int spare_bits = 64 - MIN(64, 1 << (site->index->width >> 1));
	long shown = site->index->width & 1 ? (long)(index << spare_bits) >> spare_bits : (long)index;

	nb_stop("memory/overflow", "index %ld is outside an array of type %s", shown, site->array->name);
}

#else

void nb_checks_start(void) { }
void nb_checks_end(void) { }
void nb_checks_unwind(void *innermost, void *outermost) { }

#endif
