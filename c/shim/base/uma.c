/* Zones. No item is cached, so each is initialised when it is allocated. */
#include <nicbench/shim.h>
#include <vm/uma.h>

struct uma_zone {
	struct malloc_type type;
	size_t size, alignment;
	uma_ctor construct;
	uma_dtor destruct;
	uma_init init;
	uma_fini fini;
	int malloc_flags;
	/* A limit of 0 is none. */
	u_int used, limit;
};

uma_zone_t uma_zcreate(const char *name, size_t size, uma_ctor construct, uma_dtor destruct,
    uma_init init, uma_fini fini, int alignment_mask, uint32_t flags)
{
	uma_zone_t zone = nb_alloc(sizeof(*zone));

	nb_may_sleep("makes a zone");
	*zone = (struct uma_zone){
		{ name }, size, alignment_mask + 1, construct, destruct, init, fini,
		flags & UMA_ZONE_ZINIT ? M_ZERO : 0
	};
	return zone;
}

void uma_zdestroy(uma_zone_t zone)
{
	nb_free(zone);
}

static void leave_room(uma_zone_t zone)
{
	atomic_subtract_int(&zone->used, 1);
}

static bool take_room(uma_zone_t zone, int flags)
{
	while (atomic_fetchadd_int(&zone->used, 1) >= zone->limit && zone->limit != 0) {
		leave_room(zone);
		if (flags & M_NOWAIT)
			return false;
		pause("zone", 1);
	}
	return true;
}

static void release(uma_zone_t zone, void *item, bool is_initialised)
{
	if (is_initialised && zone->fini != NULL)
		zone->fini(item, zone->size);
	free(item, &zone->type);
	leave_room(zone);
}

void *uma_zalloc_arg(uma_zone_t zone, void *argument, int flags)
{
	void *item;

	if (!take_room(zone, flags))
		return NULL;
	item = malloc_aligned(zone->size, zone->alignment, &zone->type, flags | zone->malloc_flags);
	if (item == NULL || (zone->init != NULL && zone->init(item, zone->size, flags) != 0))
		release(zone, item, false);
	else if (zone->construct != NULL && zone->construct(item, zone->size, argument, flags) != 0)
		release(zone, item, true);
	else
		return item;
	return NULL;
}

void uma_zfree_arg(uma_zone_t zone, void *item, void *argument)
{
	if (item == NULL)
		return;
	if (zone->destruct != NULL)
		zone->destruct(item, zone->size, argument);
	release(zone, item, true);
}

int uma_zone_set_max(uma_zone_t zone, int items) { return zone->limit = items; }
int uma_zone_get_max(uma_zone_t zone) { return zone->limit; }
int uma_zone_get_cur(uma_zone_t zone) { return zone->used; }
