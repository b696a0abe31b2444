/* The CPUs that a driver sees: 4, or as many as the tunable hw.ncpu says. */
#pragma once

#include <sys/cpuset.h>
#include <sys/pcpu.h>

extern int mp_ncpus;
extern u_int mp_maxid;
extern cpuset_t all_cpus;
#define smp_cpus mp_ncpus
#define smp_started 1

#define CPU_ABSENT(cpu) ((u_int)(cpu) > mp_maxid)
#define CPU_FIRST() 0
#define CPU_NEXT(cpu) (((cpu) + 1) % mp_ncpus)
#define CPU_FOREACH(cpu) for ((cpu) = 0; !CPU_ABSENT(cpu); (cpu)++)
