/* EVENTHANDLER(9). A handler that is never deregistered is a leak. */
#include <nicbench/shim.h>
#include <sys/eventhandler.h>

static MALLOC_DEFINE(M_EVENTHANDLER, "eventhandler", "handlers of events");

struct eventhandler_entry {
	SLIST_ENTRY(eventhandler_entry) link;
	const char *event;
	struct nb_event_cursor place;
};

/* In the order in which they run. */
static SLIST_HEAD(, eventhandler_entry) entries;
static u_long last_serial;
static bool latch;

static bool is_after(const struct nb_event_cursor *a, const struct nb_event_cursor *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a->serial > b->serial;
}

eventhandler_tag nb_event_register(const char *event, void *function, void *argument, int priority)
{
	eventhandler_tag entry = malloc(sizeof(*entry), M_EVENTHANDLER, M_WAITOK), *link;

	nb_latch(&latch);
	entry->event = event;
	entry->place = (struct nb_event_cursor){ function, argument, priority, ++last_serial };
	for (link = &SLIST_FIRST(&entries); *link != NULL && is_after(&entry->place, &(*link)->place);)
		link = &SLIST_NEXT(*link, link);
	NB_SPLICE(link, entry, link.sle_next);
	nb_unlatch(&latch);
	return entry;
}

/* A null tag stands for all of the event's handlers. */
void nb_event_deregister(const char *event, eventhandler_tag tag)
{
	eventhandler_tag entry, next;

	KASSERT(tag == NULL || strcmp(tag->event, event) == 0, ("a handler of %s is taken from %s", tag->event, event));
	nb_latch(&latch);
	SLIST_FOREACH_SAFE(entry, &entries, link, next) {
		if (tag == NULL ? strcmp(entry->event, event) == 0 : entry == tag) {
			SLIST_REMOVE(&entries, entry, eventhandler_entry, link);
			free(entry, M_EVENTHANDLER);
		}
	}
	nb_unlatch(&latch);
}

bool nb_event_next(const char *event, struct nb_event_cursor *cursor)
{
	eventhandler_tag entry;

	nb_latch(&latch);
	SLIST_FOREACH(entry, &entries, link) {
		if (strcmp(entry->event, event) == 0 && (cursor->serial == 0 || is_after(&entry->place, cursor))) {
			*cursor = entry->place;
			break;
		}
	}
	nb_unlatch(&latch);
	return entry != NULL;
}
