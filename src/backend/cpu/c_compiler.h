/* Running the system's C compiler. Both functions run under the guard of `arena`. */
#ifndef PLAIT_BACKEND_CPU_C_COMPILER_H
#define PLAIT_BACKEND_CPU_C_COMPILER_H

#include "base/hash.h"
#include "base/vec.h"
#include "ir/target.h"

enum { COMPILER_PATIENCE_SECONDS = 600 };

typedef struct CCompiler {
    VEC(const char *) words; /* the program's path, then every flag */
    Digest identity;         /* changes with the flags, and when the program is replaced */
    bool links_libm;
    int patience_seconds; /* a process that takes longer is killed */
} CCompiler;

/* `command` is a program, perhaps with flags after it, split at spaces and never given to a shell.
 * If it is NULL, the first of cc, gcc and clang on the PATH is used. */
Status c_compiler_find(Arena *arena, const char *command, const Target *target, CCompiler *compiler,
                       Error *error);

/* Makes the shared object STEM.so from each STEM.c, with at most `jobs` processes at once, none of
 * which outlives the call. */
Status c_compiler_run(Arena *arena, const CCompiler *compiler, const char *const *stems, int count,
                      int jobs, Error *error);

#endif
