/* Copying and filling. Diag checks each range once, and not byte by byte. */
#include <sys/libkern.h>

#include "base.h"

#undef memcpy
#undef memmove
#undef memset

typedef uint64_t __attribute__((aligned(1), may_alias)) word_t;

/* Each store is volatile, or the compiler would turn these loops into calls to themselves. */
void *memmove(void *to, const void *from, size_t length)
{
	volatile char *out = to;
	const char *in = from;

	nb_check_access(from, length, false);
	nb_check_access(to, length, true);
	if ((uintptr_t)to - (uintptr_t)from < length) {
		while (length-- > 0)
			out[length] = in[length];
		return to;
	}
	for (; length >= sizeof(word_t); length -= sizeof(word_t)) {
		*(volatile word_t *)out = *(const word_t *)in;
		out += sizeof(word_t);
		in += sizeof(word_t);
	}
	while (length-- > 0)
		*out++ = *in++;
	return to;
}

void *memset(void *to, int byte, size_t length)
{
	void *out = to;

	nb_check_access(to, length, true);
	__asm__ __volatile__("rep stosb" : "+D"(out), "+c"(length) : "a"(byte) : "memory");
	return to;
}

void explicit_bzero(void *to, size_t length)
{
	memset(to, 0, length);
}

int memcmp(const void *a, const void *b, size_t length)
{
	const u_char *left = a, *right = b;

	nb_check_access(a, length, false);
	nb_check_access(b, length, false);
	for (size_t i = 0; i < length; i++)
		if (left[i] != right[i])
			return left[i] - right[i];
	return 0;
}

#define ALIAS(name, original) __typeof__(original) name __attribute__((alias(#original)))
ALIAS(memcpy, memmove);
ALIAS(__asan_memcpy, memmove);
ALIAS(__asan_memmove, memmove);
ALIAS(__asan_memset, memset);
