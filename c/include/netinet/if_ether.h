/* ARP on Ethernet. */
#pragma once

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <net/if_var.h>
#include <netinet/in.h>

/* The bench gives an interface no IP address, so a driver never has cause to call this. */
void arp_ifinit(if_t, struct ifaddr *);
