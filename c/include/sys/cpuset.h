/* Sets of CPUs. */
#pragma once

#include <sys/param.h>

#define CPU_SETSIZE MAXCPU

typedef struct _cpuset {
	u_char bits[CPU_SETSIZE / NBBY];
} cpuset_t;

#define CPU_ZERO(set) ((void)(*(set) = (cpuset_t){ { 0 } }))
#define CPU_COPY(from, to) ((void)(*(to) = *(from)))
#define CPU_SET(cpu, set) setbit((set)->bits, cpu)
#define CPU_CLR(cpu, set) clrbit((set)->bits, cpu)
#define CPU_ISSET(cpu, set) (isset((set)->bits, cpu) != 0)
#define CPU_SETOF(cpu, set) (CPU_ZERO(set), CPU_SET(cpu, set))
#define CPU_EMPTY(set) (CPU_COUNT(set) == 0)

int CPU_COUNT(const cpuset_t *set);
int CPU_FFS(const cpuset_t *set);
