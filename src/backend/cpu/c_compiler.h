/* Running the system's C compiler. These functions run under the guard of `arena`. */
#ifndef PLAIT_BACKEND_CPU_C_COMPILER_H
#define PLAIT_BACKEND_CPU_C_COMPILER_H

#include "base/hash.h"
#include "base/vec.h"
#include "ir/target.h"
#include "trace/trace.h"

enum { COMPILER_PATIENCE_SECONDS = 600, PROBE_PATIENCE_SECONDS = 60 };

typedef struct CCompiler {
    VEC(const char *) words; /* the program's path, then every flag */
    Digest identity;         /* changes with the flags, and when the program is replaced */
    Digest flags;            /* the same, but for any program */
    bool links_libm;
    int patience_seconds; /* a process that takes longer is killed */
    Tracer tracer;
} CCompiler;

/* `command` is a program, perhaps with flags after it, split at spaces and never given to a shell.
 * If it is NULL, the first of cc, gcc and clang on the PATH is used. Only `flags` is set
 * if there is no such program. */
Status c_compiler_find(Arena *arena, const char *command, const Target *target, CCompiler *compiler,
                       Error *error);

/* Makes the shared object STEM.so from each STEM.c, with at most `jobs` processes at once, none of
 * which outlives the call. */
Status c_compiler_run(Arena *arena, const CCompiler *compiler, const char *const *stems, int count,
                      int jobs, Error *error);

/* Builds and loads, in `folder`, a trivial file with the extensions that kernels need. A compiler
 * that passes is to blame for no other failure. */
Status c_compiler_probe(Arena *arena, const CCompiler *compiler, const char *folder, Error *error);

#endif
