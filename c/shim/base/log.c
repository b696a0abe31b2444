/* The log, the trace, and the ways in which a module reports or stops. */
#include <nicbench/shim.h>
#include <sys/ctype.h>
#include <sys/ktr.h>
#include <sys/syslog.h>

#include "base.h"

#define MAX_LINE 512

/* A line may take several calls, as it does on a console. */
static struct {
	bool latch;
	nb_kern_level_t level;
	size_t length;
	char text[MAX_LINE];
} line;

static void end_line(void)
{
	if (line.length > 0)
		nb_kern->log(line.level, (struct nb_str){ line.text, line.length });
	line.length = 0;
}

static void put_in_line(int letter, void *level)
{
	if (letter == '\n' || line.length == MAX_LINE)
		end_line();
	if (line.length == 0)
		line.level = *(nb_kern_level_t *)level;
	if (letter != '\n')
		line.text[line.length++] = letter;
}

static int print(nb_kern_level_t level, const char *format, va_list arguments)
{
	int length;

	nb_latch(&line.latch);
	length = kvprintf(format, put_in_line, &level, 10, arguments);
	nb_unlatch(&line.latch);
	return length;
}

void nb_log_flush(void)
{
	printf("\n");
}

int vprintf(const char *format, va_list arguments)
{
	return print(NB_KERN_LEVEL_NOTICE, format, arguments);
}

int printf(const char *format, ...)
{
	return NB_WITH_ARGUMENTS(format, vprintf(format, arguments));
}

void vlog(int level, const char *format, va_list arguments)
{
	print(imin(imax(LOG_PRI(level), LOG_ERR), LOG_INFO), format, arguments);
}

void log(int level, const char *format, ...)
{
	NB_WITH_ARGUMENTS(format, (vlog(level, format, arguments), 0));
}

void hexdump(const void *memory, int length, const char *prefix, int flags)
{
	int columns = (flags & HD_COLUMN_MASK) ?: 16, separator = (flags & HD_DELIM_MASK) >> 8 ?: ' ';

	for (int start = 0; start < length; start += columns) {
		const u_char *row = (const u_char *)memory + start;
		int count = imin(columns, length - start);

		printf("%s", prefix ?: "");
		if (!(flags & HD_OMIT_COUNT))
			printf("%04x  ", start);
		for (int i = 0; i < count && !(flags & HD_OMIT_HEX); i++)
			printf("%c%02x", separator, row[i]);
		if (!(flags & HD_OMIT_CHARS)) {
			printf("  |");
			for (int i = 0; i < count; i++)
				printf("%c", isprint(row[i]) ? row[i] : '.');
			printf("|");
		}
		printf("\n");
	}
}

/* The stack's own formats know fewer conversions, so the event is formatted here. */
void nb_trace(u_int class, const char *format, ...)
{
	static const uint64_t none[NB_KERN_TRACE_PARAMETERS];
	char text[MAX_LINE];

	NB_WITH_ARGUMENTS(format, vsnprintf(text, sizeof(text), format, arguments));
	nb_kern->trace(class, nb_text(text), &none);
}

/* Formats a message, less any end of line. */
static struct nb_str message(char text[static MAX_LINE], const char *format, va_list arguments)
{
	size_t length = imin(vsnprintf(text, MAX_LINE, format, arguments), MAX_LINE - 1);

	while (length > 0 && isspace(text[length - 1]))
		length--;
	return (struct nb_str){ text, length };
}
#define MESSAGE(format) NB_WITH_ARGUMENTS(format, message(text, format, arguments))

void vpanic(const char *format, va_list arguments)
{
	char text[MAX_LINE];

	nb_kern->fatal(NB_KERN_FATAL_PANIC, message(text, format, arguments), nb_text(""), 0);
}

void panic(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vpanic(format, arguments);
}

void nb_assertion_failed(const char *format, ...)
{
	char text[MAX_LINE];

	nb_kern->fatal(NB_KERN_FATAL_ASSERTION, MESSAGE(format), nb_text(""), 0);
}

void nb_report(const char *check, const char *format, ...)
{
	char text[MAX_LINE];

	nb_kern->report(nb_text(check), MESSAGE(format));
}

void nb_stop(const char *check, const char *format, ...)
{
	char text[MAX_LINE];

	nb_kern->stop(nb_text(check), MESSAGE(format));
}

void nb_unsupported(const char *what)
{
	nb_stop("bench/lab", "nicbench does not support %s", what);
}
