/* taskqueue(9). Each queue has one thread. */
#pragma once

#include <sys/cpuset.h>
#include <sys/kernel.h>

struct taskqueue;
typedef void task_fn_t(void *context, int pending);
typedef void (*taskqueue_enqueue_fn)(void *context);

struct task {
	task_fn_t *ta_func;
	void *ta_context;
	/* Findings call a task by the name of its function. */
	const char *ta_name;
	u_int ta_pending;
	u_char ta_priority;
};

struct timeout_task {
	struct task t;
};

#define TASK_INITIALIZER(priority, function, context) { function, context, #function, 0, priority }
#define TASK_INIT(where, priority, function, context) \
	((void)(*(where) = (struct task)TASK_INITIALIZER(priority, function, context)))
#define NET_TASK_INIT TASK_INIT
#define TIMEOUT_TASK_INIT(queue, timed, priority, function, context) \
	TASK_INIT(&(timed)->t, priority, function, context)

struct taskqueue *taskqueue_create(const char *name, int flags, taskqueue_enqueue_fn notify, void *context);
#define taskqueue_create_fast taskqueue_create
void taskqueue_thread_enqueue(void *context);
int taskqueue_start_threads(struct taskqueue **queue, int count, int priority, const char *name, ...);
#define taskqueue_start_threads_cpuset(queue, count, priority, cpus, ...) \
	((void)(cpus), taskqueue_start_threads(queue, count, priority, __VA_ARGS__))
void taskqueue_free(struct taskqueue *queue);

int taskqueue_enqueue(struct taskqueue *queue, struct task *task);
int taskqueue_cancel(struct taskqueue *queue, struct task *task, u_int *pending);
int taskqueue_poll_is_busy(struct taskqueue *queue, struct task *task);
void taskqueue_drain(struct taskqueue *queue, struct task *task);
void taskqueue_drain_all(struct taskqueue *queue);
void taskqueue_quiesce(struct taskqueue *queue);
void taskqueue_block(struct taskqueue *queue);
void taskqueue_unblock(struct taskqueue *queue);

/* A negative time leaves an earlier setting as it is. */
int taskqueue_enqueue_timeout_sbt(struct taskqueue *queue, struct timeout_task *task, sbintime_t time,
    sbintime_t precision, int flags);
#define taskqueue_enqueue_timeout(queue, task, count) \
	taskqueue_enqueue_timeout_sbt(queue, task, tick_sbt * (count), 0, 0)
#define taskqueue_cancel_timeout(queue, timed, pending) taskqueue_cancel(queue, &(timed)->t, pending)
void taskqueue_drain_timeout(struct taskqueue *queue, struct timeout_task *task);

extern struct taskqueue *taskqueue_thread, *taskqueue_swi, *taskqueue_swi_giant, *taskqueue_fast;

#define TASKQUEUE_DECLARE(name) extern struct taskqueue *taskqueue_##name
#define TASKQUEUE_DEFINE_THREAD(name) \
	struct taskqueue *taskqueue_##name; \
	static void name##_queue_start(const void *nothing __unused) \
	{ \
		taskqueue_##name = taskqueue_create(#name, 2 /* M_WAITOK */, taskqueue_thread_enqueue, NULL); \
		taskqueue_start_threads(&taskqueue_##name, 1, PWAIT, #name); \
	} \
	static void name##_queue_end(const void *nothing __unused) { taskqueue_free(taskqueue_##name); } \
	SYSINIT(name##_queue, SI_SUB_TASKQ, SI_ORDER_SECOND, name##_queue_start, NULL); \
	SYSUNINIT(name##_queue, SI_SUB_TASKQ, SI_ORDER_SECOND, name##_queue_end, NULL)
#define TASKQUEUE_FAST_DEFINE_THREAD TASKQUEUE_DEFINE_THREAD
