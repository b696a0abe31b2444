/* QNX's system log, for io-sock's drivers. Each call is one line. */
#pragma once

#include <sys/syslog.h>
#include <sys/systm.h>

#define _SLOGC_NETWORK 10
#define _SLOG_SETCODE(major, minor) (major)

#define _SLOG_SHUTDOWN 0
#define _SLOG_CRITICAL 1
#define _SLOG_ERROR 2
#define _SLOG_WARNING 3
#define _SLOG_NOTICE 4
#define _SLOG_INFO 5
#define _SLOG_DEBUG1 6
#define _SLOG_DEBUG2 7

static inline int slogf(int code, int severity, const char *format, ...)
{
	NB_WITH_ARGUMENTS(format, (vlog(imin(severity + 1, LOG_DEBUG), format, arguments), 0));
	printf("\n");
	return 0;
}
