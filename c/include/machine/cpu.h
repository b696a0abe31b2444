/* What drivers use of this header is in another. */
#pragma once

#include <machine/cpufunc.h>
