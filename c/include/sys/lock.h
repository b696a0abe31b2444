/* What mutexes, sx locks and rw locks share. */
#pragma once

#include <sys/kernel.h>

struct lock_object {
	const char *lo_name;
	/* The stack's lock, between init and destroy. */
	void *lo_handle;
	u_int lo_flags;
	/* How often the owner holds it, and whether as a reader. Readers exclude each other too. */
	u_int lo_depth;
	bool lo_shared;
};

#define LO_SPIN 0x01
#define LO_SLEEPABLE 0x02
#define LO_RECURSABLE 0x04
#define LO_MUTEX 0x08
/* Nesting two locks of one name is a warning, with this flag or without. */
#define LO_DUPOK 0

#define LA_UNLOCKED 0x00
#define LA_LOCKED 0x01
#define LA_SLOCKED 0x02
#define LA_XLOCKED 0x04
#define LA_RECURSED 0x08
#define LA_NOTRECURSED 0x10

#define LOCK_FILE __FILE__
#define LOCK_LINE __LINE__

void nb_lock_init(struct lock_object *lock, const char *name, const char *type, u_int flags);
void nb_lock_destroy(struct lock_object *lock);
void nb_lock_take(struct lock_object *lock, bool shared);
int nb_lock_try(struct lock_object *lock, bool shared);
void nb_lock_release(struct lock_object *lock, bool shared);
int nb_lock_convert(struct lock_object *lock, bool shared);
int nb_lock_owned(const struct lock_object *lock);
void nb_lock_assert(const struct lock_object *lock, int what);
void nb_may_sleep(const char *deed);

#define nb_lock_exclusive(lock) (nb_lock_owned(lock) && !(lock)->lo_shared)
#define nb_lock_release_either(lock) nb_lock_release(lock, (lock)->lo_shared)
#define lock_initialized(lock) ((lock)->lo_handle != NULL)

#ifdef INVARIANTS
#define NB_LOCK_ASSERT(lock, what) nb_lock_assert(&(lock)->lock_object, what)
#else
#define NB_LOCK_ASSERT(lock, what) ((void)0)
#endif

#define WARN_GIANTOK 0x01
#define WARN_PANIC 0x02
#define WARN_SLEEPOK 0x04
#define WITNESS_WARN(flags, lock, ...) ((lock) == NULL ? nb_may_sleep("says that it may sleep") : (void)0)

#define NB_LOCK_SYSINIT(name, lock, init) \
	static void name##_lock_init(const void *nothing __unused) { init; } \
	SYSINIT(name##_lock, SI_SUB_LOCK, SI_ORDER_MIDDLE, name##_lock_init, NULL); \
	SYSUNINIT(name##_lock, SI_SUB_LOCK, SI_ORDER_MIDDLE, nb_lock_destroy, lock)
