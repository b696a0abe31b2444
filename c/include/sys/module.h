/* Modules and their events. */
#pragma once

#include <sys/kernel.h>

typedef enum modeventtype { MOD_LOAD, MOD_UNLOAD, MOD_SHUTDOWN, MOD_QUIESCE } modeventtype_t;

typedef struct module *module_t;
typedef int (*modeventhand_t)(module_t module, int event, void *argument);

typedef struct moduledata {
	const char *name;
	modeventhand_t evhand;
	void *priv;
} moduledata_t;

const char *module_getname(module_t module);
void nb_module_load(const moduledata_t *module);
void nb_module_unload(const moduledata_t *module);

#define DECLARE_MODULE(name, data, subsystem, order) \
	SYSINIT(name##_module, subsystem, order, nb_module_load, &(data)); \
	SYSUNINIT(name##_module, subsystem, order, nb_module_unload, &(data))
#define DECLARE_MODULE_TIED DECLARE_MODULE

/* All that a module depends on is linked into it, and its probe method says what it drives. */
#define MODULE_DEPEND(name, needed, least, preferred, most) _Static_assert(1, "")
#define MODULE_VERSION(name, version) _Static_assert(1, "")
#define MODULE_PNP_INFO(format, bus, name, table, count) \
	static const void *const __CONCAT(nb_pnp_, __COUNTER__) __unused = (table);
