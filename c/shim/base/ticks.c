/* The tick count, which the stack keeps up only for a module that reads it. */
#include <nicbench/shim.h>

volatile int ticks;

static void follow(const void *follows)
{
	nb_kern->ticks_follow((int32_t *)&ticks, follows != NULL);
}
SYSINIT(ticks, SI_SUB_TUNABLES, SI_ORDER_FIRST, follow, &ticks);
SYSUNINIT(ticks, SI_SUB_TUNABLES, SI_ORDER_FIRST, follow, NULL);
