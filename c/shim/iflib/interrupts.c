/* Which filter each vector has, and what is unmasked after its service. */
#include "context.h"

#include <sys/rman.h>

static bool has_msix(if_ctx_t ctx)
{
	return ctx->port.isc_intr == IFLIB_INTR_MSIX;
}

int nb_iflib_assign_vectors(if_ctx_t ctx)
{
	if (has_msix(ctx))
		return IFDI_MSIX_INTR_ASSIGN(ctx, ctx->port.isc_vectors);
	ctx->vectors[0] = (struct vector){
		.filter = ctx->txrx.ift_legacy_intr, .argument = ctx->softc, .type = IFLIB_INTR_RXTX, .is_set_up = true,
	};
	return 0;
}

int iflib_irq_alloc_generic(if_ctx_t ctx, if_irq_t irq, int rid, iflib_intr_type_t type,
    driver_filter_t *filter, void *argument, int queue, const char *name)
{
	bool is_of_a_queue = type != IFLIB_INTR_ADMIN;

	if (type == IFLIB_INTR_IOV || (is_of_a_queue && (queue < 0 || queue >= ctx->queue_count)))
		return EINVAL;
	if (rid < 1 || rid > ctx->port.isc_vectors) {
		device_printf(ctx->dev, "%s wants rid %d, and there are %d vectors\n", name, rid, ctx->port.isc_vectors);
		return ENXIO;
	}
	irq->ii_res = bus_alloc_resource_any(ctx->dev, SYS_RES_IRQ, &rid, RF_ACTIVE);
	if (irq->ii_res == NULL)
		return EBUSY;
	ctx->vectors[rid - 1] = (struct vector){
		.filter = filter, .argument = argument, .type = type, .queue = queue, .is_set_up = true,
	};
	irq->ii_tag = &ctx->vectors[rid - 1];
	return 0;
}

void iflib_irq_free(if_ctx_t ctx, if_irq_t irq)
{
	if (irq->ii_tag != NULL)
		((struct vector *)irq->ii_tag)->is_set_up = false;
	if (irq->ii_res != NULL)
		bus_release_resource(ctx->dev, irq->ii_res);
	*irq = (struct if_irq){ 0 };
}

nb_iflib_causes_t nb_iflib_interrupt_filter(void *context, uint32_t number)
{
	if_ctx_t ctx = context;
	struct vector *vector = &ctx->vectors[number];
	nb_iflib_causes_t causes = 0;

	if (!vector->is_set_up)
		return 0;
	if (vector->filter == NULL || vector->filter(vector->argument) & FILTER_SCHEDULE_THREAD) {
		if (vector->type == IFLIB_INTR_ADMIN) {
			SET(ctx->wants_admin, true);
		} else {
			SET(vector->is_due, true);
			causes = NB_IFLIB_CAUSES_QUEUES;
		}
	}
	if (GET(ctx->wants_admin) && (vector->type == IFLIB_INTR_ADMIN || !has_msix(ctx))) {
		SET(ctx->knows_link, true);
		causes |= NB_IFLIB_CAUSES_LINK;
	}
	return causes;
}

uint32_t nb_iflib_served_queue(void *ctx, uint32_t number)
{
	return ((if_ctx_t)ctx)->vectors[number].queue;
}

void nb_iflib_interrupt_rearm(void *context, uint32_t number)
{
	if_ctx_t ctx = context;
	struct vector *vector = &ctx->vectors[number];

	if (!TAKE(vector->is_due))
		return;
	if (!has_msix(ctx)) {
		IFDI_INTR_ENABLE(ctx);
		return;
	}
	if (vector->type != IFLIB_INTR_RX)
		IFDI_TX_QUEUE_INTR_ENABLE(ctx, vector->queue);
	if (vector->type != IFLIB_INTR_TX)
		IFDI_RX_QUEUE_INTR_ENABLE(ctx, vector->queue);
}

void iflib_rx_intr_deferred(if_ctx_t ctx, int queue)
{
	for (int number = 0; number < ctx->port.isc_vectors; number++)
		if (ctx->vectors[number].type != IFLIB_INTR_ADMIN && ctx->vectors[number].queue == queue)
			SET(ctx->vectors[number].is_due, ctx->vectors[number].is_set_up);
	nb_iflib_request(ctx, NB_IFLIB_REQUESTS_QUEUES);
}

void iflib_tx_intr_deferred(if_ctx_t ctx, int queue)
{
	iflib_rx_intr_deferred(ctx, queue);
}

void nb_iflib_interrupts_enable(void *ctx) { IFDI_INTR_ENABLE(ctx); }
void nb_iflib_interrupts_disable(void *ctx) { IFDI_INTR_DISABLE(ctx); }
