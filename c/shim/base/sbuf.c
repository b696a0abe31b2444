/* sbuf(9). */
#include <sys/ctype.h>
#include <sys/malloc.h>
#include <sys/sbuf.h>

#define OWNS_BUFFER 0x10000
#define FINISHED 0x20000
#define OWNS_ITSELF 0x80000

#define SMALLEST 16

static MALLOC_DEFINE(M_SBUF, "sbuf", "string buffers");

static void *allocate(size_t size, int flags)
{
	return malloc(size, M_SBUF, flags & SBUF_NOWAIT ? M_NOWAIT : M_WAITOK);
}

struct sbuf *sbuf_new(struct sbuf *sbuf, char *buffer, int size, int flags)
{
	if (sbuf == NULL) {
		if ((sbuf = allocate(sizeof(*sbuf), flags)) == NULL)
			return NULL;
		flags |= OWNS_ITSELF;
	}
	*sbuf = (struct sbuf){ .s_buf = buffer, .s_size = size < 2 && buffer == NULL ? SMALLEST : size, .s_flags = flags };
	if (buffer == NULL) {
		sbuf->s_flags |= OWNS_BUFFER;
		if ((sbuf->s_buf = allocate(sbuf->s_size, flags)) == NULL) {
			sbuf_delete(sbuf);
			return NULL;
		}
	}
	return sbuf;
}

void sbuf_delete(struct sbuf *sbuf)
{
	if (sbuf->s_flags & OWNS_BUFFER)
		free(sbuf->s_buf, M_SBUF);
	if (sbuf->s_flags & OWNS_ITSELF)
		free(sbuf, M_SBUF);
}

void sbuf_set_drain(struct sbuf *sbuf, sbuf_drain_func *drain, void *argument)
{
	sbuf->s_drain_func = drain;
	sbuf->s_drain_arg = argument;
}

void sbuf_clear(struct sbuf *sbuf)
{
	sbuf->s_flags &= ~FINISHED;
	sbuf->s_len = sbuf->s_error = 0;
}

int sbuf_setpos(struct sbuf *sbuf, ssize_t position)
{
	if (position < 0 || position > sbuf->s_len)
		return -1;
	sbuf->s_len = position;
	return 0;
}

static int drain(struct sbuf *sbuf)
{
	int taken = sbuf->s_drain_func(sbuf->s_drain_arg, sbuf->s_buf, sbuf->s_len);

	if (taken <= 0)
		return -taken ?: EDEADLK;
	sbuf->s_len -= taken;
	memmove(sbuf->s_buf, sbuf->s_buf + taken, sbuf->s_len);
	return 0;
}

static int grow(struct sbuf *sbuf)
{
	char *larger = sbuf->s_flags & SBUF_AUTOEXTEND ? allocate(2 * sbuf->s_size, sbuf->s_flags) : NULL;

	if (larger == NULL)
		return ENOMEM;
	memcpy(larger, sbuf->s_buf, sbuf->s_len);
	if (sbuf->s_flags & OWNS_BUFFER)
		free(sbuf->s_buf, M_SBUF);
	sbuf->s_buf = larger;
	sbuf->s_size *= 2;
	sbuf->s_flags |= OWNS_BUFFER;
	return 0;
}

static int status(const struct sbuf *sbuf)
{
	return sbuf->s_error == 0 ? 0 : -1;
}

int sbuf_putc(struct sbuf *sbuf, int letter)
{
	KASSERT(!sbuf_done(sbuf), ("an sbuf is added to after its sbuf_finish"));
	/* One byte is kept for the terminator. */
	if (sbuf->s_error == 0 && sbuf->s_len + 1 >= sbuf->s_size)
		sbuf->s_error = sbuf->s_drain_func != NULL ? drain(sbuf) : grow(sbuf);
	if (sbuf->s_error == 0)
		sbuf->s_buf[sbuf->s_len++] = letter;
	return status(sbuf);
}

int sbuf_bcat(struct sbuf *sbuf, const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sbuf_putc(sbuf, ((const char *)bytes)[i]);
	return status(sbuf);
}

int sbuf_cat(struct sbuf *sbuf, const char *text)
{
	return sbuf_bcat(sbuf, text, strlen(text));
}

int sbuf_cpy(struct sbuf *sbuf, const char *text)
{
	sbuf_clear(sbuf);
	return sbuf_cat(sbuf, text);
}

static void put(int letter, void *sbuf)
{
	sbuf_putc(sbuf, letter);
}

int sbuf_vprintf(struct sbuf *sbuf, const char *format, va_list arguments)
{
	kvprintf(format, put, sbuf, 10, arguments);
	return status(sbuf);
}

int sbuf_printf(struct sbuf *sbuf, const char *format, ...)
{
	return NB_WITH_ARGUMENTS(format, sbuf_vprintf(sbuf, format, arguments));
}

int sbuf_trim(struct sbuf *sbuf)
{
	while (sbuf->s_len > 0 && isspace(sbuf->s_buf[sbuf->s_len - 1]))
		sbuf->s_len--;
	return status(sbuf);
}

int sbuf_finish(struct sbuf *sbuf)
{
	KASSERT(!sbuf_done(sbuf), ("an sbuf is finished twice"));
	sbuf->s_buf[sbuf->s_len] = '\0';
	sbuf->s_len += (sbuf->s_flags & SBUF_INCLUDENUL) != 0;
	while (sbuf->s_drain_func != NULL && sbuf->s_len > 0 && sbuf->s_error == 0)
		sbuf->s_error = drain(sbuf);
	sbuf->s_flags |= FINISHED;
	return sbuf->s_error;
}

char *sbuf_data(struct sbuf *sbuf)
{
	KASSERT(sbuf_done(sbuf), ("an sbuf is read before its sbuf_finish"));
	return sbuf->s_buf;
}

int sbuf_error(const struct sbuf *sbuf) { return sbuf->s_error; }
int sbuf_done(const struct sbuf *sbuf) { return (sbuf->s_flags & FINISHED) != 0; }
ssize_t sbuf_len(struct sbuf *sbuf) { return sbuf->s_error == 0 ? sbuf->s_len : -1; }
