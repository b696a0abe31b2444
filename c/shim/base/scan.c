/* Reading numbers and words from text. */
#include <sys/ctype.h>
#include <sys/systm.h>

#define BLANKS " \t\n\v\f\r"

static int digit_value(int letter)
{
	return isdigit(letter) ? letter - '0' : isalpha(letter) ? tolower(letter) - 'a' + 10 : INT_MAX;
}

/* Gives a magnitude of ULONG_MAX, and no sign, for one that is too large. */
static u_long magnitude(const char *text, char **end, int base, bool *is_negative)
{
	const char *at = text + strspn(text, BLANKS), *digits;
	u_long value = 0;
	bool overflows = false;

	*is_negative = *at == '-';
	at += *at == '-' || *at == '+';
	if ((base == 0 || base == 16) && at[0] == '0' && tolower(at[1]) == 'x' && isxdigit(at[2])) {
		base = 16;
		at += 2;
	} else if (base == 0) {
		base = *at == '0' ? 8 : 10;
	}
	for (digits = at; digit_value(*at) < base; at++) {
		overflows |= __builtin_mul_overflow(value, base, &value);
		overflows |= __builtin_add_overflow(value, digit_value(*at), &value);
	}
	if (end != NULL)
		*end = (char *)(at == digits ? text : at);
	return overflows ? ULONG_MAX : value;
}

u_long strtoul(const char *text, char **end, int base)
{
	bool is_negative;
	u_long value = magnitude(text, end, base, &is_negative);

	return is_negative && value != ULONG_MAX ? -value : value;
}

long strtol(const char *text, char **end, int base)
{
	bool is_negative;
	u_long value = magnitude(text, end, base, &is_negative);

	if (value > LONG_MAX)
		return is_negative ? LONG_MIN : LONG_MAX;
	return is_negative ? -value : value;
}

/* Each of these gives how many letters it has read. `to` may be null. */
static size_t scan_number(const char *text, size_t width, int conversion, void *to, size_t size)
{
	char field[68], *end;
	int base = conversion == 'i' ? 0 : conversion == 'o' ? 8 : tolower(conversion) == 'x' ? 16 : 10;
	u_long value;

	strlcpy(field, text, MIN(width, sizeof(field) - 1) + 1);
	value = strtoul(field, &end, base);
	if (to != NULL && end != field)
		memcpy(to, &value, size);
	return end - field;
}

static size_t scan_letters(const char *text, size_t length, char *to, bool is_word)
{
	if (to != NULL) {
		memcpy(to, text, length);
		if (is_word)
			to[length] = '\0';
	}
	return length;
}

int sscanf(const char *text, const char *format, ...)
{
	va_list arguments;
	int assigned = 0;

	va_start(arguments, format);
	for (size_t used = 1; used != 0 && *format != '\0'; format++) {
		if (isspace(*format)) {
			text += strspn(text, BLANKS);
			continue;
		}
		if (*format != '%' || *++format == '%') {
			text += used = *text == *format;
			continue;
		}
		bool is_kept = *format != '*';
		void *to = is_kept ? va_arg(arguments, void *) : NULL;
		size_t width = strtoul(format + !is_kept, (char **)&format, 10), size = sizeof(int);

		for (; *format != '\0' && strchr("hljzqt", *format) != NULL; format++)
			size = *format == 'h' ? size / 2 : sizeof(long);
		if (*format != 'c')
			text += strspn(text, BLANKS);
		if (*format == 'c')
			used = scan_letters(text, strnlen(text, width ?: 1), to, false);
		else if (*format == 's')
			used = scan_letters(text, MIN(strcspn(text, BLANKS), width ?: SIZE_MAX), to, true);
		else if (*format != '\0' && strchr("diouxX", *format) != NULL)
			used = scan_number(text, width ?: SIZE_MAX, *format, to, size);
		else
			panic("sscanf has no conversion %%%c here", *format);
		text += used;
		assigned += used != 0 && is_kept;
	}
	va_end(arguments);
	return assigned;
}
