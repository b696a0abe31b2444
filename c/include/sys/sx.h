/* sx(9): locks under which a thread may sleep. */
#pragma once

#include <sys/lock.h>

struct sx {
	struct lock_object lock_object;
};

#define SX_RECURSE LO_RECURSABLE
#define SX_DUPOK LO_DUPOK
#define SX_NOWITNESS 0
#define SX_NOPROFILE 0
#define SX_QUIET 0
#define SX_NEW 0

#define SA_LOCKED LA_LOCKED
#define SA_SLOCKED LA_SLOCKED
#define SA_XLOCKED LA_XLOCKED
#define SA_UNLOCKED LA_UNLOCKED
#define SA_RECURSED LA_RECURSED
#define SA_NOTRECURSED LA_NOTRECURSED
#define SX_LOCKED LA_LOCKED
#define SX_SLOCKED LA_SLOCKED
#define SX_XLOCKED LA_XLOCKED
#define SX_UNLOCKED LA_UNLOCKED

#define sx_init_flags(sx, name, flags) nb_lock_init(&(sx)->lock_object, name, NULL, (flags) | LO_SLEEPABLE)
#define sx_init(sx, name) sx_init_flags(sx, name, 0)
#define sx_destroy(sx) nb_lock_destroy(&(sx)->lock_object)
#define sx_xlock(sx) nb_lock_take(&(sx)->lock_object, false)
#define sx_slock(sx) nb_lock_take(&(sx)->lock_object, true)
#define sx_xlock_sig(sx) (sx_xlock(sx), 0)
#define sx_slock_sig(sx) (sx_slock(sx), 0)
#define sx_try_xlock(sx) nb_lock_try(&(sx)->lock_object, false)
#define sx_try_slock(sx) nb_lock_try(&(sx)->lock_object, true)
#define sx_xunlock(sx) nb_lock_release(&(sx)->lock_object, false)
#define sx_sunlock(sx) nb_lock_release(&(sx)->lock_object, true)
#define sx_unlock(sx) nb_lock_release_either(&(sx)->lock_object)
#define sx_try_upgrade(sx) nb_lock_convert(&(sx)->lock_object, false)
#define sx_downgrade(sx) ((void)nb_lock_convert(&(sx)->lock_object, true))
#define sx_xlocked(sx) nb_lock_exclusive(&(sx)->lock_object)
#define sx_assert NB_LOCK_ASSERT
#define sx_sleep msleep

#define SX_SYSINIT(name, sx, description) NB_LOCK_SYSINIT(name, sx, sx_init(sx, description))
