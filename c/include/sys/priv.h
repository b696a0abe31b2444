/* Every request is the superuser's. */
#pragma once

#define PRIV_DRIVER 14

struct thread;
static inline int priv_check(struct thread *thread, int privilege) { return 0; }
