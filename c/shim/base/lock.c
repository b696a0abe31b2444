/* Mutexes, sx locks and rw locks, each one lock of the stack's, and sleeping with them. */
#include <nicbench/shim.h>
#include <sys/proc.h>

#define MAX_THREADS 1024

struct thread *nb_curthread(void)
{
	static struct {
		uintptr_t id;
		struct thread thread;
	} known[MAX_THREADS];
	uintptr_t id = nb_kern->thread_id();

	for (int i = 0; i < MAX_THREADS; i++) {
		if (known[i].id == id || (known[i].id == 0 && atomic_cmpset_ptr(&known[i].id, 0, id))) {
			known[i].thread.td_tid = i + 1;
			return &known[i].thread;
		}
	}
	nb_unsupported("over " __XSTRING(MAX_THREADS) " threads in one load of a module");
}

static void *handle_of(const struct lock_object *lock)
{
	if (!lock_initialized(lock))
		nb_stop("lock/assertion", "a lock is used before its init, or after its destroy");
	return lock->lo_handle;
}

static void require(const struct lock_object *lock, bool holds, const char *complaint)
{
	if (NB_DIAG && !holds)
		nb_stop("lock/assertion", "lock \"%s\" %s", lock->lo_name, complaint);
}

void nb_lock_init(struct lock_object *lock, const char *name, const char *type, u_int flags)
{
	char title[80];

	/* Orders are learned by name, and a driver may give all its locks that of its device. */
	snprintf(title, sizeof(title), type == NULL ? "%s" : "%s %s", name, type);
	*lock = (struct lock_object){ .lo_name = name, .lo_flags = flags };
	NB_SURELY(lock->lo_handle = nb_kern->lock_create(nb_text(title), flags & LO_SLEEPABLE));
}

void nb_lock_destroy(struct lock_object *lock)
{
	/* A mutex may be destroyed by its holder. */
	if ((lock->lo_flags & LO_MUTEX) && nb_lock_owned(lock))
		nb_lock_release(lock, false);
	nb_kern->lock_destroy(handle_of(lock));
	lock->lo_handle = NULL;
}

int nb_lock_owned(const struct lock_object *lock)
{
	return nb_kern->lock_is_held(handle_of(lock));
}

static bool recurses(const struct lock_object *lock, bool shared)
{
	return (shared || (lock->lo_flags & LO_RECURSABLE)) && nb_lock_owned(lock) && lock->lo_shared == shared;
}

static void count_hold(struct lock_object *lock, int change)
{
	lock->lo_depth += change;
	if (NB_DIAG)
		curthread->td_locks += change;
}

void nb_lock_take(struct lock_object *lock, bool shared)
{
	if (!recurses(lock, shared))
		nb_kern->lock_acquire(handle_of(lock));
	lock->lo_shared = shared;
	count_hold(lock, 1);
}

int nb_lock_try(struct lock_object *lock, bool shared)
{
	if (!recurses(lock, shared) && !nb_kern->lock_try(handle_of(lock)))
		return 0;
	lock->lo_shared = shared;
	count_hold(lock, 1);
	return 1;
}

void nb_lock_release(struct lock_object *lock, bool shared)
{
	/* The stack judges a release by a thread that does not hold it. */
	if (nb_lock_owned(lock)) {
		require(lock, lock->lo_shared == shared,
		    shared ? "is held to write, and released as if to read" : "is held to read, and released as if to write");
		count_hold(lock, -1);
		if (lock->lo_depth > 0)
			return;
	}
	nb_kern->lock_release(lock->lo_handle);
}

int nb_lock_convert(struct lock_object *lock, bool shared)
{
	nb_lock_assert(lock, shared ? LA_XLOCKED : LA_SLOCKED);
	if (lock->lo_depth > 1)
		return 0;
	lock->lo_shared = shared;
	return 1;
}

void nb_lock_assert(const struct lock_object *lock, int what)
{
	nb_kern->lock_assert(handle_of(lock), what != LA_UNLOCKED);
	require(lock, !(what & LA_XLOCKED) || !lock->lo_shared, "must be held to write here");
	require(lock, !(what & LA_SLOCKED) || lock->lo_shared, "must be held to read here");
	require(lock, !(what & LA_RECURSED) || lock->lo_depth > 1, "must be held more than once here");
	require(lock, !(what & LA_NOTRECURSED) || lock->lo_depth == 1, "must be held only once here");
}

void mtx_lock(struct mtx *mutex)
{
	require(&mutex->lock_object, !(mutex->lock_object.lo_flags & LO_SPIN), "needs mtx_lock_spin");
	nb_lock_take(&mutex->lock_object, false);
}

void mtx_lock_spin(struct mtx *mutex)
{
	nb_lock_take(&mutex->lock_object, false);
	require(&mutex->lock_object, mutex->lock_object.lo_flags & LO_SPIN, "was made without MTX_SPIN");
}

void nb_may_sleep(const char *deed)
{
	if (NB_DIAG)
		nb_kern->assert_may_sleep(nb_text(deed));
}

int _sleep(const void *channel, struct lock_object *lock, int priority, const char *why, sbintime_t time,
    sbintime_t precision, int flags)
{
	uint64_t limit = time == 0 ? 0 : ulmax(nb_nanoseconds(time, flags), 1);
	bool shared = false, was_woken;

	if (lock != NULL) {
		nb_lock_assert(lock, LA_LOCKED | LA_NOTRECURSED);
		shared = lock->lo_shared;
		count_hold(lock, -lock->lo_depth);
	}
	was_woken = nb_kern->sleep_on((uintptr_t)channel, lock == NULL ? NULL : lock->lo_handle, limit);
	if (lock != NULL && !(priority & PDROP))
		nb_lock_take(lock, shared);
	return was_woken ? 0 : EWOULDBLOCK;
}

void wakeup(const void *channel)
{
	nb_kern->wake((uintptr_t)channel, true);
}

void wakeup_one(const void *channel)
{
	nb_kern->wake((uintptr_t)channel, false);
}
