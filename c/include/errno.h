/* For io-sock's drivers. */
#pragma once

#include <sys/errno.h>

#define EOK 0

extern int errno;
