/* rmlock(9), as rw locks. */
#pragma once

#include <sys/rwlock.h>

#define rmlock rwlock
struct rm_priotracker {
	char unused;
};

#define RM_RECURSE LO_RECURSABLE
#define RM_SLEEPABLE LO_SLEEPABLE

#define rm_init rw_init
#define rm_init_flags rw_init_flags
#define rm_destroy rw_destroy
#define rm_wlock rw_wlock
#define rm_wunlock rw_wunlock
#define rm_rlock(rm, tracker) ((void)(tracker), rw_rlock(rm))
#define rm_runlock(rm, tracker) ((void)(tracker), rw_runlock(rm))
#define rm_wowned rw_wowned
#define rm_assert rw_assert
#define RM_SYSINIT RW_SYSINIT
