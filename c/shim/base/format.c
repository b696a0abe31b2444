/* printf's formats, with the kernel's %b for bits and %D for bytes. */
#include <sys/ctype.h>
#include <sys/malloc.h>

struct output {
	void (*put)(int letter, void *to);
	void *to;
	int count;
};

struct field {
	bool is_left, is_alternate, pads_with_zeros;
	char sign;
	/* A precision below 0 is none. */
	int width, precision;
	size_t size;
};

static void repeat(struct output *out, int letter, int times)
{
	for (; times > 0; times--, out->count++)
		out->put(letter, out->to);
}

static void put_text(struct output *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		repeat(out, text[i], 1);
}

static void put_field(struct output *out, const struct field *field, const char *prefix, int zeros,
    const char *text, int length)
{
	int padding = field->width - (int)strlen(prefix) - zeros - length;

	repeat(out, ' ', field->is_left ? 0 : padding);
	put_text(out, prefix, strlen(prefix));
	repeat(out, '0', zeros);
	put_text(out, text, length);
	repeat(out, ' ', field->is_left ? padding : 0);
}

static void put_number(struct output *out, const struct field *field, uint64_t value, int base, bool is_upper)
{
	char digits[64], *first = digits + sizeof(digits), prefix[4] = { field->sign };
	int length, zeros;

	if (field->is_alternate && value != 0)
		strcat(prefix, base == 16 ? "0x" : base == 8 ? "0" : "");
	do {
		int digit = value % base;

		*--first = digit < 10 ? '0' + digit : (is_upper ? 'A' : 'a') + digit - 10;
	} while ((value /= base) != 0);
	length = digits + sizeof(digits) - first;
	zeros = field->precision - length;
	if (field->pads_with_zeros && !field->is_left && field->precision < 0)
		zeros = field->width - (int)strlen(prefix) - length;
	put_field(out, field, prefix, MAX(zeros, 0), first, length);
}

/* `names` is the base, and then each bit's number, from 1, with its name. */
static void put_bits(struct output *out, u_int value, const char *names)
{
	int separator = '<';

	put_number(out, &(struct field){ 0 }, value, MAX(*names, 2), false);
	for (names++; *names != '\0';) {
		int bit = *names++ - 1, length = 0;

		while (names[length] > ' ')
			length++;
		if (value >> bit & 1) {
			repeat(out, separator, 1);
			put_text(out, names, length);
			separator = ',';
		}
		names += length;
	}
	repeat(out, '>', separator == ',');
}

static void put_bytes(struct output *out, const u_char *bytes, int count, const char *separator)
{
	for (int i = 0; i < count; i++) {
		put_text(out, separator, i == 0 ? 0 : strlen(separator));
		put_number(out, &(struct field){ .precision = 2 }, bytes[i], 16, false);
	}
}

static int read_count(const char **format, va_list arguments)
{
	int count = 0;

	if (**format == '*') {
		++*format;
		return va_arg(arguments, int);
	}
	while (isdigit(**format))
		count = count * 10 + *(*format)++ - '0';
	return count;
}

/* Reads what stands between a % and its conversion. */
static struct field read_field(const char **format, va_list arguments)
{
	struct field field = { .precision = -1, .size = sizeof(int) };

	for (; **format != '\0' && strchr("-#0+ ", **format) != NULL; ++*format) {
		field.is_left |= **format == '-';
		field.is_alternate |= **format == '#';
		field.pads_with_zeros |= **format == '0';
		if (**format == '+' || **format == ' ')
			field.sign = **format;
	}
	field.width = read_count(format, arguments);
	field.is_left |= field.width < 0;
	field.width = abs(field.width);
	if (**format == '.') {
		++*format;
		field.precision = read_count(format, arguments);
	}
	for (; **format != '\0' && strchr("hljzqt", **format) != NULL; ++*format)
		field.size = **format == 'h' ? MAX(field.size / 2, 1) : sizeof(long);
	return field;
}

static void put_integer(struct output *out, struct field field, int conversion, va_list arguments)
{
	int spare_bits = 64 - NBBY * field.size;
	uint64_t value = field.size == sizeof(long) ? va_arg(arguments, u_long) : va_arg(arguments, u_int);
	int64_t as_signed = (int64_t)(value << spare_bits) >> spare_bits;
	int base = conversion == 'o' ? 8 : tolower(conversion) == 'x' ? 16 : 10;

	value = value << spare_bits >> spare_bits;
	if (conversion != 'd' && conversion != 'i') {
		field.sign = '\0';
	} else if (as_signed < 0) {
		field.sign = '-';
		value = -(uint64_t)as_signed;
	}
	put_number(out, &field, value, base, conversion == 'X');
}

/* Returns false for a conversion that it does not know. */
static bool convert(struct output *out, struct field field, int conversion, va_list arguments)
{
	const char *text;
	u_int value;

	switch (conversion) {
	case 'd': case 'i': case 'o': case 'u': case 'x': case 'X':
		put_integer(out, field, conversion, arguments);
		return true;
	case 'p':
		field.is_alternate = true;
		put_number(out, &field, (uintptr_t)va_arg(arguments, void *), 16, false);
		return true;
	case 'c':
		put_field(out, &field, "", 0, &(char){ va_arg(arguments, int) }, 1);
		return true;
	case 's':
		text = va_arg(arguments, const char *) ?: "(null)";
		put_field(out, &field, "", 0, text, strnlen(text, field.precision));
		return true;
	case 'b':
		value = va_arg(arguments, u_int);
		put_bits(out, value, va_arg(arguments, const char *));
		return true;
	case 'D':
		text = va_arg(arguments, const char *);
		put_bytes(out, (const u_char *)text, field.width ?: 16, va_arg(arguments, const char *));
		return true;
	case '%':
		repeat(out, '%', 1);
		return true;
	default:
		return false;
	}
}

int kvprintf(const char *format, void (*put)(int, void *), void *to, int radix, va_list arguments)
{
	struct output out = { put, to, 0 };

	for (; *format != '\0'; format++) {
		const char *start = format;
		struct field field;

		if (*format != '%') {
			repeat(&out, *format, 1);
			continue;
		}
		format++;
		field = read_field(&format, arguments);
		if (!convert(&out, field, *format, arguments)) {
			/* The arguments that follow can no longer be told apart. */
			put_text(&out, start, strlen(start));
			break;
		}
	}
	return out.count;
}

struct buffer {
	char *next;
	size_t room;
};

static void put_in_buffer(int letter, void *to)
{
	struct buffer *buffer = to;

	if (buffer->room > 1) {
		*buffer->next++ = letter;
		buffer->room--;
	}
}

int vsnprintf(char *to, size_t room, const char *format, va_list arguments)
{
	struct buffer buffer = { to, room };
	int length = kvprintf(format, put_in_buffer, &buffer, 10, arguments);

	if (room > 0)
		*buffer.next = '\0';
	return length;
}

int vsprintf(char *to, const char *format, va_list arguments)
{
	return vsnprintf(to, SIZE_MAX, format, arguments);
}

int snprintf(char *to, size_t room, const char *format, ...)
{
	return NB_WITH_ARGUMENTS(format, vsnprintf(to, room, format, arguments));
}

int sprintf(char *to, const char *format, ...)
{
	return NB_WITH_ARGUMENTS(format, vsprintf(to, format, arguments));
}

int asprintf(char **to, struct malloc_type *type, const char *format, ...)
{
	int length = NB_WITH_ARGUMENTS(format, vsnprintf(NULL, 0, format, arguments));

	*to = malloc(length + 1, type, M_NOWAIT);
	return *to == NULL ? -1 : NB_WITH_ARGUMENTS(format, vsprintf(*to, format, arguments));
}
