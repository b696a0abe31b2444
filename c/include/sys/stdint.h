/* Integers of exact widths. */
#pragma once

typedef signed char int8_t, __int8_t;
typedef short int16_t, __int16_t;
typedef int int32_t, __int32_t;
typedef long int64_t, __int64_t, intptr_t, intmax_t;
typedef unsigned char uint8_t, __uint8_t;
typedef unsigned short uint16_t, __uint16_t;
typedef unsigned int uint32_t, __uint32_t;
typedef unsigned long uint64_t, __uint64_t, uintptr_t, __uintptr_t, uintmax_t;

#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX __INT_MAX__
#define INT64_MAX __LONG_MAX__
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define SIZE_MAX UINT64_MAX

#define INT8_C(n) n
#define INT16_C(n) n
#define INT32_C(n) n
#define INT64_C(n) n##L
#define UINT8_C(n) n
#define UINT16_C(n) n
#define UINT32_C(n) n##U
#define UINT64_C(n) n##UL
