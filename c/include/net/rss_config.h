/* The RSS key and table. They are the settings of the interface that was last started. */
#pragma once

#include <sys/types.h>
#include <netinet/in.h>

#define RSS_HASH_NAIVE 1
#define RSS_HASH_TOEPLITZ 2

#define RSS_HASHTYPE_RSS_IPV4 0x002
#define RSS_HASHTYPE_RSS_TCP_IPV4 0x004
#define RSS_HASHTYPE_RSS_IPV6 0x008
#define RSS_HASHTYPE_RSS_TCP_IPV6 0x010
#define RSS_HASHTYPE_RSS_IPV6_EX 0x020
#define RSS_HASHTYPE_RSS_TCP_IPV6_EX 0x040
#define RSS_HASHTYPE_RSS_UDP_IPV4 0x080
#define RSS_HASHTYPE_RSS_UDP_IPV6 0x200
#define RSS_HASHTYPE_RSS_UDP_IPV6_EX 0x400

#define RSS_KEYSIZE 40
#define RSS_MAXBITS 7
#define RSS_TABLE_MAXLEN 128

void rss_getkey(uint8_t *key);
u_int rss_gethashalgo(void);
u_int rss_gethashconfig(void);
u_int rss_getbits(void);
u_int rss_getnumbuckets(void);
u_int rss_getnumcpus(void);
u_int rss_getcpu(u_int bucket);
u_int rss_getbucket(u_int hash);
u_int rss_get_indirection_to_bucket(u_int index);
int rss_hash2bucket(uint32_t hash, uint32_t type, uint32_t *bucket);
