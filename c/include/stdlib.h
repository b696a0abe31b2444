/* For io-sock's drivers. malloc and free are the kernel's. */
#pragma once

#include <sys/libkern.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define atoi(text) ((int)strtol(text, NULL, 10))
