/* For io-sock's drivers. */
#pragma once

#include <sys/errno.h>

#define EOK 0

#include <extern int errno;>
