/* callout(9). */
#pragma once

#include <sys/time.h>

struct lock_object;
typedef void callout_func_t(void *argument);

struct callout {
	callout_func_t *c_func;
	void *c_arg;
	struct lock_object *c_lock;
	const char *c_name;
	int c_flags;
};

#define CALLOUT_ACTIVE 0x02
#define CALLOUT_PENDING 0x04
#define CALLOUT_MPSAFE 0x08
#define CALLOUT_RETURNUNLOCKED 0x10
#define CALLOUT_SHAREDLOCK 0x20

#define C_ABSOLUTE 0x200
/* A callout is always exact, and always runs on the callouts' thread. */
#define C_DIRECT_EXEC 0
#define C_HARDCLOCK 0
#define C_PREL(shift) 0

void callout_init(struct callout *callout, int mpsafe);
void _callout_init_lock(struct callout *callout, struct lock_object *lock, int flags);
#define callout_init_mtx(callout, lock, flags) _callout_init_lock(callout, (struct lock_object *)(lock), flags)
#define callout_init_rw callout_init_mtx
#define callout_init_rm callout_init_mtx

/* Findings call a callout by the name of its function. */
int nb_callout_reset(struct callout *callout, sbintime_t time, callout_func_t *function, void *argument,
    int flags, const char *name);
#define callout_reset_sbt(callout, time, precision, function, argument, flags) \
	nb_callout_reset(callout, time, function, argument, flags, #function)
#define callout_reset_sbt_on(callout, time, precision, function, argument, cpu, flags) \
	((void)(cpu), callout_reset_sbt(callout, time, precision, function, argument, flags))
#define callout_reset_sbt_curcpu callout_reset_sbt

sbintime_t nb_callout_ticks(int count);
#define callout_reset(callout, count, function, argument) \
	callout_reset_sbt(callout, nb_callout_ticks(count), 0, function, argument, 0)
#define callout_reset_on(callout, count, function, argument, cpu) \
	((void)(cpu), callout_reset(callout, count, function, argument))
#define callout_reset_curcpu callout_reset

int nb_callout_schedule(struct callout *callout, sbintime_t time, int flags);
#define callout_schedule_sbt(callout, time, precision, flags) nb_callout_schedule(callout, time, flags)
#define callout_schedule(callout, count) nb_callout_schedule(callout, nb_callout_ticks(count), 0)
#define callout_schedule_on(callout, count, cpu) ((void)(cpu), callout_schedule(callout, count))
#define callout_schedule_curcpu callout_schedule

int callout_stop(struct callout *callout);
int callout_drain(struct callout *callout);

#define callout_active(callout) ((callout)->c_flags & CALLOUT_ACTIVE)
#define callout_pending(callout) ((callout)->c_flags & CALLOUT_PENDING)
#define callout_deactivate(callout) __atomic_fetch_and(&(callout)->c_flags, ~CALLOUT_ACTIVE, __ATOMIC_SEQ_CST)
