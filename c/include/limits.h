/* For io-sock's drivers, which get the kernel's own versions of libc's names. */
#pragma once

#include <sys/limits.h>
