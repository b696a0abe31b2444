/* rwlock(9). */
#pragma once

#include <sys/lock.h>

struct rwlock {
	struct lock_object lock_object;
};

#define RW_RECURSE LO_RECURSABLE
#define RW_DUPOK LO_DUPOK
#define RW_NOWITNESS 0
#define RW_NEW 0

#define RA_LOCKED LA_LOCKED
#define RA_RLOCKED LA_SLOCKED
#define RA_WLOCKED LA_XLOCKED
#define RA_UNLOCKED LA_UNLOCKED

#define rw_init_flags(rw, name, flags) nb_lock_init(&(rw)->lock_object, name, NULL, flags)
#define rw_init(rw, name) rw_init_flags(rw, name, 0)
#define rw_destroy(rw) nb_lock_destroy(&(rw)->lock_object)
#define rw_wlock(rw) nb_lock_take(&(rw)->lock_object, false)
#define rw_rlock(rw) nb_lock_take(&(rw)->lock_object, true)
#define rw_try_wlock(rw) nb_lock_try(&(rw)->lock_object, false)
#define rw_try_rlock(rw) nb_lock_try(&(rw)->lock_object, true)
#define rw_wunlock(rw) nb_lock_release(&(rw)->lock_object, false)
#define rw_runlock(rw) nb_lock_release(&(rw)->lock_object, true)
#define rw_unlock(rw) nb_lock_release_either(&(rw)->lock_object)
#define rw_try_upgrade(rw) nb_lock_convert(&(rw)->lock_object, false)
#define rw_downgrade(rw) ((void)nb_lock_convert(&(rw)->lock_object, true))
#define rw_wowned(rw) nb_lock_exclusive(&(rw)->lock_object)
#define rw_initialized(rw) lock_initialized(&(rw)->lock_object)
#define rw_assert NB_LOCK_ASSERT
#define rw_sleep msleep

#define RW_SYSINIT(name, rw, description) NB_LOCK_SYSINIT(name, rw, rw_init(rw, description))
