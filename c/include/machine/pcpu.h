/* What drivers use of this header is in another. */
#pragma once

#include <sys/pcpu.h>
