/* Byte orders. */
#pragma once

#include <sys/types.h>

#define bswap16(value) __builtin_bswap16(value)
#define bswap32(value) __builtin_bswap32(value)
#define bswap64(value) __builtin_bswap64(value)

#define htobe16(value) bswap16(value)
#define htobe32(value) bswap32(value)
#define htobe64(value) bswap64(value)
#define be16toh(value) bswap16(value)
#define be32toh(value) bswap32(value)
#define be64toh(value) bswap64(value)
#define htole16(value) ((uint16_t)(value))
#define htole32(value) ((uint32_t)(value))
#define htole64(value) ((uint64_t)(value))
#define le16toh(value) ((uint16_t)(value))
#define le32toh(value) ((uint32_t)(value))
#define le64toh(value) ((uint64_t)(value))

/* Defines be16dec, be16enc and their kin, which take any alignment. */
#define NB_CODEC(order, bits) \
	static inline uint##bits##_t order##bits##dec(const void *from) \
	{ \
		uint##bits##_t value; \
		__builtin_memcpy(&value, from, sizeof(value)); \
		return order##bits##toh(value); \
	} \
	static inline void order##bits##enc(void *to, uint##bits##_t value) \
	{ \
		value = hto##order##bits(value); \
		__builtin_memcpy(to, &value, sizeof(value)); \
	}
NB_CODEC(be, 16)
NB_CODEC(be, 32)
NB_CODEC(be, 64)
NB_CODEC(le, 16)
NB_CODEC(le, 32)
NB_CODEC(le, 64)
#undef NB_CODEC
