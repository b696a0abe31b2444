/* The TCP header. */
#pragma once

#include <sys/types.h>

typedef uint32_t tcp_seq;

struct tcphdr {
	u_short th_sport, th_dport;
	tcp_seq th_seq, th_ack;
	u_char th_x2 : 4, th_off : 4;
	u_char th_flags;
	u_short th_win, th_sum, th_urp;
} __packed __aligned(2);

#define TH_FIN 0x00000001
#define TH_SYN 0x00000002
#define TH_RST 0x00000004
#define TH_PUSH 0x00000008
#define TH_ACK 0x00000010
#define TH_URG 0x00000020
#define TH_ECE 0x00000040
#define TH_CWR 0x00000080

#define TCP_MAXOLEN 40
#define TCP_MAXHLEN 60

static inline uint16_t tcp_get_flags(const struct tcphdr *tcp) { return tcp->th_x2 * 0x100 + tcp->th_flags; }
