/* Lists of arguments. */
#pragma once

typedef __builtin_va_list va_list, __va_list;
#define va_start __builtin_va_start
#define va_arg __builtin_va_arg
#define va_copy __builtin_va_copy
#define va_end __builtin_va_end

/* The value of an expression in which `arguments` are those after the parameter `last`. */
#define NB_WITH_ARGUMENTS(last, expression) ({ \
	va_list arguments; \
	va_start(arguments, last); \
	__auto_type nb_result = (expression); \
	va_end(arguments); \
	nb_result; \
})
