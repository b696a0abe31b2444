/* firmware(9). No image is installed, so none is ever found. */
#pragma once

#include <sys/types.h>

struct firmware {
	const char *name;
	const void *data;
	size_t datasize;
	u_int version;
};

#define FIRMWARE_UNLOAD 1

const struct firmware *firmware_get(const char *name);
void firmware_put(const struct firmware *image, int flags);
