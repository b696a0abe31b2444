/* SCTP's common header. */
#pragma once

#include <sys/types.h>

struct sctphdr {
	uint16_t src_port, dest_port;
	uint32_t v_tag, checksum;
} __packed;
