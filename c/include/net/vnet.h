/* There is one network stack, as in a kernel without VIMAGE. */
#pragma once

struct vnet;

#define CURVNET_SET(vnet) ((void)0)
#define CURVNET_SET_QUIET(vnet) ((void)0)
#define CURVNET_RESTORE() ((void)0)
