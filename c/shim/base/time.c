/* Clocks and waits. */
#include <nicbench/shim.h>
#include <sys/proc.h>
#include <unistd.h>

#define MILLION 1000000

const int hz = 1000, tick = MILLION / 1000;
const sbintime_t tick_sbt = SBT_1MS + 1;

uint64_t get_cyclecount(void)
{
	return nb_kern->uptime();
}

sbintime_t sbinuptime(void)
{
	return nstosbt(nb_kern->uptime());
}

void binuptime(struct bintime *now)
{
	*now = sbttobt(sbinuptime());
}

void nanouptime(struct timespec *now)
{
	sbintime_t time = sbinuptime();

	*now = (struct timespec){ time / SBT_1S, sbttons(time % SBT_1S) };
}

void microuptime(struct timeval *now)
{
	sbintime_t time = sbinuptime();

	*now = (struct timeval){ time / SBT_1S, sbttous(time % SBT_1S) };
}

static int64_t microseconds(const struct timeval *time)
{
	return time->tv_sec * MILLION + time->tv_usec;
}

static struct timeval from_microseconds(int64_t count)
{
	int64_t rest = (count % MILLION + MILLION) % MILLION;

	return (struct timeval){ (count - rest) / MILLION, rest };
}

void timevaladd(struct timeval *sum, const struct timeval *more)
{
	*sum = from_microseconds(microseconds(sum) + microseconds(more));
}

void timevalsub(struct timeval *rest, const struct timeval *less)
{
	*rest = from_microseconds(microseconds(rest) - microseconds(less));
}

/* One more, for the tick that has begun. */
int tvtohz(struct timeval *time)
{
	return lmin(howmany(lmax(microseconds(time), 0), tick) + 1, INT_MAX);
}

int ratecheck(struct timeval *last, const struct timeval *interval)
{
	struct timeval now;

	microuptime(&now);
	if (timevalisset(last) && microseconds(&now) - microseconds(last) < microseconds(interval))
		return 0;
	*last = now;
	return 1;
}

int ppsratecheck(struct timeval *last, int *count, int most)
{
	*count = ratecheck(last, &(struct timeval){ .tv_sec = 1 }) ? 1 : *count + 1;
	return most < 0 || *count <= most;
}

uint64_t nb_nanoseconds(sbintime_t time, int flags)
{
	return sbttons(lmax(flags & C_ABSOLUTE ? time - sbinuptime() : time, 0));
}

void DELAY(int count)
{
	nb_kern->delay(imax(count, 0) * 1000UL);
}

void cpu_spinwait(void)
{
	nb_kern->delay(100);
}

void kern_yield(int priority)
{
	DELAY(1);
}

int pause_sbt(const char *why, sbintime_t time, sbintime_t precision, int flags)
{
	nb_kern->sleep(nb_nanoseconds(time ?: tick_sbt, flags));
	return EWOULDBLOCK;
}

/* io-sock's drivers call these two under their mutexes, as they would DELAY. */
unsigned delay(unsigned milliseconds)
{
	nb_kern->delay(milliseconds * (uint64_t)MILLION);
	return 0;
}

int usleep(useconds_t count)
{
	nb_kern->delay(count * 1000UL);
	return 0;
}
