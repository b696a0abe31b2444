/* What is left of the kernel's features that are off. */
#include <nicbench/shim.h>
#include <sys/conf.h>
#include <sys/firmware.h>

const struct firmware *firmware_get(const char *name)
{
	printf("the firmware %s is not installed\n", name);
	return NULL;
}

void firmware_put(const struct firmware *image, int flags)
{
	panic("firmware_put is called with no image from firmware_get");
}

struct cdev *make_dev(struct cdevsw *methods, int unit, uid_t user, gid_t group, int mode, const char *name, ...)
{
	struct cdev *node = nb_alloc(sizeof(*node));

	nb_may_sleep("makes a node in /dev");
	node->si_drv0 = unit;
	return node;
}

void destroy_dev(struct cdev *node)
{
	nb_free(node);
}
