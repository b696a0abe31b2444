/* kthread(9) and kproc(9). An unload waits for the module's threads to end. */
#pragma once

#include <sys/proc.h>

int kthread_add(void (*function)(void *), void *argument, struct proc *process, struct thread **thread,
    int flags, int pages, const char *name, ...);
int kproc_create(void (*function)(void *), void *argument, struct proc **process, int flags, int pages,
    const char *name, ...);
void kthread_exit(void) __dead2;
#define kproc_exit(status) kthread_exit()
