/* What iflib does for a driver on the side: DMA memory, tasks and a kind of sysctl. */
#include "context.h"

static void note_address(void *address, bus_dma_segment_t *segments, int count, int error)
{
	if (error == 0)
		*(bus_addr_t *)address = segments[0].ds_addr;
}

int iflib_dma_alloc_align(if_ctx_t ctx, int size, int alignment, iflib_dma_info_t memory, int flags)
{
	bus_addr_t highest = BUS_SPACE_MAXADDR >> (64 - (ctx->port.isc_dma_width ?: 64));

	*memory = (struct iflib_dma_info){ 0 };
	int error = bus_dma_tag_create(bus_get_dma_tag(ctx->dev), alignment, 0, highest, BUS_SPACE_MAXADDR,
	    NULL, NULL, size, 1, size, 0, NULL, NULL, &memory->idi_tag);
	error = error ?: bus_dmamem_alloc(memory->idi_tag, (void **)&memory->idi_vaddr,
	    BUS_DMA_NOWAIT | BUS_DMA_COHERENT | BUS_DMA_ZERO, &memory->idi_map);
	error = error ?: bus_dmamap_load(memory->idi_tag, memory->idi_map, memory->idi_vaddr, size,
	    note_address, &memory->idi_paddr, flags | BUS_DMA_NOWAIT);
	if (error != 0)
		iflib_dma_free(memory);
	else
		memory->idi_size = size;
	return error;
}

int iflib_dma_alloc(if_ctx_t ctx, int size, iflib_dma_info_t memory, int flags)
{
	return iflib_dma_alloc_align(ctx, size, ctx->shared->isc_q_align, memory, flags);
}

int iflib_dma_alloc_multi(if_ctx_t ctx, int *sizes, iflib_dma_info_t *list, int flags, int count)
{
	for (int i = 0; i < count; i++) {
		int error = iflib_dma_alloc(ctx, sizes[i], list[i], flags);
		if (error != 0) {
			iflib_dma_free_multi(list, i);
			return error;
		}
	}
	return 0;
}

void iflib_dma_free(iflib_dma_info_t memory)
{
	if (memory->idi_tag == NULL)
		return;
	if (memory->idi_paddr != 0)
		bus_dmamap_unload(memory->idi_tag, memory->idi_map);
	if (memory->idi_vaddr != NULL)
		bus_dmamem_free(memory->idi_tag, memory->idi_vaddr, memory->idi_map);
	bus_dma_tag_destroy(memory->idi_tag);
	*memory = (struct iflib_dma_info){ .idi_size = memory->idi_size };
}

void iflib_dma_free_multi(iflib_dma_info_t *list, int count)
{
	for (int i = 0; i < count; i++)
		iflib_dma_free(list[i]);
}

static struct taskqueue *tasks_of(if_ctx_t ctx)
{
	if (ctx->tasks == NULL)
		NB_SURELY(ctx->tasks = taskqueue_create("iflib", M_WAITOK, taskqueue_thread_enqueue, &ctx->tasks);
		    taskqueue_start_threads(&ctx->tasks, 1, PI_NET, "%s tasks", device_get_nameunit(ctx->dev)));
	return ctx->tasks;
}

void iflib_config_task_init(if_ctx_t ctx, struct task *task, task_fn_t *function)
{
	tasks_of(ctx);
	TASK_INIT(task, 0, function, ctx);
}

void iflib_config_task_enqueue(if_ctx_t ctx, struct task *task)
{
	taskqueue_enqueue(ctx->tasks, task);
}

void iflib_config_gtask_init(void *ctx, struct grouptask *task, gtask_fn_t *function, const char *name)
{
	GROUPTASK_INIT(task, 0, function, ctx);
	task->gt_task.task.ta_name = name;
	task->gt_taskqueue = tasks_of(ctx);
}

static int handle_int_delay(SYSCTL_HANDLER_ARGS)
{
	if_int_delay_info_t info = arg1;
	int error;

	info->iidi_oidp = oidp;
	info->iidi_req = req;
	LOCKED(info->iidi_ctx, error = IFDI_SYSCTL_INT_DELAY(info->iidi_ctx, info));
	return error;
}

void iflib_add_int_delay_sysctl(if_ctx_t ctx, const char *name, const char *description,
    if_int_delay_info_t info, int offset, int value)
{
	*info = (struct if_int_delay_info){ .iidi_ctx = ctx, .iidi_offset = offset, .iidi_value = value };
	SYSCTL_ADD_PROC(device_get_sysctl_ctx(ctx->dev), SYSCTL_CHILDREN(device_get_sysctl_tree(ctx->dev)),
	    OID_AUTO, name, CTLTYPE_INT | CTLFLAG_RW, info, 0, handle_int_delay, "I", description);
}
