/* condvar(9). A variable's address is a channel to sleep on, and no signal ever comes. */
#pragma once

#include <sys/systm.h>

struct cv {
	const char *cv_description;
};

#define cv_init(cv, description) ((void)((cv)->cv_description = (description)))
#define cv_destroy(cv) ((void)((cv)->cv_description = NULL))
#define cv_wmesg(cv) ((cv)->cv_description)
#define cv_timedwait_sbt(cv, lock, ...) msleep_sbt(cv, lock, 0, cv_wmesg(cv), __VA_ARGS__)
#define cv_timedwait(cv, lock, timeout) msleep(cv, lock, 0, cv_wmesg(cv), timeout)
#define cv_timedwait_sig cv_timedwait
#define cv_wait_sig(cv, lock) cv_timedwait(cv, lock, 0)
#define cv_wait(cv, lock) ((void)cv_wait_sig(cv, lock))
#define cv_wait_unlock(cv, lock) ((void)msleep(cv, lock, PDROP, cv_wmesg(cv), 0))
#define cv_signal wakeup_one
#define cv_broadcast wakeup
#define cv_broadcastpri(cv, priority) wakeup(cv)
