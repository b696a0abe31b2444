/* The tree of sysctls. Each leaf that is a number is published to the stack. */
#include <nicbench/shim.h>
#include <sys/sysctl.h>

#define MAX_PATH 256

struct sysctl_ctx_entry {
	SLIST_ENTRY(sysctl_ctx_entry) link;
	struct sysctl_oid *oid;
};

#define TOP(symbol, name) struct sysctl_oid sysctl_##symbol = { .oid_name = name, .oid_kind = CTLTYPE_NODE }
TOP(_debug, "debug");
TOP(_dev, "dev");
TOP(_hw, "hw");
TOP(_kern, "kern");
TOP(_net, "net");
TOP(_qnx_driver, "qnx.driver");
TOP(_qnx_module, "qnx.module");

/* A size of 0 is no number. */
static const struct number {
	u_char size;
	bool is_signed;
} numbers[CTLTYPE + 1] = {
	[CTLTYPE_S8] = { 1, true }, [CTLTYPE_U8] = { 1 },
	[CTLTYPE_S16] = { 2, true }, [CTLTYPE_U16] = { 2 },
	[CTLTYPE_S32] = { 4, true }, [CTLTYPE_U32] = { 4 },
	[CTLTYPE_INT] = { 4, true }, [CTLTYPE_UINT] = { 4 },
	[CTLTYPE_S64] = { 8, true }, [CTLTYPE_U64] = { 8 },
	[CTLTYPE_LONG] = { 8, true }, [CTLTYPE_ULONG] = { 8 },
};

static int type_of(const struct sysctl_oid *oid)
{
	return oid->oid_kind & CTLTYPE;
}

static void write_path(const struct sysctl_oid *oid, char path[static MAX_PATH])
{
	path[0] = '\0';
	if (oid->oid_parent != NULL) {
		write_path(SYSCTL_PARENT(oid), path);
		strlcat(path, ".", MAX_PATH);
	}
	strlcat(path, oid->oid_name, MAX_PATH);
}

static int handle(struct sysctl_oid *oid, struct sysctl_req *request)
{
	return oid->oid_handler(oid, oid->oid_arg1, oid->oid_arg2, request);
}

static int64_t extended(int64_t value, size_t size, bool is_signed)
{
	int spare_bits = 64 - NBBY * size;

	value = (uint64_t)value << spare_bits;
	return is_signed ? value >> spare_bits : (int64_t)((uint64_t)value >> spare_bits);
}

static int read_number(void *address, int64_t *value)
{
	struct sysctl_oid *oid = address;
	struct sysctl_req request = { curthread, .oldptr = value, .oldlen = sizeof(*value) };
	int error = oid->oid_kind & CTLFLAG_RD ? handle(oid, &request) : EPERM;

	if (error != 0 || request.oldidx == 0)
		return error ?: ENOENT;
	*value = extended(*value, request.oldidx, numbers[type_of(oid)].is_signed);
	return 0;
}

static int write_number(void *address, int64_t value)
{
	struct sysctl_oid *oid = address;
	struct number number = numbers[type_of(oid)];
	struct sysctl_req request = { curthread, .newptr = &value, .newlen = number.size };
	char text[32];

	if (type_of(oid) == CTLTYPE_STRING) {
		request.newptr = text;
		request.newlen = snprintf(text, sizeof(text), "%jd", value);
	} else if (extended(value, number.size, number.is_signed) != value) {
		return EINVAL;
	}
	return handle(oid, &request);
}

static void publish(struct sysctl_oid *oid)
{
	bool is_number = numbers[type_of(oid)].size != 0;
	bool is_tunable = (oid->oid_kind & (CTLFLAG_TUN | CTLFLAG_NOFETCH)) == CTLFLAG_TUN;
	struct nb_kern_handler handler = { read_number, oid->oid_kind & CTLFLAG_WR ? write_number : NULL, oid, is_tunable };
	char path[MAX_PATH];
	long value;
	int error;

	if (oid->oid_handler == NULL || !(is_number || type_of(oid) == CTLTYPE_STRING))
		return;
	write_path(oid, path);
	if (is_tunable && getenv_long(path, &value) && (error = write_number(oid, value)) != 0)
		nb_stop("bench/usage", "%s cannot be %ld: the driver answers with error %d", path, value, error);
	if (is_number && nb_kern->sysctl_handle(nb_text(path), handler, &oid->oid_handle) != 0)
		printf("the sysctl %s exists already\n", path);
}

void sysctl_register_oid(struct sysctl_oid *oid)
{
	SLIST_INSERT_HEAD(oid->oid_parent, oid, oid_link);
	oid->oid_refcnt = 1;
	publish(oid);
}

void sysctl_unregister_oid(struct sysctl_oid *oid)
{
	SLIST_REMOVE(oid->oid_parent, oid, sysctl_oid, oid_link);
	if (oid->oid_handle != NULL)
		nb_kern->sysctl_destroy(oid->oid_handle);
	oid->oid_handle = NULL;
}

static struct sysctl_oid *find(struct sysctl_oid_list *parent, const char *name)
{
	struct sysctl_oid *oid;

	SYSCTL_FOREACH(oid, parent)
		if (strcmp(oid->oid_name, name) == 0)
			break;
	return oid;
}

struct sysctl_oid *sysctl_add_oid(struct sysctl_ctx_list *context, struct sysctl_oid_list *parent, int number,
    const char *name, int kind, void *arg1, intmax_t arg2, nb_sysctl_handler *handler, const char *format,
    const char *description, const char *label)
{
	struct sysctl_oid *oid;

	if (parent == NULL)
		return NULL;
	nb_may_sleep("adds a sysctl");
	oid = find(parent, name);
	if (oid == NULL) {
		oid = nb_alloc(sizeof(*oid) + strlen(name) + 1);
		*oid = (struct sysctl_oid){
			{ NULL }, parent, strcpy((char *)(oid + 1), name), number, kind | CTLFLAG_DYN, arg1, arg2,
			handler, format
		};
		sysctl_register_oid(oid);
	} else if (type_of(oid) == CTLTYPE_NODE) {
		oid->oid_refcnt++;
	} else {
		printf("the sysctl %s is added twice\n", name);
		return NULL;
	}
	if (context != NULL) {
		struct sysctl_ctx_entry *entry = nb_alloc(sizeof(*entry));

		entry->oid = oid;
		SLIST_INSERT_HEAD(context, entry, link);
	}
	return oid;
}

int sysctl_remove_oid(struct sysctl_oid *oid, int delete, int recurse)
{
	struct sysctl_oid *child, *next;

	if (oid == NULL || !(oid->oid_kind & CTLFLAG_DYN))
		return EINVAL;
	if (oid->oid_refcnt > 1) {
		oid->oid_refcnt--;
		return 0;
	}
	if (recurse)
		SLIST_FOREACH_SAFE(child, SYSCTL_CHILDREN(oid), oid_link, next)
			sysctl_remove_oid(child, delete, recurse);
	if (!SLIST_EMPTY(SYSCTL_CHILDREN(oid)))
		return ENOTEMPTY;
	sysctl_unregister_oid(oid);
	if (delete)
		nb_free(oid);
	return 0;
}

int sysctl_ctx_init(struct sysctl_ctx_list *context)
{
	SLIST_INIT(context);
	return 0;
}

/* Newest first, so children go before their parents. A node with another context's children stays. */
int sysctl_ctx_free(struct sysctl_ctx_list *context)
{
	struct sysctl_ctx_entry *entry;
	int result = 0;

	while ((entry = SLIST_FIRST(context)) != NULL) {
		SLIST_REMOVE_HEAD(context, link);
		if (sysctl_remove_oid(entry->oid, 1, 0) == ENOTEMPTY)
			result = EBUSY;
		nb_free(entry);
	}
	return result;
}
