/* Inside resident.c: a loop on its way to being one kernel, and what differs by language. */
#ifndef PLAIT_PLAN_RESIDENT_LOOP_H
#define PLAIT_PLAN_RESIDENT_LOOP_H

#include "plan/program.h"

typedef struct Loop {
    Arena *scratch;
    Program *program;
    const struct LoopLanguage *language;
    int *references; /* by slot: how many steps name it, less those printed so far */
    int *numbers;    /* by slot: its place in `slots`, plus one */
    IntVec slots;
    int mentions; /* of slots, by its steps */
    VEC(const ProgramKernel *) kernels;
    Step launch;
    Text text;
    int indent;
    int64_t work, code_bytes, scratch_bytes;
    int64_t threads, shared_bytes; /* of a GPU's one block */
} Loop;

typedef struct LoopLanguage {
    /* Whether the loop's kernels can share one. NULL if they always can. */
    bool (*prepare)(Loop *loop);
    /* In cycles: beyond this a launch's own cost no longer shows, and more processors would pay. */
    int64_t most_launch_work;
    int64_t most_copied_carry; /* in bytes */
    const char *is_cancelled;
    const char *(*argument)(Arena *arena, int number);
    const char *(*read)(Arena *arena, const char *type, const char *slot);
    void (*print_launch)(Loop *loop, const Step *step);
    void (*print_move)(Loop *loop, const Slot *slot, const char *from, const char *to);
    /* Gives the slot memory of the kernel's own, if it should have some, and says so. */
    bool (*declare_local)(Loop *loop, const Slot *slot, const char *name);
    /* `parts` has the source of each of the loop's kernels. */
    void (*finish)(const Loop *loop, const char *body, const KernelSource *const *parts,
                   ProgramKernel *kernel);
} LoopLanguage;

extern const LoopLanguage c_loops, cuda_loops;

const char *loop_name_of(Loop *loop, int slot);
void loop_line(Loop *loop, const char *format, ...) PRINTF_LIKE(2, 3);

static inline const Slot *slot_at(const Loop *loop, int slot)
{
    return &loop->program->slots.items[slot];
}

#endif
