/* Finding a method in a class. */
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/kobj.h>
#include <sys/malloc.h>

kobjop_t nb_kobj_find(kobj_class_t cls, const char *method, kobj_method_t **last)
{
	if (cls == NULL)
		return NULL;
	/* Threads may race for `last`, so it is trusted only if it points into this class's table. */
	kobj_method_t *entry = last != NULL ? __atomic_load_n(last, __ATOMIC_RELAXED) : NULL;
	if ((uintptr_t)entry - (uintptr_t)cls->methods < cls->method_count * sizeof(*entry))
		return entry->func;

	for (entry = cls->methods; entry != NULL && entry->name != NULL; entry++) {
		if (strcmp(entry->name, method) != 0)
			continue;
		cls->method_count = MAX(cls->method_count, (size_t)(entry - cls->methods) + 1);
		if (last != NULL)
			__atomic_store_n(last, entry, __ATOMIC_RELAXED);
		return entry->func;
	}
	for (kobj_class_t *base = cls->baseclasses; base != NULL && *base != NULL; base++) {
		kobjop_t inherited = nb_kobj_find(*base, method, NULL);
		if (inherited != NULL)
			return inherited;
	}
	return NULL;
}

void kobj_init(kobj_t object, kobj_class_t cls)
{
	object->kobj_class = cls;
}

kobj_t kobj_create(kobj_class_t cls, struct malloc_type *type, int flags)
{
	kobj_t object = malloc(cls->size, type, flags | M_ZERO);
	if (object != NULL)
		kobj_init(object, cls);
	return object;
}

void kobj_delete(kobj_t object, struct malloc_type *type)
{
	object->kobj_class = NULL;
	if (type != NULL)
		free(object, type);
}
