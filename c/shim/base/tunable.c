/* The kernel's environment, which is the stack's tunables. */
#include <nicbench/shim.h>

#define MAX_DIGITS sizeof("-9223372036854775808")

/* Takes what fits `size` bytes, with a sign or without. */
int nb_getenv(const char *name, void *value, size_t size)
{
	int64_t found;

	if (!nb_kern->tunable(nb_text(name), &found))
		return 0;
	if (size < sizeof(found) && (found >> NBBY * size > 0 || found >> (NBBY * size - 1) < -1))
		nb_stop("bench/usage", "%s cannot be %jd: it has %zu bits", name, found, NBBY * size);
	memcpy(value, &found, size);
	return 1;
}

int getenv_bool(const char *name, bool *value)
{
	long found;

	if (!getenv_long(name, &found))
		return 0;
	*value = found != 0;
	return 1;
}

int getenv_string(const char *name, char *value, int room)
{
	long found;

	if (!getenv_long(name, &found))
		return 0;
	snprintf(value, room, "%ld", found);
	return 1;
}

int testenv(const char *name)
{
	return getenv_long(name, &(long){ 0 });
}

char *kern_getenv(const char *name)
{
	char text[MAX_DIGITS];

	return getenv_string(name, text, sizeof(text)) ? strcpy(nb_alloc(sizeof(text)), text) : NULL;
}

void freeenv(char *value)
{
	nb_free(value);
}
