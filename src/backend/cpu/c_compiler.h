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
    int common_count;        /* of the words, less the flags that only this program gets */
    Digest identity;         /* changes with the flags, the programs and the processor's features */
    Digest flags; /* the same, but for any program, and any processor that the flags suit */
    bool links_libm;
    int patience_seconds; /* a process that takes longer is killed */
    Tracer tracer;
} CCompiler;

/* `command` is a program, perhaps with flags after it, split at spaces and never given to a shell.
 * If it is NULL, the first of cc, gcc and clang on the PATH is used. Only `flags` is set
 * if there is no such program. */
Status c_compiler_find(Arena *arena, const char *command, const Target *target, CCompiler *compiler,
                       Error *error);

/* Sets both digests, as finding does with cpu_features. */
void c_compiler_identify(Arena *arena, CCompiler *compiler, Digest features);

/* Makes the shared object STEM.so from each STEM.c, as subprocesses_run does. Temporary
 * files go in the stem's folder. */
Status c_compiler_run(Arena *arena, const CCompiler *compiler, const char *const *stems, int count,
                      int jobs, Error *error);

/* Loads a shared object and finds a function in it, or gives NULL and leaves nothing loaded. */
void *shared_object_open(const char *path, const char *symbol, void **library, Error *error);
void shared_object_close(void *library);

/* Builds and loads, in `folder`, a trivial file with the extensions that kernels need. A compiler
 * that passes is to blame for no other failure. */
Status c_compiler_probe(Arena *arena, const CCompiler *compiler, const char *folder, Error *error);

#endif
