/* Intel's 82540EM: the registers and descriptors that this driver uses, and its state. */
#pragma once

#include <sys/param.h>
#include <sys/systm.h>
#include <sys/bus.h>
#include <sys/endian.h>
#include <sys/kernel.h>
#include <sys/module.h>
#include <sys/rman.h>
#include <sys/socket.h>
#include <machine/atomic.h>
#include <machine/bus.h>
#include <machine/resource.h>

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_var.h>
#include <net/if_dl.h>
#include <net/if_media.h>
#include <net/iflib.h>

#include "ifdi_if.h"

#define CTRL		0x0000
#define  CTRL_SLU	(1u << 6)
#define  CTRL_FRCSPD	(1u << 11)
#define  CTRL_FRCDPX	(1u << 12)
#define  CTRL_RST	(1u << 26)
#define STATUS		0x0008
#define  STATUS_FD	(1u << 0)
#define  STATUS_LU	(1u << 1)
#define  STATUS_100	(1u << 6)
#define  STATUS_1000	(1u << 7)
#define ICR		0x00c0
#define  ICR_TXDW	(1u << 0)
#define  ICR_LSC	(1u << 2)
#define  ICR_RXO	(1u << 6)
#define  ICR_RXT0	(1u << 7)
#define IMS		0x00d0
#define IMC		0x00d8
#define RCTL		0x0100
#define  RCTL_EN	(1u << 1)
#define  RCTL_UPE	(1u << 3)
#define  RCTL_MPE	(1u << 4)
#define  RCTL_BAM	(1u << 15)
#define  RCTL_SECRC	(1u << 26)
#define TCTL		0x0400
#define  TCTL_EN	(1u << 1)
#define  TCTL_PSP	(1u << 3)
#define MTA(word)	(0x5200 + 4 * (word))
#define  MTA_WORDS	128
#define RAL		0x5400
#define RAH		0x5404
#define  RAH_AV		(1u << 31)

/* Each ring has a block of registers. */
#define RX_RING		0x2800
#define TX_RING		0x3800
#define  RING_LOW	0x00
#define  RING_HIGH	0x04
#define  RING_LENGTH	0x08
#define  RING_HEAD	0x10
#define  RING_TAIL	0x18

/* What each register reads as once the card is unplugged. */
#define GONE		0xffffffffu

struct tx_descriptor {
	uint64_t address;
	uint32_t command;	/* with the length */
	uint32_t status;
};
#define TX_EOP		(1u << 24)
#define TX_IFCS		(1u << 25)
#define TX_RS		(1u << 27)
#define TX_DONE		1u

struct rx_descriptor {
	uint64_t address;
	uint16_t length, checksum;
	uint8_t status, errors;
	uint16_t tag;
};
#define RX_DONE		0x01
#define RX_EOP		0x02
#define RX_DAMAGED	0x97	/* in errors */

/* One port. A machine may have several, so nothing about a port belongs in a static. */
struct nic {
	if_ctx_t ctx;
	if_softc_ctx_t shared;
	struct resource *registers;

	volatile struct tx_descriptor *tx;
	uint64_t tx_address;
	/* The descriptors from tx_oldest up to tx_tail are the chip's. */
	qidx_t tx_oldest, tx_tail;

	volatile struct rx_descriptor *rx;
	uint64_t rx_address;
	/* The descriptor before the next one did not end its frame. */
	bool is_mid_frame;
};

#define READ(nic, offset)		bus_read_4((nic)->registers, offset)
#define WRITE(nic, offset, value)	bus_write_4((nic)->registers, offset, value)

extern struct if_txrx nic_txrx;
