/* Software LRO, on the stack's own. It takes every frame, and passes up those that it cannot merge. */
#pragma once

#include <sys/time.h>
#include <net/if_var.h>

#define TCP_LRO_ENTRIES 8
#define TCP_LRO_NO_ENTRIES (-2)
#define TCP_LRO_CANNOT (-1)
#define TCP_LRO_NOT_SUPPORTED 1

struct lro_ctrl {
	struct ifnet *ifp;
	/* Frames taken, calls that passed some up, and a count that stays 0. */
	uint64_t lro_queued, lro_flushed, lro_bad_csum;
	/* Not 0 between init and free. */
	unsigned lro_cnt;
	unsigned lro_mbuf_max;
	/* Frames taken since the last flush. */
	unsigned lro_mbuf_count;
	void *nb_block;
};

int tcp_lro_init(struct lro_ctrl *);
int tcp_lro_init_args(struct lro_ctrl *, struct ifnet *, unsigned flows, unsigned slots);
void tcp_lro_free(struct lro_ctrl *);
int tcp_lro_rx(struct lro_ctrl *, struct mbuf *, uint32_t checksum);
void tcp_lro_queue_mbuf(struct lro_ctrl *, struct mbuf *);
void tcp_lro_flush_all(struct lro_ctrl *);
/* Every run counts as old enough. */
#define tcp_lro_flush_inactive(lro, age) tcp_lro_flush_all(lro)
