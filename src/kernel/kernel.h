/* The kernel IR: what lowering produces and the emitters print. One kernel is one launch.
 *
 * Instructions stand in nested blocks, and each names the value that it computes; a value is
 * visible in the rest of its block. A value is a scalar or a vector of the kernel's lane count.
 * Lowering has already shared and hoisted what it can, so printing is one pass. Every operation is
 * total: lanes that a mask turns off compute on arbitrary values, harmlessly. */
#ifndef PLAIT_KERNEL_KERNEL_H
#define PLAIT_KERNEL_KERNEL_H

#include "base/vec.h"
#include "index/index.h"
#include "kernel/scalar_op.h"

/* Dense elements. Two buffers may be the same memory, so order among their accesses matters. */
typedef struct KernelBuffer {
    Element element;
    bool is_written;
    /* Either an argument of the launch, or the running thread's own scratch memory. */
    bool is_scratch;
    int argument;
    int64_t scratch_offset; /* in bytes; a multiple of BUFFER_ALIGNMENT */
} KernelBuffer;

/* Every buffer starts on this boundary. */
enum { BUFFER_ALIGNMENT = 64 };

typedef enum InstrKind {
    INSTR_CONSTANT, /* the element whose stored form is `bits`, in every lane */
    INSTR_INDEX,    /* `index`, which fits, as an i32 or i64 */
    INSTR_TEST,     /* the bool `index` >= 0 */
    INSTR_APPLY,    /* `op` on `args`, which are all vectors or all scalars, as the result is */
    INSTR_SPLAT,    /* the scalar args[0] in every lane */
    INSTR_EXTRACT,  /* lane `bits` of args[0] */
    INSTR_ANY,      /* whether the vector of bools args[0] holds in some lane */
    INSTR_SHUFFLE,  /* lane k is lane pattern[k] of args[0] and args[1] set end to end */
    INSTR_LOAD,     /* buffer[index]; zero, with no access, where `mask` is false */
    INSTR_STORE,    /* buffer[index] = args[0], where `mask` is true; lanes in ascending order */
    INSTR_VARIABLE, /* a register that starts as zero: how loops and branches carry values */
    INSTR_GET,      /* the present value of the variable args[0] */
    INSTR_SET,      /* the variable args[0] = args[1] */
    INSTR_LOOP,     /* `body` for each value of a counter from `index` up to `end`, exclusive */
    INSTR_IF,       /* `body` if the scalar bool args[0] holds, else `otherwise` */
    INSTR_BREAK,    /* leaves the innermost loop */
} InstrKind;

typedef struct Instr Instr;
typedef VEC(Instr *) Block;

/* In an Index, the `source` of a variable is the instruction that gives it: a loop for its counter,
 * or an integer value, taken lane by lane if it is a vector. Kernel.task and Kernel.lane have none.
 * Only a vector instruction's index may vary by lane. */
struct Instr {
    InstrKind kind;
    int id; /* unique in the kernel, and below its instr_count */
    Element element;
    bool is_vector;
    ScalarOp op;
    const Instr *args[3];
    uint64_t bits;
    const int *pattern;

    const KernelBuffer *buffer;
    const Index *index, *end;
    const Instr *mask; /* NULL, a scalar bool for all lanes, or a vector of bools */
    /* A vector access touches consecutive elements from `index`, which does not vary by lane.
     * Otherwise each lane evaluates `index` for itself. */
    bool is_contiguous;
    /* A contiguous unmasked store, aligned to its size, that should bypass the caches. */
    bool is_streaming;

    Block body, otherwise;
};

/* Printed as `void name(void *const *arguments, void *scratch, int64_t task)`. A launch calls it
 * once for each task below task_count, on any threads and in any order. */
typedef struct Kernel {
    /* A power of two, or 1 if there are no vectors. A vector of the widest element that the kernel
     * holds in vectors (see scalar_register_bytes) fits one register. */
    int lanes;
    int64_t task_count, scratch_bytes;
    const Index *task, *lane;
    VEC(KernelBuffer *) buffers;
    Block body;
    int instr_count;
} Kernel;

#endif
