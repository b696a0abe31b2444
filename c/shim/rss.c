/* The RSS key and table that a driver asks for. */
#include <sys/param.h>
#include <sys/systm.h>
#include <sys/mbuf.h>
#include <sys/smp.h>
#include <net/rss_config.h>

#include <nicbench/shim.h>

static uint8_t key[RSS_KEYSIZE], table[RSS_TABLE_MAXLEN];

void nb_rss_set(const struct nb_net_settings *settings)
{
	memcpy(key, settings->rss_key, sizeof(key));
	memcpy(table, settings->rss_table, sizeof(table));
}

void rss_getkey(uint8_t *copy) { memcpy(copy, key, sizeof(key)); }
u_int rss_gethashalgo(void) { return RSS_HASH_TOEPLITZ; }
u_int rss_getnumbuckets(void) { return mp_ncpus; }
u_int rss_getnumcpus(void) { return mp_ncpus; }
u_int rss_getbits(void) { return fls(mp_ncpus - 1); }
u_int rss_getcpu(u_int bucket) { return bucket % mp_ncpus; }
u_int rss_get_indirection_to_bucket(u_int index) { return table[index % sizeof(table)]; }
u_int rss_getbucket(u_int hash) { return rss_get_indirection_to_bucket(hash); }

u_int rss_gethashconfig(void)
{
	return RSS_HASHTYPE_RSS_IPV4 | RSS_HASHTYPE_RSS_TCP_IPV4 | RSS_HASHTYPE_RSS_IPV6 |
	    RSS_HASHTYPE_RSS_TCP_IPV6 | RSS_HASHTYPE_RSS_IPV6_EX | RSS_HASHTYPE_RSS_TCP_IPV6_EX;
}

int rss_hash2bucket(uint32_t hash, uint32_t type, uint32_t *bucket)
{
	if (!(type & M_HASHTYPE_HASHPROP))
		return -1;
	*bucket = rss_getbucket(hash);
	return 0;
}
