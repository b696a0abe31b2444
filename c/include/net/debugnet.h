/* debugnet is off, as in a kernel without the option. */
#pragma once

#define DEBUGNET_DEFINE(driver) struct nb_no_debugnet
#define DEBUGNET_SET(ifp, driver) ((void)0)
