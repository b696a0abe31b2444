/* Threads. */
#pragma once

#include <sys/condvar.h>
#include <sys/mutex.h>

void kern_yield(int priority);
#define maybe_yield() kern_yield(0)
