/* What the files of this folder share. */
#pragma once

#include <sys/types.h>

/* The module's own malloc type. */
extern void *nb_heap;

/* Logs a line that has no end yet. */
void nb_log_flush(void);

/* Diag's checks of addresses work between these two. */
void nb_checks_start(void);
void nb_checks_end(void);

/* Clears the marks on a part of the stack, whose frames a jump leaves. */
void nb_checks_unwind(void *innermost, void *outermost);

/* Stops the stack, in diag, unless all of some memory may be used. */
#ifdef INVARIANTS
void nb_check_access(const void *memory, size_t length, bool is_write);
#else
#define nb_check_access(memory, length, is_write) ((void)0)
#endif
