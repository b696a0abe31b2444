/* What runs when a module is loaded and unloaded, and tunables. */
#pragma once

#include <sys/linker_set.h>
#include <sys/systm.h>

/* An object with a name, unlike a macro, leaves `ticks` free for fields and parameters. */
extern volatile int ticks;

enum sysinit_sub_id {
	SI_SUB_DUMMY = 0, /* Never run. */
	SI_SUB_TUNABLES = 0x0700000,
	SI_SUB_KMEM = 0x1800000,
	SI_SUB_LOCK = 0x1b00000,
	SI_SUB_EVENTHANDLER = 0x1c00000,
	SI_SUB_KLD = 0x2000000,
	SI_SUB_CPU = 0x2100000,
	SI_SUB_MBUF = 0x2700000,
	SI_SUB_INTR = 0x2800000,
	SI_SUB_TASKQ = 0x2880000,
	SI_SUB_SMP = 0x2900000,
	SI_SUB_SOFTINTR = 0x2a00000,
	SI_SUB_INIT_IF = 0x3000000,
	SI_SUB_DRIVERS = 0x3100000,
	SI_SUB_CONFIGURE = 0x3800000,
	SI_SUB_CLOCKS = 0x4800000,
	SI_SUB_PSEUDO = 0x7000000,
	SI_SUB_EXEC = 0x7400000,
	SI_SUB_PROTO_IF = 0x8400000,
	SI_SUB_PROTO_DOMAIN = 0x8800000,
	SI_SUB_PROTO_END = 0x8ffffff,
	SI_SUB_KICK_SCHEDULER = 0xa000000,
	SI_SUB_INT_CONFIG_HOOKS = 0xa800000,
	SI_SUB_LAST = 0xfffffff,
};

enum sysinit_elem_order {
	SI_ORDER_FIRST,
	SI_ORDER_SECOND,
	SI_ORDER_THIRD,
	SI_ORDER_FOURTH,
	SI_ORDER_FIFTH,
	SI_ORDER_MIDDLE = 0x1000000,
	SI_ORDER_ANY = 0xfffffff,
};

struct sysinit {
	u_int subsystem, order;
	void (*func)(const void *);
	const void *udata;
	/* Of two in one file that rank alike, the earlier runs first. */
	int position;
};

#define NB_STEP(set, name, subsystem, order, function, argument) \
	static const struct sysinit name = { \
		subsystem, order, (void (*)(const void *))(function), (const void *)(argument), __COUNTER__ \
	}; \
	DATA_SET(set, name)
#define SYSINIT(name, ...) NB_STEP(sysinit, __CONCAT(name, _at_load), __VA_ARGS__)
#define SYSUNINIT(name, ...) NB_STEP(sysuninit, __CONCAT(name, _at_unload), __VA_ARGS__)
#define C_SYSINIT SYSINIT
#define C_SYSUNINIT SYSUNINIT

#define TUNABLE_INT_FETCH getenv_int
#define TUNABLE_LONG_FETCH getenv_long
#define TUNABLE_ULONG_FETCH getenv_long
#define TUNABLE_INT64_FETCH getenv_long
#define TUNABLE_UINT64_FETCH getenv_long
#define TUNABLE_QUAD_FETCH getenv_long
#define TUNABLE_BOOL_FETCH getenv_bool
#define TUNABLE_STR_FETCH getenv_string

#define NB_TUNABLE(function, fetch) \
	static void function(const void *nothing __unused) { fetch; } \
	SYSINIT(function, SI_SUB_TUNABLES, SI_ORDER_MIDDLE, function, NULL)
#define NB_FETCH_AT_LOAD(fetch) NB_TUNABLE(__CONCAT(nb_tunable_, __COUNTER__), fetch)
#define TUNABLE_INT(name, value) NB_FETCH_AT_LOAD(getenv_int(name, value))
#define TUNABLE_LONG(name, value) NB_FETCH_AT_LOAD(getenv_long(name, value))
#define TUNABLE_ULONG TUNABLE_LONG
#define TUNABLE_INT64 TUNABLE_LONG
#define TUNABLE_UINT64 TUNABLE_LONG
#define TUNABLE_QUAD TUNABLE_LONG
#define TUNABLE_BOOL(name, value) NB_FETCH_AT_LOAD(getenv_bool(name, value))
#define TUNABLE_STR(name, value, room) NB_FETCH_AT_LOAD(getenv_string(name, value, room))

/* Interrupts work from the start, so a hook runs at once, as it does after kldload. */
typedef void (*ich_func_t)(void *argument);
struct intr_config_hook {
	ich_func_t ich_func;
	void *ich_arg;
};

static inline void config_intrhook_oneshot(ich_func_t function, void *argument) { function(argument); }
static inline void config_intrhook_disestablish(struct intr_config_hook *hook __unused) { }

static inline int config_intrhook_establish(struct intr_config_hook *hook)
{
	hook->ich_func(hook->ich_arg);
	return 0;
}
