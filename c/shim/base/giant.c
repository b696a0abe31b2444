/* The locks that the kernel itself would own. */
#include <sys/mutex.h>

struct mtx Giant;
MTX_SYSINIT(giant, &Giant, "Giant", MTX_RECURSE | LO_SLEEPABLE);

static struct mtx critical;
MTX_SYSINIT(critical, &critical, "critical section", MTX_SPIN | MTX_RECURSE);

void critical_enter(void)
{
	mtx_lock_spin(&critical);
}

void critical_exit(void)
{
	mtx_unlock_spin(&critical);
}
