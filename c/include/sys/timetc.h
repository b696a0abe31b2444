/* Drivers include this by habit. A name that one uses from it is reported as missing. */
#pragma once

#include <sys/param.h>
