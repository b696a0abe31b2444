/* EVENTHANDLER(9). Lists are found by name, and belong to one module. */
#pragma once

#include <sys/mutex.h>

typedef struct eventhandler_entry *eventhandler_tag;

#define EVENTHANDLER_PRI_FIRST 0
#define EVENTHANDLER_PRI_ANY 10000
#define EVENTHANDLER_PRI_LAST 20000
#define SHUTDOWN_PRI_FIRST EVENTHANDLER_PRI_FIRST
#define SHUTDOWN_PRI_DEFAULT EVENTHANDLER_PRI_ANY
#define SHUTDOWN_PRI_LAST EVENTHANDLER_PRI_LAST

/* A copy of an entry, which is a place in its list. */
struct nb_event_cursor {
	void *function, *argument;
	int priority;
	u_long serial;
};

eventhandler_tag nb_event_register(const char *event, void *function, void *argument, int priority);
void nb_event_deregister(const char *event, eventhandler_tag tag);
/* Moves a cursor, which starts zeroed, to an event's next handler. */
bool nb_event_next(const char *event, struct nb_event_cursor *cursor);

#define EVENTHANDLER_DECLARE(event, type) typedef type nb_##event##_handler
#define EVENTHANDLER_REGISTER(event, function, argument, priority) \
	nb_event_register(#event, (void *)(function), argument, priority)
#define EVENTHANDLER_DEREGISTER(event, tag) nb_event_deregister(#event, tag)
#define EVENTHANDLER_INVOKE(event, ...) \
	do { \
		struct nb_event_cursor nb_at = { 0 }; \
		while (nb_event_next(#event, &nb_at)) \
			((nb_##event##_handler)nb_at.function)(nb_at.argument, ##__VA_ARGS__); \
	} while (0)
