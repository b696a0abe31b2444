/* Each kernel file in RTEMS's copy of FreeBSD starts with this, and needs nothing from it here. */
#pragma once
