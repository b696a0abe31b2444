/* A driver's own threads, each the one task of a queue. */
#include <nicbench/shim.h>
#include <sys/kthread.h>
#include <sys/sx.h>

#include "base.h"

/* It stands for its process too. */
struct proc {
	SLIST_ENTRY(proc) link;
	void (*function)(void *), *argument;
	void *queue;
	struct thread *thread;
	void *exit[5];
	bool is_over;
};

static SLIST_HEAD(, proc) processes;
static struct sx lock;
SX_SYSINIT(kthreads, &lock, "kthreads");

static __nosanitizeaddress void run(void *address)
{
	struct proc *process = address;

	curthread->td_proc = process;
	atomic_store_ptr(&process->thread, curthread);
	if (__builtin_setjmp(process->exit) == 0) {
		process->function(process->argument);
		panic("a thread returns without kthread_exit");
	}
	curthread->td_proc = NULL;
	/* As in FreeBSD, whoever sleeps on the thread or its process learns of the end. */
	wakeup(process);
	wakeup(process->thread);
	atomic_store_bool(&process->is_over, true);
}

__nosanitizeaddress void kthread_exit(void)
{
	struct proc *process = curthread->td_proc;

	if (process == NULL)
		panic("kthread_exit is called on a thread that is not the driver's own");
	/* The first word is the frame that the jump goes back to. */
	nb_checks_unwind(__builtin_frame_address(0), process->exit[0]);
	__builtin_longjmp(process->exit, 1);
}

/* Gives back the threads that have ended, or waits for all. */
static void reap(const void *all)
{
	struct proc *process, *next;

	SLIST_FOREACH_SAFE(process, &processes, link, next) {
		if (all != NULL || atomic_load_bool(&process->is_over)) {
			SLIST_REMOVE(&processes, process, proc, link);
			nb_kern->queue_destroy(process->queue);
			nb_free(process);
		}
	}
}
SYSUNINIT(kthreads, SI_SUB_INTR, SI_ORDER_ANY, reap, &processes);

static struct proc *start(void (*function)(void *), void *argument, const char *format, va_list arguments)
{
	struct proc *process = nb_alloc(sizeof(*process));
	char name[MAXCOMLEN + 1];

	vsnprintf(name, sizeof(name), format, arguments);
	*process = (struct proc){ .function = function, .argument = argument };
	process->queue = nb_kern->queue_create(nb_text(name), NB_KERN_QUEUE_KIND_TASKS);
	if (process->queue == NULL) {
		nb_free(process);
		return NULL;
	}
	sx_xlock(&lock);
	reap(NULL);
	SLIST_INSERT_HEAD(&processes, process, link);
	sx_xunlock(&lock);
	nb_kern->work_schedule(process->queue, (struct nb_kern_work){ { run, process }, nb_text(name) }, 0, false);
	while (atomic_load_ptr(&process->thread) == NULL)
		kern_yield(0);
	return process;
}

int kthread_add(void (*function)(void *), void *argument, struct proc *parent, struct thread **thread,
    int flags, int pages, const char *name, ...)
{
	struct proc *process = NB_WITH_ARGUMENTS(name, start(function, argument, name, arguments));

	if (process != NULL && thread != NULL)
		*thread = process->thread;
	return process == NULL ? ENOMEM : 0;
}

int kproc_create(void (*function)(void *), void *argument, struct proc **made, int flags, int pages,
    const char *name, ...)
{
	struct proc *process = NB_WITH_ARGUMENTS(name, start(function, argument, name, arguments));

	if (process != NULL && made != NULL)
		*made = process;
	return process == NULL ? ENOMEM : 0;
}
