/* callout(9). */
#include <nicbench/shim.h>

static void *queue;

static void start(const void *nothing)
{
	NB_SURELY(queue = nb_kern->queue_create(nb_text("callouts"), NB_KERN_QUEUE_KIND_CALLOUTS));
	if (queue == NULL)
		nb_stop("bench/lab", "the callouts' thread cannot be started");
}

static void end(const void *nothing)
{
	nb_kern->queue_destroy(queue);
}
SYSINIT(callouts, SI_SUB_CPU, SI_ORDER_FIRST, start, NULL);
SYSUNINIT(callouts, SI_SUB_CPU, SI_ORDER_FIRST, end, NULL);

static int clear_flags(struct callout *callout, int flags)
{
	return __atomic_fetch_and(&callout->c_flags, ~flags, __ATOMIC_SEQ_CST);
}

static void run(void *address)
{
	struct callout *callout = address;
	/* The function may free its callout. */
	struct lock_object *lock = callout->c_lock;
	bool shared = callout->c_flags & CALLOUT_SHAREDLOCK, unlocks = callout->c_flags & CALLOUT_RETURNUNLOCKED;

	if (lock != NULL)
		nb_lock_take(lock, shared);
	/* While this waited for the lock, its holder may have stopped the callout or set it anew. */
	if (nb_kern->work_state(queue, callout, false).is_waiting ||
	    !(clear_flags(callout, CALLOUT_PENDING) & CALLOUT_PENDING))
		unlocks = false;
	else
		callout->c_func(callout->c_arg);
	if (lock != NULL && !unlocks)
		nb_lock_release(lock, shared);
}

static struct nb_kern_work work_of(struct callout *callout)
{
	return (struct nb_kern_work){ { run, callout }, nb_text(callout->c_name ?: "unused") };
}

void _callout_init_lock(struct callout *callout, struct lock_object *lock, int flags)
{
	KASSERT(lock == NULL || !(lock->lo_flags & LO_SLEEPABLE), ("a callout cannot have a sleepable lock"));
	*callout = (struct callout){ .c_lock = lock, .c_flags = flags };
}

void callout_init(struct callout *callout, int mpsafe)
{
	_callout_init_lock(callout, NULL, 0);
}

sbintime_t nb_callout_ticks(int count)
{
	return tick_sbt * imax(count, 1);
}

int nb_callout_schedule(struct callout *callout, sbintime_t time, int flags)
{
	uint64_t after = nb_nanoseconds(time, flags);
	int before = __atomic_fetch_or(&callout->c_flags, CALLOUT_ACTIVE | CALLOUT_PENDING, __ATOMIC_SEQ_CST);

	KASSERT(callout->c_func != NULL, ("a callout is scheduled with no function"));
	nb_kern->work_schedule(queue, work_of(callout), after, true);
	return (before & CALLOUT_PENDING) != 0;
}

int nb_callout_reset(struct callout *callout, sbintime_t time, callout_func_t *function, void *argument,
    int flags, const char *name)
{
	callout->c_func = function;
	callout->c_arg = argument;
	callout->c_name = name;
	return nb_callout_schedule(callout, time, flags);
}

/* Gives 1 if it was pending, 0 if it is running, and -1 if neither. */
static int stop(struct callout *callout)
{
	bool is_running = nb_kern->work_state(queue, callout, true).is_running;

	if (clear_flags(callout, CALLOUT_ACTIVE | CALLOUT_PENDING) & CALLOUT_PENDING)
		return 1;
	return is_running ? 0 : -1;
}

int callout_stop(struct callout *callout)
{
	if (NB_DIAG && callout->c_lock != NULL)
		nb_lock_assert(callout->c_lock, LA_LOCKED);
	return stop(callout);
}

int callout_drain(struct callout *callout)
{
	int result = stop(callout);

	nb_kern->work_drain(queue, work_of(callout), true);
	clear_flags(callout, CALLOUT_ACTIVE | CALLOUT_PENDING);
	return result;
}
