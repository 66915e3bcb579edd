/* Building kernels by hand, and running them through the C compiler without the runtime. */
#ifndef PLAIT_TESTS_HAND_KERNEL_H
#define PLAIT_TESTS_HAND_KERNEL_H

#include "emit/emit.h"

typedef struct HandKernel {
    Arena *arena;
    IndexPool pool;
    Kernel kernel;
    Block *block; /* where instructions go */
} HandKernel;

HandKernel *hand_kernel(Arena *arena, int lanes);

/* The next argument. */
KernelBuffer *hand_buffer(HandKernel *hand, Element element, bool is_written);
Instr *hand_add(HandKernel *hand, Instr instr);
Instr *hand_constant(HandKernel *hand, Element element, bool is_vector, uint64_t bits);

/* Both are contiguous and unmasked until the caller says otherwise. */
Instr *hand_load(HandKernel *hand, const KernelBuffer *buffer, bool is_vector, const Index *index);
Instr *hand_store(HandKernel *hand, const KernelBuffer *buffer, const Index *index,
                  const Instr *value);

/* Opens a loop from zero, and gives its counter. */
const Index *hand_loop(HandKernel *hand, int64_t trips);

typedef struct Toolchain {
    const char *command; /* with any flags of its own */
    Target target;
} Toolchain;

/* The instruction sets that this machine can run, best first. */
int host_targets(Target targets[4]);
Target target_for(Isa isa);
bool has_command(const char *name);

typedef VEC(const KernelSource *) Sources;
typedef void KernelEntry(void *const *arguments, void *scratch, int64_t task);

/* Compiles one file, and fails the test if that does not work. With `entries`, also loads it and
 * fills in one for each source; the result is then the handle for dlclose. */
void *hand_compile(Arena *arena, const Toolchain *toolchain, Sources sources,
                   KernelEntry **entries);

/* Zeroed, and aligned as kernels expect. */
void *hand_memory(Arena *arena, size_t bytes);

#endif
