/* fail(9). */
#include <nicbench/shim.h>
#include <sys/fail.h>

void nb_fail_point_create(struct fail_point *point)
{
	int error;

	NB_SURELY(error = nb_kern->fail_point_create(nb_text(point->name), &point->handle));
	if (error != 0)
		panic("the fail point %s cannot be declared: error %d", point->name, error);
}

void nb_fail_point_destroy(struct fail_point *point)
{
	nb_kern->fail_point_destroy(point->handle);
}

bool nb_fail_point_fires(struct fail_point *point, int *value)
{
	return nb_kern->fail_point_value(point->handle, value);
}
