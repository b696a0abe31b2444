/* Lists that the linker gathers from all of a module's files. */
#pragma once

#include <sys/cdefs.h>

#define DATA_SET(set, object) \
	static const void *__CONCAT(nb_in_##set##_, object) __used __section("set_" #set) = &(object)
#define TEXT_SET DATA_SET

#define SET_DECLARE(set, type) \
	extern type *__start_set_##set[] __weak_symbol __hidden, *__stop_set_##set[] __weak_symbol __hidden
#define SET_BEGIN(set) (__start_set_##set + 0)
#define SET_LIMIT(set) (__stop_set_##set + 0)
#define SET_COUNT(set) (SET_LIMIT(set) - SET_BEGIN(set))
#define SET_ITEM(set, index) (SET_BEGIN(set)[index])
#define SET_FOREACH(entry, set) for (entry = SET_BEGIN(set); entry != SET_LIMIT(set); entry++)
