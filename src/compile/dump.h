/* Each pass's output and time, written to files for people. */
#ifndef PLAIT_COMPILE_DUMP_H
#define PLAIT_COMPILE_DUMP_H

#include "fuse/fuse.h"
#include "plan/program.h"

typedef struct Dump {
    Arena *arena;
    const char *folder;
    const char *stem; /* the module's name and a digest of it, so that programs do not collide */
    int64_t pass_started;
} Dump;

/* Does nothing more if `folder` is NULL. */
Dump dump_start(Arena *arena, const char *folder, const Module *module);

/* A text that opens with the time since the last write. */
Text dump_heading(const Dump *dump, const char *pass);
Status dump_write(Dump *dump, int number, const char *pass, const Text *text, Error *error);

void describe_graph(Text *text, const Module *module);
void describe_partition(Text *text, const Partition *partition);
void describe_kernels(Text *text, const Program *program);
void describe_steps(Text *text, const Program *program);

#endif
