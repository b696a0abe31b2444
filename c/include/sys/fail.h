/* fail(9). Each point is debug.fail_point.NAME, whatever its parent, and exists while its module is loaded. */
#pragma once

#include <sys/kernel.h>

struct fail_point {
	const char *name;
	void *handle;
};

void nb_fail_point_create(struct fail_point *point);
void nb_fail_point_destroy(struct fail_point *point);
bool nb_fail_point_fires(struct fail_point *point, int *value);

#define KFAIL_POINT_CODE(parent, name, ...) \
	do { \
		static struct fail_point nb_point = { #name }; \
		SYSINIT(nb_point, SI_SUB_KMEM, SI_ORDER_ANY, nb_fail_point_create, &nb_point); \
		SYSUNINIT(nb_point, SI_SUB_KMEM, SI_ORDER_ANY, nb_fail_point_destroy, &nb_point); \
		int RETURN_VALUE; \
		if (nb_fail_point_fires(&nb_point, &RETURN_VALUE)) { \
			__VA_ARGS__; \
		} \
	} while (0)
#define KFAIL_POINT_RETURN(parent, name) KFAIL_POINT_CODE(parent, name, return RETURN_VALUE)
#define KFAIL_POINT_RETURN_VOID(parent, name) KFAIL_POINT_CODE(parent, name, return)
#define KFAIL_POINT_ERROR(parent, name, error) KFAIL_POINT_CODE(parent, name, (error) = RETURN_VALUE)
#define KFAIL_POINT_GOTO(parent, name, error, label) KFAIL_POINT_CODE(parent, name, (error) = RETURN_VALUE; goto label)
