/* Group tasks. Every group is the system's task queue. */
#pragma once

#include <sys/bus.h>
#include <sys/taskqueue.h>

typedef void gtask_fn_t(void *context);

struct gtask {
	struct task task;
	gtask_fn_t *ta_func;
	void *ta_context;
};

struct grouptask {
	struct gtask gt_task;
	struct taskqueue *gt_taskqueue;
};

static inline void nb_gtask_run(void *argument, int pending)
{
	struct gtask *task = argument;
	task->ta_func(task->ta_context);
}

static inline void nb_gtask_init(struct gtask *task, gtask_fn_t *function, void *context)
{
	*task = (struct gtask){ TASK_INITIALIZER(0, nb_gtask_run, task), function, context };
	task->task.ta_name = "group task";
}

#define GROUPTASK_INIT(group, priority, function, context) nb_gtask_init(&(group)->gt_task, function, context)
#define NET_GROUPTASK_INIT GROUPTASK_INIT
#define grouptaskqueue_enqueue(queue, gtask) taskqueue_enqueue(queue, &(gtask)->task)
#define GROUPTASK_ENQUEUE(group) grouptaskqueue_enqueue((group)->gt_taskqueue, &(group)->gt_task)
#define gtaskqueue_drain(queue, gtask) taskqueue_drain(queue, &(gtask)->task)
#define gtaskqueue_cancel(queue, gtask) taskqueue_cancel(queue, &(gtask)->task, NULL)

#define TASKQGROUP_DECLARE(name) struct taskqgroup
#define TASKQGROUP_DEFINE(name, count, stride) struct taskqgroup
#define taskqgroup_attach(which, group, ...) ((void)((group)->gt_taskqueue = taskqueue_thread))
#define taskqgroup_attach_cpu(which, group, ...) (taskqgroup_attach(which, group), 0)
#define taskqgroup_detach(which, group) nb_grouptask_detach(group)

static inline void nb_grouptask_detach(struct grouptask *group)
{
	if (group->gt_taskqueue != NULL)
		gtaskqueue_drain(group->gt_taskqueue, &group->gt_task);
	group->gt_taskqueue = NULL;
}
