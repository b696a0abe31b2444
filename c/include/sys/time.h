/* Clocks. The time of day starts at 1970 when the stack does. */
#pragma once

#include <sys/types.h>

struct timeval {
	time_t tv_sec;
	suseconds_t tv_usec;
};

struct timespec {
	time_t tv_sec;
	long tv_nsec;
};

struct bintime {
	time_t sec;
	uint64_t frac;
};

#define SBT_1S (1L << 32)
#define SBT_1M (60 * SBT_1S)
#define SBT_1MS (SBT_1S / 1000)
#define SBT_1US (SBT_1S / 1000000)
#define SBT_1NS (SBT_1S / 1000000000)
#define SBT_MAX INT64_MAX

/* Rounds up, so that a count comes back whole from nb_from_sbt. */
static inline sbintime_t nb_to_sbt(int64_t count, int64_t per_second)
{
	return count / per_second * SBT_1S + (count % per_second * SBT_1S + per_second - 1) / per_second;
}

static inline int64_t nb_from_sbt(sbintime_t time, int64_t per_second)
{
	return (__int128)time * per_second >> 32;
}

#define nstosbt(count) nb_to_sbt(count, 1000000000)
#define ustosbt(count) nb_to_sbt(count, 1000000)
#define mstosbt(count) nb_to_sbt(count, 1000)
#define sbttons(time) nb_from_sbt(time, 1000000000)
#define sbttous(time) nb_from_sbt(time, 1000000)
#define sbttoms(time) nb_from_sbt(time, 1000)

static inline sbintime_t bttosbt(struct bintime time)
{
	return time.sec * SBT_1S + (time.frac >> 32);
}

static inline struct bintime sbttobt(sbintime_t time)
{
	return (struct bintime){ time >> 32, (uint64_t)time << 32 };
}

#define bintime_add(sum, more) ((void)(*(sum) = sbttobt(bttosbt(*(sum)) + bttosbt(*(more)))))
#define bintime_sub(rest, less) ((void)(*(rest) = sbttobt(bttosbt(*(rest)) - bttosbt(*(less)))))
#define bintime_clear(time) ((void)(*(time) = sbttobt(0)))
#define bintime_isset(time) (bttosbt(*(time)) != 0)

extern const int hz, tick;
extern const sbintime_t tick_sbt;

/* Time is virtual on a model, so these variables are read through a call. */
#define time_uptime ((time_t)(sbinuptime() / SBT_1S))
#define time_second time_uptime

sbintime_t sbinuptime(void);
void binuptime(struct bintime *now);
void nanouptime(struct timespec *now);
void microuptime(struct timeval *now);
#define getsbinuptime sbinuptime
#define getbinuptime binuptime
#define getnanouptime nanouptime
#define getmicrouptime microuptime
#define nanotime nanouptime
#define microtime microuptime
#define getnanotime nanouptime
#define getmicrotime microuptime

void timevaladd(struct timeval *sum, const struct timeval *more);
void timevalsub(struct timeval *rest, const struct timeval *less);
int tvtohz(struct timeval *time);
int ratecheck(struct timeval *last, const struct timeval *interval);
int ppsratecheck(struct timeval *last, int *count, int most);
#define eventratecheck ppsratecheck

#define timevalclear(time) (*(time) = (struct timeval){ 0 })
#define timevalisset(time) (((time)->tv_sec | (time)->tv_usec) != 0)
#define timevalcmp(a, b, order) \
	((a)->tv_sec != (b)->tv_sec ? (a)->tv_sec order (b)->tv_sec : (a)->tv_usec order (b)->tv_usec)
