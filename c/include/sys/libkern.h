/* Strings, bits and small arithmetic. */
#pragma once

#include <sys/types.h>

struct malloc_type;

void *memcpy(void *to, const void *from, size_t length);
void *memmove(void *to, const void *from, size_t length);
void *memset(void *to, int byte, size_t length);
void *memchr(const void *memory, int byte, size_t length);
void *memcchr(const void *memory, int byte, size_t length);
int memcmp(const void *a, const void *b, size_t length);

/* The builtins let the compiler turn small copies into moves. */
#define memcpy(to, from, length) __builtin_memcpy(to, from, length)
#define memmove(to, from, length) __builtin_memmove(to, from, length)
#define memset(to, byte, length) __builtin_memset(to, byte, length)
#define bcopy(from, to, length) ((void)memmove(to, from, length))
#define bzero(to, length) ((void)memset(to, 0, length))
#define bcmp(a, b, length) memcmp(a, b, length)
#define ovbcopy bcopy
void explicit_bzero(void *to, size_t length);

size_t strlen(const char *text);
size_t strnlen(const char *text, size_t most);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t most);
int strcasecmp(const char *a, const char *b);
int strncasecmp(const char *a, const char *b, size_t most);
char *strcpy(char *to, const char *from);
char *strncpy(char *to, const char *from, size_t room);
char *strcat(char *to, const char *from);
char *strncat(char *to, const char *from, size_t most);
size_t strlcpy(char *to, const char *from, size_t room);
size_t strlcat(char *to, const char *from, size_t room);
char *strchr(const char *text, int letter);
char *strrchr(const char *text, int letter);
char *strstr(const char *text, const char *part);
size_t strspn(const char *text, const char *letters);
size_t strcspn(const char *text, const char *letters);
char *strsep(char **text, const char *separators);
char *strdup(const char *text, struct malloc_type *type);
long strtol(const char *text, char **end, int base);
u_long strtoul(const char *text, char **end, int base);
#define strtoq strtol
#define strtouq strtoul

void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void *bsearch(const void *key, const void *items, size_t count, size_t size,
    int (*compare)(const void *, const void *));

/* The same sequence at each load, so that a run can be repeated. */
uint32_t arc4random(void);
uint32_t arc4random_uniform(uint32_t bound);
void arc4random_buf(void *to, size_t length);
#define arc4rand(to, length, reseed) arc4random_buf(to, length)
u_long random(void);

uint32_t crc32_raw(const void *bytes, size_t length, uint32_t crc);
uint32_t crc32(const void *bytes, size_t length);
uint32_t calculate_crc32c(uint32_t crc, const u_char *bytes, u_int length);

#define NB_MIN_MAX(prefix, type) \
	static inline type prefix##min(type a, type b) { return b < a ? b : a; } \
	static inline type prefix##max(type a, type b) { return b > a ? b : a; }
NB_MIN_MAX(, u_int)
NB_MIN_MAX(i, int)
NB_MIN_MAX(l, long)
NB_MIN_MAX(q, quad_t)
NB_MIN_MAX(ul, u_long)
NB_MIN_MAX(uq, u_quad_t)
NB_MIN_MAX(um, uintmax_t)
#undef NB_MIN_MAX

static inline int abs(int n) { return n < 0 ? -n : n; }
static inline long labs(long n) { return n < 0 ? -n : n; }

static inline int ffs(int bits) { return __builtin_ffs(bits); }
static inline int ffsl(long bits) { return __builtin_ffsl(bits); }
static inline int ffsll(long long bits) { return ffsl(bits); }
static inline int flsl(long bits) { return bits == 0 ? 0 : 64 - __builtin_clzl(bits); }
static inline int flsll(long long bits) { return flsl(bits); }
static inline int fls(int bits) { return flsl((u_int)bits); }

#define bitcount16(bits) __builtin_popcount((uint16_t)(bits))
#define bitcount32(bits) __builtin_popcount(bits)
#define bitcount64(bits) __builtin_popcountl(bits)
#define bitcount bitcount32
#define bitcountl bitcount64

#if __FreeBSD_version >= 1400000
#define ilog2(n) (63 - __builtin_clzl(n))
#define order_base_2(n) ((n) <= 1 ? 0 : ilog2((n) - 1) + 1)
#define rounddown_pow_of_two(n) ((__typeof__(n))1 << ilog2(n))
#define roundup_pow_of_two(n) ((__typeof__(n))1 << order_base_2(n))
#endif
