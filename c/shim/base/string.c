/* Strings. */
#include <sys/ctype.h>
#include <sys/malloc.h>

void *memchr(const void *memory, int byte, size_t length)
{
	for (const u_char *at = memory; length-- > 0; at++)
		if (*at == (u_char)byte)
			return (void *)at;
	return NULL;
}

void *memcchr(const void *memory, int byte, size_t length)
{
	for (const u_char *at = memory; length-- > 0; at++)
		if (*at != (u_char)byte)
			return (void *)at;
	return NULL;
}

size_t strnlen(const char *text, size_t most)
{
	size_t length = 0;

	while (length < most && text[length] != '\0')
		length++;
	return length;
}

size_t strlen(const char *text)
{
	return strnlen(text, SIZE_MAX);
}

static int compare(const char *a, const char *b, size_t most, bool ignores_case)
{
	for (size_t i = 0; i < most; i++) {
		int left = (u_char)a[i], right = (u_char)b[i];
		int difference = ignores_case ? tolower(left) - tolower(right) : left - right;

		if (difference != 0 || left == '\0')
			return difference;
	}
	return 0;
}

int strcmp(const char *a, const char *b) { return compare(a, b, SIZE_MAX, false); }
int strncmp(const char *a, const char *b, size_t most) { return compare(a, b, most, false); }
int strcasecmp(const char *a, const char *b) { return compare(a, b, SIZE_MAX, true); }
int strncasecmp(const char *a, const char *b, size_t most) { return compare(a, b, most, true); }

char *strcpy(char *to, const char *from)
{
	return memcpy(to, from, strlen(from) + 1);
}

char *strncpy(char *to, const char *from, size_t room)
{
	size_t length = strnlen(from, room);

	bzero(to + length, room - length);
	return memcpy(to, from, length);
}

char *strncat(char *to, const char *from, size_t most)
{
	char *end = to + strlen(to);
	size_t length = strnlen(from, most);

	memcpy(end, from, length);
	end[length] = '\0';
	return to;
}

char *strcat(char *to, const char *from)
{
	return strncat(to, from, SIZE_MAX);
}

size_t strlcpy(char *to, const char *from, size_t room)
{
	if (room > 0) {
		to[0] = '\0';
		strncat(to, from, room - 1);
	}
	return strlen(from);
}

size_t strlcat(char *to, const char *from, size_t room)
{
	size_t used = strnlen(to, room);

	return used + strlcpy(to + used, from, room - used);
}

char *strchr(const char *text, int letter)
{
	return memchr(text, letter, strlen(text) + 1);
}

char *strrchr(const char *text, int letter)
{
	for (size_t i = strlen(text) + 1; i-- > 0;)
		if (text[i] == (char)letter)
			return (char *)text + i;
	return NULL;
}

char *strstr(const char *text, const char *part)
{
	for (size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
		if (*text == '\0')
			return NULL;
	return (char *)text;
}

static size_t span(const char *text, const char *letters, bool is_among)
{
	size_t length = 0;

	while (text[length] != '\0' && (strchr(letters, text[length]) != NULL) == is_among)
		length++;
	return length;
}

size_t strspn(const char *text, const char *letters) { return span(text, letters, true); }
size_t strcspn(const char *text, const char *letters) { return span(text, letters, false); }

char *strsep(char **text, const char *separators)
{
	char *word = *text;

	if (word != NULL) {
		char *end = word + strcspn(word, separators);

		*text = *end == '\0' ? NULL : end + 1;
		*end = '\0';
	}
	return word;
}

char *strdup(const char *text, struct malloc_type *type)
{
	return strcpy(malloc(strlen(text) + 1, type, M_WAITOK), text);
}
