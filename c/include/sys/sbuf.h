/* sbuf(9). */
#pragma once

#include <sys/systm.h>

typedef int sbuf_drain_func(void *argument, const char *bytes, int length);

struct sbuf {
	char *s_buf;
	ssize_t s_size, s_len;
	int s_flags, s_error;
	sbuf_drain_func *s_drain_func;
	void *s_drain_arg;
};

#define SBUF_FIXEDLEN 0x00
#define SBUF_AUTOEXTEND 0x01
#define SBUF_INCLUDENUL 0x02
#define SBUF_NOWAIT 0x08

struct sbuf *sbuf_new(struct sbuf *sbuf, char *buffer, int size, int flags);
#define sbuf_new_auto() sbuf_new(NULL, NULL, 0, SBUF_AUTOEXTEND)
void sbuf_delete(struct sbuf *sbuf);
void sbuf_set_drain(struct sbuf *sbuf, sbuf_drain_func *drain, void *argument);
void sbuf_clear(struct sbuf *sbuf);
int sbuf_setpos(struct sbuf *sbuf, ssize_t position);
int sbuf_putc(struct sbuf *sbuf, int letter);
int sbuf_bcat(struct sbuf *sbuf, const void *bytes, size_t length);
int sbuf_cat(struct sbuf *sbuf, const char *text);
int sbuf_cpy(struct sbuf *sbuf, const char *text);
int sbuf_printf(struct sbuf *sbuf, const char *format, ...);
int sbuf_vprintf(struct sbuf *sbuf, const char *format, va_list arguments);
int sbuf_trim(struct sbuf *sbuf);
int sbuf_error(const struct sbuf *sbuf);
int sbuf_finish(struct sbuf *sbuf);
int sbuf_done(const struct sbuf *sbuf);
char *sbuf_data(struct sbuf *sbuf);
ssize_t sbuf_len(struct sbuf *sbuf);
