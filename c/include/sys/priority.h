/* Threads' priorities. They are accepted, and all threads are scheduled alike. */
#pragma once

#define PRI_MIN 0
#define PRI_MAX 255
#define PI_REALTIME 0
#define PI_NET 8
#define PI_DISK 12
#define PI_SOFT 24
#define PI_SWI(level) (PI_SOFT + (level))
#define PRIBIO 92
#define PZERO 100
#define PSOCK 104
#define PWAIT 108
#define PPAUSE 116
