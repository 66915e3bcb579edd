/* Running the C compiler's processes, without a shell. Neither they nor any that they start outlive
 * the call, even if the host is killed. */
#ifndef PLAIT_BACKEND_CPU_SUBPROCESS_H
#define PLAIT_BACKEND_CPU_SUBPROCESS_H

#include "trace/trace.h"

typedef struct Subprocess {
    const char *const *words; /* the program's path, its arguments, and NULL */
    const char *folder;       /* for its temporary files */
    const char *log;          /* receives what it prints */
    const char *product;      /* the file that it must leave */
    Tracer tracer;
} Subprocess;

/* Runs at most `jobs` at once, under the guard of `arena`. All are killed as soon as one fails or
 * takes longer than the patience, or the arena's work is cancelled. */
Status subprocesses_run(Arena *arena, const Subprocess *all, int count, int jobs,
                        int patience_seconds, Error *error);

#endif
