/* mutex(9). */
#pragma once

#include <sys/lock.h>

struct mtx {
	struct lock_object lock_object;
};
#define mtx_padalign mtx

#define MTX_DEF 0
#define MTX_SPIN LO_SPIN
#define MTX_RECURSE LO_RECURSABLE
#define MTX_DUPOK LO_DUPOK
#define MTX_NOWITNESS 0
#define MTX_NOPROFILE 0
#define MTX_QUIET 0
#define MTX_NEW 0
#define MTX_NETWORK_LOCK "network driver"

#define MA_OWNED LA_XLOCKED
#define MA_NOTOWNED LA_UNLOCKED
#define MA_RECURSED LA_RECURSED
#define MA_NOTRECURSED LA_NOTRECURSED

void mtx_lock(struct mtx *mutex);
void mtx_lock_spin(struct mtx *mutex);

#define mtx_init(mutex, name, type, flags) nb_lock_init(&(mutex)->lock_object, name, type, (flags) | LO_MUTEX)
#define mtx_destroy(mutex) nb_lock_destroy(&(mutex)->lock_object)
#define mtx_trylock(mutex) nb_lock_try(&(mutex)->lock_object, false)
#define mtx_unlock(mutex) nb_lock_release(&(mutex)->lock_object, false)
#define mtx_trylock_spin mtx_trylock
#define mtx_unlock_spin mtx_unlock
#define mtx_lock_flags(mutex, flags) mtx_lock(mutex)
#define mtx_unlock_flags(mutex, flags) mtx_unlock(mutex)
#define mtx_lock_spin_flags(mutex, flags) mtx_lock_spin(mutex)
#define mtx_unlock_spin_flags(mutex, flags) mtx_unlock(mutex)
#define mtx_owned(mutex) nb_lock_owned(&(mutex)->lock_object)
#define mtx_recursed(mutex) ((mutex)->lock_object.lo_depth > 1)
#define mtx_initialized(mutex) lock_initialized(&(mutex)->lock_object)
#define mtx_name(mutex) ((mutex)->lock_object.lo_name)
#define mtx_assert NB_LOCK_ASSERT
#define mtx_sleep msleep

#define MTX_SYSINIT(name, mutex, description, flags) \
	NB_LOCK_SYSINIT(name, mutex, mtx_init(mutex, description, NULL, flags))

extern struct mtx Giant;
