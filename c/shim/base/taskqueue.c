/* taskqueue(9). */
#include <nicbench/shim.h>
#include <sys/taskqueue.h>

struct taskqueue {
	void *handle;
};

struct taskqueue *taskqueue_thread, *taskqueue_swi, *taskqueue_swi_giant, *taskqueue_fast;

static struct taskqueue *create(const char *name, nb_kern_queue_kind_t kind)
{
	struct taskqueue *queue = nb_alloc(sizeof(*queue));

	NB_SURELY(queue->handle = nb_kern->queue_create(nb_text(name), kind));
	if (queue->handle == NULL)
		nb_stop("bench/lab", "the thread of the queue %s cannot be started", name);
	return queue;
}

static void destroy(struct taskqueue *queue)
{
	nb_kern->queue_destroy(queue->handle);
	nb_free(queue);
}

static void start(const void *nothing)
{
	taskqueue_thread = create("taskqueue_thread", NB_KERN_QUEUE_KIND_TASKS);
	taskqueue_swi = create("taskqueue_swi", NB_KERN_QUEUE_KIND_SOFT_INTERRUPTS);
	taskqueue_swi_giant = taskqueue_fast = taskqueue_swi;
}

static void end(const void *nothing)
{
	destroy(taskqueue_swi);
	destroy(taskqueue_thread);
}
SYSINIT(taskqueues, SI_SUB_TASKQ, SI_ORDER_FIRST, start, NULL);
SYSUNINIT(taskqueues, SI_SUB_TASKQ, SI_ORDER_FIRST, end, NULL);

/* Only its address is used, to say that a queue has a thread. */
void taskqueue_thread_enqueue(void *context)
{
	nb_unsupported("a call to taskqueue_thread_enqueue");
}

struct taskqueue *taskqueue_create(const char *name, int flags, taskqueue_enqueue_fn notify, void *context)
{
	struct taskqueue *queue;

	if (notify != taskqueue_thread_enqueue)
		nb_unsupported("a task queue that is run by other than taskqueue_thread_enqueue");
	if (flags & M_WAITOK)
		nb_may_sleep("allocates with M_WAITOK");
	else if (nb_kern->malloc_permit() != 0)
		return NULL;
	queue = create(name, NB_KERN_QUEUE_KIND_TASKS);
	taskqueue_block(queue);
	return queue;
}

int taskqueue_start_threads(struct taskqueue **queue, int count, int priority, const char *name, ...)
{
	if (count <= 0)
		return EINVAL;
	taskqueue_unblock(*queue);
	return 0;
}

void taskqueue_free(struct taskqueue *queue)
{
	taskqueue_unblock(queue);
	taskqueue_quiesce(queue);
	destroy(queue);
}

static void run(void *address)
{
	struct task *task = address;
	u_int pending = atomic_readandclear_int(&task->ta_pending);

	/* An earlier run has served a request that came just as it began. */
	if (pending != 0)
		task->ta_func(task->ta_context, MIN(pending, USHRT_MAX));
}

static struct nb_kern_work work_of(struct task *task)
{
	return (struct nb_kern_work){ { run, task }, nb_text(task->ta_name ?: "unused") };
}

static bool schedule(struct taskqueue *queue, struct task *task, uint64_t after, bool replaces)
{
	KASSERT(task->ta_func != NULL, ("a task is enqueued before its TASK_INIT"));
	return nb_kern->work_schedule(queue->handle, work_of(task), after, replaces).is_waiting;
}

int taskqueue_enqueue(struct taskqueue *queue, struct task *task)
{
	atomic_add_int(&task->ta_pending, 1);
	schedule(queue, task, 0, false);
	return 0;
}

int taskqueue_enqueue_timeout_sbt(struct taskqueue *queue, struct timeout_task *task, sbintime_t time,
    sbintime_t precision, int flags)
{
	atomic_store_rel_int(&task->t.ta_pending, 1);
	return schedule(queue, &task->t, nb_nanoseconds(labs(time), flags), time >= 0);
}

int taskqueue_cancel(struct taskqueue *queue, struct task *task, u_int *pending)
{
	bool is_running = nb_kern->work_state(queue->handle, task, true).is_running;
	u_int count = atomic_readandclear_int(&task->ta_pending);

	if (pending != NULL)
		*pending = count;
	return is_running ? EBUSY : 0;
}

int taskqueue_poll_is_busy(struct taskqueue *queue, struct task *task)
{
	struct nb_kern_work_state state = nb_kern->work_state(queue->handle, task, false);

	return state.is_waiting || state.is_running;
}

void taskqueue_drain(struct taskqueue *queue, struct task *task)
{
	nb_kern->work_drain(queue->handle, work_of(task), false);
}

void taskqueue_drain_timeout(struct taskqueue *queue, struct timeout_task *task)
{
	nb_kern->work_drain(queue->handle, work_of(&task->t), true);
	task->t.ta_pending = 0;
}

void taskqueue_drain_all(struct taskqueue *queue) { nb_kern->queue_drain(queue->handle, false); }
void taskqueue_quiesce(struct taskqueue *queue) { nb_kern->queue_drain(queue->handle, true); }
void taskqueue_block(struct taskqueue *queue) { nb_kern->queue_block(queue->handle, true); }
void taskqueue_unblock(struct taskqueue *queue) { nb_kern->queue_block(queue->handle, false); }
