/* The network epoch. Nothing is reclaimed through it, so a section only marks the code. */
#pragma once

struct epoch_tracker {
	char unused;
};

#define NET_EPOCH_ENTER(tracker) ((void)&(tracker))
#define NET_EPOCH_EXIT(tracker) ((void)&(tracker))
#define NET_EPOCH_ASSERT() ((void)0)
