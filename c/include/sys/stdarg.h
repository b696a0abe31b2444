/* What drivers use of this header is in another. */
#pragma once

#include <machine/stdarg.h>
