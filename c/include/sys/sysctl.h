/* sysctl(9). Each leaf is published under its dotted name. */
#pragma once

#include <sys/kernel.h>

#define OID_AUTO (-1)

#define CTLTYPE 0xf
#define CTLTYPE_NODE 1
#define CTLTYPE_INT 2
#define CTLTYPE_STRING 3
#define CTLTYPE_S64 4
#define CTLTYPE_OPAQUE 5
#define CTLTYPE_STRUCT CTLTYPE_OPAQUE
#define CTLTYPE_UINT 6
#define CTLTYPE_LONG 7
#define CTLTYPE_ULONG 8
#define CTLTYPE_U64 9
#define CTLTYPE_U8 10
#define CTLTYPE_U16 11
#define CTLTYPE_S8 12
#define CTLTYPE_S16 13
#define CTLTYPE_S32 14
#define CTLTYPE_U32 15

#define CTLFLAG_RD 0x80000000
#define CTLFLAG_WR 0x40000000
#define CTLFLAG_ANYBODY 0x10000000
#define CTLFLAG_SECURE 0x08000000
#define CTLFLAG_DYN 0x02000000
#define CTLFLAG_SKIP 0x01000000
#define CTLFLAG_TUN 0x00080000
#define CTLFLAG_MPSAFE 0x00040000
#define CTLFLAG_VNET 0x00020000
#define CTLFLAG_STATS 0x00002000
#define CTLFLAG_NOFETCH 0x00001000
#define CTLFLAG_NEEDGIANT 0x00000800
#define CTLFLAG_RW (CTLFLAG_RD | CTLFLAG_WR)
#define CTLFLAG_RDTUN (CTLFLAG_RD | CTLFLAG_TUN)
#define CTLFLAG_RWTUN (CTLFLAG_RW | CTLFLAG_TUN)

struct sbuf;
struct sysctl_oid;

struct sysctl_req {
	struct thread *td;
	void *oldptr;
	size_t oldlen, oldidx;
	const void *newptr;
	size_t newlen, newidx;
};

#define SYSCTL_HANDLER_ARGS struct sysctl_oid *oidp, void *arg1, intmax_t arg2, struct sysctl_req *req
typedef int nb_sysctl_handler(SYSCTL_HANDLER_ARGS);

SLIST_HEAD(sysctl_oid_list, sysctl_oid);

struct sysctl_oid {
	struct sysctl_oid_list oid_children;
	/* Null at the top of the tree. */
	struct sysctl_oid_list *oid_parent;
	const char *oid_name;
	int oid_number;
	u_int oid_kind;
	void *oid_arg1;
	intmax_t oid_arg2;
	nb_sysctl_handler *oid_handler;
	const char *oid_fmt, *oid_descr;
	SLIST_ENTRY(sysctl_oid) oid_link;
	/* How often a node was added, and the stack's record of a leaf. */
	int oid_refcnt;
	void *oid_handle;
};

struct sysctl_ctx_entry;
SLIST_HEAD(sysctl_ctx_list, sysctl_ctx_entry);

int sysctl_ctx_init(struct sysctl_ctx_list *context);
int sysctl_ctx_free(struct sysctl_ctx_list *context);
struct sysctl_oid *sysctl_add_oid(struct sysctl_ctx_list *context, struct sysctl_oid_list *parent, int number,
    const char *name, int kind, void *arg1, intmax_t arg2, nb_sysctl_handler *handler, const char *format,
    const char *description, const char *label);
int sysctl_remove_oid(struct sysctl_oid *oid, int delete, int recurse);
void sysctl_register_oid(struct sysctl_oid *oid);
void sysctl_unregister_oid(struct sysctl_oid *oid);

int SYSCTL_IN(struct sysctl_req *request, void *to, size_t length);
int SYSCTL_OUT(struct sysctl_req *request, const void *from, size_t length);
int SYSCTL_OUT_STR(struct sysctl_req *request, const char *text);
struct sbuf *sbuf_new_for_sysctl(struct sbuf *sbuf, char *buffer, int size, struct sysctl_req *request);

/* A request's buffers are never paged out. */
static inline int sysctl_wire_old_buffer(struct sysctl_req *request, size_t length) { return 0; }

nb_sysctl_handler sysctl_handle_bool, sysctl_handle_8, sysctl_handle_16, sysctl_handle_32, sysctl_handle_64,
    sysctl_handle_int, sysctl_handle_long, sysctl_handle_string, sysctl_handle_opaque, sysctl_handle_counter_u64;

#define SYSCTL_DECL(name) extern struct sysctl_oid sysctl_##name
#define SYSCTL_CHILDREN(oid) (&(oid)->oid_children)
#define SYSCTL_STATIC_CHILDREN(name) (&sysctl_##name.oid_children)
#define SYSCTL_NODE_CHILDREN(parent, name) SYSCTL_STATIC_CHILDREN(parent##_##name)
#define SYSCTL_PARENT(oid) ((struct sysctl_oid *)(oid)->oid_parent)
#define SYSCTL_FOREACH(oid, list) SLIST_FOREACH(oid, list, oid_link)

#define SYSCTL_NULL_INT_PTR ((int *)NULL)
#define SYSCTL_NULL_UINT_PTR ((u_int *)NULL)
#define SYSCTL_NULL_LONG_PTR ((long *)NULL)
#define SYSCTL_NULL_ULONG_PTR ((u_long *)NULL)

SYSCTL_DECL(_debug);
SYSCTL_DECL(_dev);
SYSCTL_DECL(_hw);
SYSCTL_DECL(_kern);
SYSCTL_DECL(_net);
SYSCTL_DECL(_qnx_driver);
SYSCTL_DECL(_qnx_module);

#define NB_SYSCTL(symbol, parent, number, name, kind, arg1, arg2, handler, format, description) \
	struct sysctl_oid symbol = { \
		{ NULL }, SYSCTL_STATIC_CHILDREN(parent), name, number, kind, (void *)(arg1), arg2, handler, \
		format, description \
	}; \
	SYSINIT(symbol, SI_SUB_KMEM, SI_ORDER_ANY, sysctl_register_oid, &symbol); \
	SYSUNINIT(symbol, SI_SUB_KMEM, SI_ORDER_ANY, sysctl_unregister_oid, &symbol)

/* A name may also be that of a macro, so each of these quotes and pastes it for itself. */
#define SYSCTL_NODE(parent, number, name, access, handler, description) \
	NB_SYSCTL(sysctl_##parent##_##name, parent, number, #name, CTLTYPE_NODE | (access), NULL, 0, handler, \
	    "N", description)
#define SYSCTL_OID(parent, number, name, ...) \
	static NB_SYSCTL(sysctl_##parent##_##name, parent, number, #name, __VA_ARGS__)
#define SYSCTL_PROC SYSCTL_OID
#define NB_SYSCTL_LEAF(type, handler, format, symbol, parent, name, access, arg1, arg2, description) \
	static NB_SYSCTL(symbol, parent, OID_AUTO, name, CTLTYPE_##type | (access), arg1, arg2, \
	    sysctl_handle_##handler, format, description)
#define SYSCTL_BOOL(p, number, n, ...) NB_SYSCTL_LEAF(U8, bool, "CU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_S8(p, number, n, ...) NB_SYSCTL_LEAF(S8, 8, "C", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_U8(p, number, n, ...) NB_SYSCTL_LEAF(U8, 8, "CU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_S16(p, number, n, ...) NB_SYSCTL_LEAF(S16, 16, "S", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_U16(p, number, n, ...) NB_SYSCTL_LEAF(U16, 16, "SU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_S32(p, number, n, ...) NB_SYSCTL_LEAF(S32, 32, "I", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_U32(p, number, n, ...) NB_SYSCTL_LEAF(U32, 32, "IU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_S64(p, number, n, ...) NB_SYSCTL_LEAF(S64, 64, "Q", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_U64(p, number, n, ...) NB_SYSCTL_LEAF(U64, 64, "QU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_INT(p, number, n, ...) NB_SYSCTL_LEAF(INT, int, "I", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_UINT(p, number, n, ...) NB_SYSCTL_LEAF(UINT, int, "IU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_LONG(p, number, n, ...) NB_SYSCTL_LEAF(LONG, long, "L", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_ULONG(p, number, n, ...) NB_SYSCTL_LEAF(ULONG, long, "LU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_QUAD(p, number, n, ...) NB_SYSCTL_LEAF(S64, 64, "Q", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_UQUAD(p, number, n, ...) NB_SYSCTL_LEAF(U64, 64, "QU", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_STRING(p, number, n, ...) NB_SYSCTL_LEAF(STRING, string, "A", sysctl_##p##_##n, p, #n, __VA_ARGS__)
#define SYSCTL_CONST_STRING(parent, number, name, access, text, description) \
	SYSCTL_STRING(parent, number, name, access, text, 0, description)
#define SYSCTL_COUNTER_U64(p, number, n, access, counter, description) \
	NB_SYSCTL_LEAF(U64, counter_u64, "QU", sysctl_##p##_##n, p, #n, access, counter, 0, description)

#define SYSCTL_ADD_OID(context, parent, number, name, kind, arg1, arg2, handler, format, description) \
	sysctl_add_oid(context, parent, number, name, kind, (void *)(arg1), arg2, handler, format, description, NULL)
#define SYSCTL_ADD_PROC SYSCTL_ADD_OID
#define SYSCTL_ADD_NODE(context, parent, number, name, access, handler, description) \
	SYSCTL_ADD_OID(context, parent, number, name, CTLTYPE_NODE | (access), NULL, 0, handler, "N", description)
#define SYSCTL_ADD_OPAQUE(context, parent, number, name, access, memory, length, format, description) \
	SYSCTL_ADD_OID(context, parent, number, name, CTLTYPE_OPAQUE | (access), memory, length, \
	    sysctl_handle_opaque, format, description)

#define NB_SYSCTL_ADD(type, handler, format, context, parent, number, name, access, arg1, arg2, description) \
	SYSCTL_ADD_OID(context, parent, number, name, CTLTYPE_##type | (access), arg1, arg2, \
	    sysctl_handle_##handler, format, description)
#define SYSCTL_ADD_BOOL(...) NB_SYSCTL_ADD(U8, bool, "CU", __VA_ARGS__)
#define SYSCTL_ADD_S8(...) NB_SYSCTL_ADD(S8, 8, "C", __VA_ARGS__)
#define SYSCTL_ADD_U8(...) NB_SYSCTL_ADD(U8, 8, "CU", __VA_ARGS__)
#define SYSCTL_ADD_S16(...) NB_SYSCTL_ADD(S16, 16, "S", __VA_ARGS__)
#define SYSCTL_ADD_U16(...) NB_SYSCTL_ADD(U16, 16, "SU", __VA_ARGS__)
#define SYSCTL_ADD_S32(...) NB_SYSCTL_ADD(S32, 32, "I", __VA_ARGS__)
#define SYSCTL_ADD_U32(...) NB_SYSCTL_ADD(U32, 32, "IU", __VA_ARGS__)
#define SYSCTL_ADD_S64(...) NB_SYSCTL_ADD(S64, 64, "Q", __VA_ARGS__)
#define SYSCTL_ADD_U64(...) NB_SYSCTL_ADD(U64, 64, "QU", __VA_ARGS__)
#define SYSCTL_ADD_INT(...) NB_SYSCTL_ADD(INT, int, "I", __VA_ARGS__)
#define SYSCTL_ADD_UINT(...) NB_SYSCTL_ADD(UINT, int, "IU", __VA_ARGS__)
#define SYSCTL_ADD_STRING(...) NB_SYSCTL_ADD(STRING, string, "A", __VA_ARGS__)

/* These take no constant. */
#define NB_SYSCTL_ADD_AT(type, handler, format, context, parent, number, name, access, value, description) \
	NB_SYSCTL_ADD(type, handler, format, context, parent, number, name, access, value, 0, description)
#define SYSCTL_ADD_LONG(...) NB_SYSCTL_ADD_AT(LONG, long, "L", __VA_ARGS__)
#define SYSCTL_ADD_ULONG(...) NB_SYSCTL_ADD_AT(ULONG, long, "LU", __VA_ARGS__)
#define SYSCTL_ADD_QUAD(...) NB_SYSCTL_ADD_AT(S64, 64, "Q", __VA_ARGS__)
#define SYSCTL_ADD_UQUAD(...) NB_SYSCTL_ADD_AT(U64, 64, "QU", __VA_ARGS__)
#define SYSCTL_ADD_COUNTER_U64(...) NB_SYSCTL_ADD_AT(U64, counter_u64, "QU", __VA_ARGS__)
#define SYSCTL_ADD_CONST_STRING(...) NB_SYSCTL_ADD_AT(STRING, string, "A", __VA_ARGS__)
