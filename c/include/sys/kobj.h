/* Objects whose methods are found by name in their class. */
#pragma once

#include <sys/types.h>

typedef void (*kobjop_t)(void);

typedef const struct kobj_method {
	const char *name;
	kobjop_t func;
	/* Only there so that a method of no known interface does not compile. */
	size_t known;
} kobj_method_t;

typedef struct kobj_class *kobj_class_t;

struct kobj_class {
	const char *name;
	kobj_method_t *methods;
	size_t size;
	kobj_class_t *baseclasses;
	/* How many methods the table is known to have. */
	size_t method_count;
	/* Unused, but a driver's initialiser may name them. */
	u_int refs;
	void *ops;
};

#define KOBJ_FIELDS kobj_class_t kobj_class

typedef struct kobj {
	KOBJ_FIELDS;
} *kobj_t;

#define KOBJMETHOD(method, function) { #method, (kobjop_t)(function), sizeof(method##_t *) }
#define KOBJMETHOD_END { NULL, NULL, 0 }

#define DECLARE_CLASS(variable) extern struct kobj_class variable
#define DEFINE_CLASS_0(label, variable, table, bytes) \
	struct kobj_class variable = { .name = #label, .methods = (table), .size = (bytes) }
#define DEFINE_CLASS(label, table, bytes) DEFINE_CLASS_0(label, label##_class, table, bytes)
#define NB_DERIVED_CLASS(label, variable, table, bytes, ...)                        \
	struct kobj_class variable = { .name = #label, .methods = (table), .size = (bytes), \
		.baseclasses = (kobj_class_t[]){ __VA_ARGS__, NULL } }
#define DEFINE_CLASS_1(label, variable, table, bytes, base) \
	NB_DERIVED_CLASS(label, variable, table, bytes, &base)
#define DEFINE_CLASS_2(label, variable, table, bytes, first, second) \
	NB_DERIVED_CLASS(label, variable, table, bytes, &first, &second)

struct malloc_type;

kobj_t kobj_create(kobj_class_t cls, struct malloc_type *type, int flags);
void kobj_init(kobj_t object, kobj_class_t cls);
void kobj_delete(kobj_t object, struct malloc_type *type);

/* A class's function for a method, or NULL. `last` may be NULL, or remembers what was found. */
kobjop_t nb_kobj_find(kobj_class_t cls, const char *method, kobj_method_t **last);

#define NB_KOBJ_OBJECT(object, ...) ((kobj_t)(object))
#define NB_KOBJ_FUNCTION(method, arguments)                                                   \
	static kobj_method_t *last;                                                           \
	method##_t *function =                                                                \
	    (method##_t *)nb_kobj_find(NB_KOBJ_OBJECT arguments->kobj_class, #method, &last)

/* Declares a method's type, and `CALL`, which gives `otherwise` for a class that lacks it. */
#define KOBJ_METHOD(result, method, CALL, otherwise, parameters, arguments) \
	typedef result method##_t parameters;                               \
	static inline result CALL parameters                                \
	{                                                                   \
		NB_KOBJ_FUNCTION(method, arguments);                        \
		return function != NULL ? function arguments : (otherwise); \
	}

#define KOBJ_VOID_METHOD(method, CALL, parameters, arguments) \
	typedef void method##_t parameters;                   \
	static inline void CALL parameters                    \
	{                                                     \
		NB_KOBJ_FUNCTION(method, arguments);          \
		if (function != NULL)                         \
			function arguments;                   \
	}
