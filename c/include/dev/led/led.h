/* LED devices are off: nothing ever switches one. */
#pragma once

#include <sys/types.h>

struct cdev;
typedef void led_t(void *argument, int on);

static inline struct cdev *led_create(led_t *set, void *argument, const char *name) { return NULL; }
static inline void led_destroy(struct cdev *led) {}
