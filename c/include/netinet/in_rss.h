/* Drivers need only the key and the table. */
#pragma once

#include <net/rss_config.h>
