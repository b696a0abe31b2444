/* Nobody listens through BPF: the bench captures frames on the wire. */
#pragma once

#include <net/if_var.h>

#define bpf_peers_present(bpf) ((void)(bpf), false)
#define bpf_peers_present_if bpf_peers_present
#define bpf_mtap_if if_bpfmtap
#define BPF_MTAP if_bpfmtap
#define bpf_mtap(bpf, m) ((void)(bpf), (void)(m))
