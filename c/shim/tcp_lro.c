/* Software LRO, on one of the stack's blocks. */
#include "ifnet.h"

#include <netinet/tcp_lro.h>

/* The most that a block holds before it passes packets up. */
#define MOST_SLOTS 1024

int tcp_lro_init_args(struct lro_ctrl *lro, if_t ifp, unsigned flows, unsigned slots)
{
	void *port = ifp != NULL && ifp->nb_port != NULL ? ifp->nb_port : nb_current_port;
	int error;

	*lro = (struct lro_ctrl){ .ifp = ifp };
	error = nb_net->lro_create(port, MIN(MAX(slots, TCP_LRO_ENTRIES), MOST_SLOTS), &lro->nb_block);
	if (error == 0) {
		lro->lro_cnt = flows;
		lro->lro_mbuf_max = slots;
	}
	return error;
}

int tcp_lro_init(struct lro_ctrl *lro)
{
	return tcp_lro_init_args(lro, NULL, TCP_LRO_ENTRIES, 0);
}

void tcp_lro_free(struct lro_ctrl *lro)
{
	if (lro->nb_block != NULL)
		nb_net->lro_destroy(lro->nb_block);
	lro->nb_block = NULL;
	lro->lro_cnt = lro->lro_mbuf_max = lro->lro_mbuf_count = 0;
}

int tcp_lro_rx(struct lro_ctrl *lro, struct mbuf *m, uint32_t checksum __unused)
{
	if (lro->nb_block == NULL)
		return TCP_LRO_NO_ENTRIES;
	if (lro->ifp == NULL)
		nb_stop("ifnet/bad-order", "LRO is given a frame before its lro_ctrl has an interface");
	lro->lro_queued++;
	lro->lro_mbuf_count++;
	nb_pass_up(lro->ifp->nb_port, lro->nb_block, m);
	return 0;
}

void tcp_lro_queue_mbuf(struct lro_ctrl *lro, struct mbuf *m)
{
	/* FreeBSD drops the frame too, if the block was not made for sorting. */
	if (lro->ifp == NULL || lro->lro_mbuf_max == 0)
		m_freem(m);
	else if (lro->ifp->if_capenable & IFCAP_LRO)
		tcp_lro_rx(lro, m, 0);
	else
		if_input(lro->ifp, m);
}

void tcp_lro_flush_all(struct lro_ctrl *lro)
{
	if (lro->lro_mbuf_count == 0)
		return;
	lro->lro_mbuf_count = 0;
	lro->lro_flushed++;
	nb_net->lro_flush(lro->nb_block);
}
