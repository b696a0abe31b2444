/* What drivers use of this header is in another. */
#pragma once

#include <sys/slog.h>
