/* For io-sock's drivers. */
#pragma once

#include <sys/systm.h>

unsigned delay(unsigned milliseconds);
int usleep(useconds_t microseconds);
