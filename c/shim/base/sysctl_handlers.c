/* What the handlers of sysctls are made of. */
#include <sys/counter.h>
#include <sys/sbuf.h>
#include <sys/sysctl.h>

int SYSCTL_OUT(struct sysctl_req *request, const void *from, size_t length)
{
	size_t start = request->oldidx;

	request->oldidx += length;
	if (request->oldptr == NULL)
		return 0;
	if (start < request->oldlen)
		memcpy((char *)request->oldptr + start, from, MIN(length, request->oldlen - start));
	return request->oldidx > request->oldlen ? ENOMEM : 0;
}

int SYSCTL_OUT_STR(struct sysctl_req *request, const char *text)
{
	return SYSCTL_OUT(request, text, strlen(text) + 1);
}

int SYSCTL_IN(struct sysctl_req *request, void *to, size_t length)
{
	if (request->newptr == NULL)
		return 0;
	if (length > request->newlen - request->newidx)
		return EINVAL;
	memcpy(to, (const char *)request->newptr + request->newidx, length);
	request->newidx += length;
	return 0;
}

/* With no variable, the constant stands for it. */
static int exchange(void *variable, intmax_t constant, size_t size, struct sysctl_req *request)
{
	int error = SYSCTL_OUT(request, variable ?: &constant, size);

	if (error != 0 || request->newptr == NULL)
		return error;
	return variable == NULL ? EPERM : SYSCTL_IN(request, variable, size);
}

int sysctl_handle_8(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, 1, req); }
int sysctl_handle_16(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, 2, req); }
int sysctl_handle_32(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, 4, req); }
int sysctl_handle_64(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, 8, req); }
int sysctl_handle_int(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, sizeof(int), req); }
int sysctl_handle_long(SYSCTL_HANDLER_ARGS) { return exchange(arg1, arg2, sizeof(long), req); }
int sysctl_handle_opaque(SYSCTL_HANDLER_ARGS) { return exchange(arg1, 0, arg2, req); }

int sysctl_handle_bool(SYSCTL_HANDLER_ARGS)
{
	uint8_t value = arg1 == NULL ? arg2 : *(bool *)arg1;
	int error = exchange(arg1 == NULL ? NULL : &value, value, 1, req);

	if (error == 0 && req->newptr != NULL)
		*(bool *)arg1 = value != 0;
	return error;
}

/* Any write clears it. */
int sysctl_handle_counter_u64(SYSCTL_HANDLER_ARGS)
{
	counter_u64_t counter = *(counter_u64_t *)arg1;
	int error = SYSCTL_OUT(req, counter, sizeof(*counter));

	if (error == 0 && req->newptr != NULL)
		counter_u64_zero(counter);
	return error;
}

/* `arg2` is the room, or 0 for a constant. */
int sysctl_handle_string(SYSCTL_HANDLER_ARGS)
{
	size_t length = req->newlen - req->newidx;
	int error = SYSCTL_OUT(req, arg1, strnlen(arg1, arg2 ?: SIZE_MAX)) ?: SYSCTL_OUT(req, "", 1);

	if (error != 0 || req->newptr == NULL)
		return error;
	if (length >= (size_t)arg2)
		return EINVAL;
	((char *)arg1)[length] = '\0';
	return SYSCTL_IN(req, arg1, length);
}

static int drain_to_request(void *request, const char *bytes, int length)
{
	return -SYSCTL_OUT(request, bytes, length) ?: length;
}

struct sbuf *sbuf_new_for_sysctl(struct sbuf *sbuf, char *buffer, int size, struct sysctl_req *request)
{
	sbuf = sbuf_new(sbuf, buffer, size, SBUF_FIXEDLEN | SBUF_INCLUDENUL);
	sbuf_set_drain(sbuf, drain_to_request, request);
	return sbuf;
}
