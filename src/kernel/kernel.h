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

typedef enum BufferSpace {
    SPACE_ARGUMENT, /* of the launch */
    SPACE_SCRATCH,  /* the running thread's own */
    SPACE_SHARED,   /* one for each block of a GPU */
} BufferSpace;

/* Dense elements. Two buffers may be the same memory, so order among their accesses matters. */
typedef struct KernelBuffer {
    Element element;
    bool is_written;
    BufferSpace space;
    int argument;
    /* In bytes: where it lies in its space, on a BUFFER_ALIGNMENT boundary, and its length. */
    int64_t offset, bytes;
} KernelBuffer;

/* Every buffer starts on this boundary. */
enum { BUFFER_ALIGNMENT = 64 };

enum { WIDEST_ACCESS = 16 };

typedef enum InstrKind {
    INSTR_CONSTANT, /* the element whose stored form is `bits`, in every lane */
    INSTR_INDEX,    /* `index`, which fits, as an i32 or i64 */
    INSTR_TEST,     /* the bool `index` >= 0 */
    INSTR_APPLY,    /* `op` on `args`, which are all vectors or all scalars, as the result is */
    INSTR_SPLAT,    /* the scalar args[0] in every lane */
    INSTR_EXTRACT,  /* lane `bits` of args[0] */
    INSTR_ANY,      /* whether the vector of bools args[0] holds in some lane */
    INSTR_SHUFFLE,  /* lane k is lane pattern[k] of args[0] and args[1] set end to end */
    /* args[0] as the thread has it whose x differs by xor with `bits`, in a warp that all get here
     */
    INSTR_EXCHANGE,
    INSTR_LOAD,     /* buffer[index]; zero, with no access, where `mask` is false */
    INSTR_STORE,    /* buffer[index] = args[0], where `mask` is true; lanes in ascending order */
    INSTR_PREFETCH, /* a hint that buffer[index], which need not exist, will be read */
    INSTR_VARIABLE, /* a register that starts as zero: how loops and branches carry values */
    INSTR_GET,      /* the present value of the variable args[0] */
    INSTR_SET,      /* the variable args[0] = args[1] */
    INSTR_LOOP,     /* `body` for each value of a counter from `index` up to `end`, exclusive */
    INSTR_IF,       /* `body` if the scalar bool args[0] holds, else `otherwise` */
    INSTR_BREAK,    /* leaves the innermost loop */
    INSTR_BARRIER,  /* every thread of the block reaches it; `bits` is a set of Fence */
} InstrKind;

/* What a barrier orders. */
typedef enum Fence {
    FENCE_SHARED = 1,
    FENCE_GLOBAL = 2,
    FENCE_GRID = 4, /* it waits for every block, which takes a cooperative launch */
} Fence;

typedef struct Instr Instr;
typedef VEC(Instr *) Block;

/* In an Index, the `source` of a variable is the instruction that gives it: a loop for its counter,
 * or an integer value, taken lane by lane if it is a vector. The Kernel's own variables have none.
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
    /* On a GPU, values are scalars, but one access may move `width` consecutive elements: a power
     * of two, at most WIDEST_ACCESS bytes, with `index` a multiple of it. Such a load is used only
     * by INSTR_EXTRACT, and such a store takes its values from `parts`. 0 for other accesses. */
    int width;
    const Instr *const *parts;

    Block body, otherwise;
};

/* How many blocks a GPU launch has along x, y and z, and how many threads each has. */
typedef struct Grid {
    int64_t blocks[3], threads[3];
} Grid;

static inline int64_t grid_blocks(const Grid *grid)
{
    return grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
}

static inline int64_t grid_threads(const Grid *grid)
{
    return grid->threads[0] * grid->threads[1] * grid->threads[2];
}

/* For a CPU it is printed as `void name(void *const *arguments, void *scratch, int64_t task)`, and
 * a launch calls it once for each task below task_count, on any threads and in any order. On a GPU
 * each thread of `grid` runs it, and it has one task and one lane. */
typedef struct Kernel {
    /* A power of two, or 1 if there are no vectors. A vector of the widest element that the kernel
     * holds in vectors (see scalar_register_bytes) fits one register. */
    int lanes;
    /* If 8 or 16, every vector holds integers or bools in lanes of that many bits, and none is an
     * index. */
    int packed_bits;
    int64_t task_count, scratch_bytes;
    const Index *task, *lane;
    Grid grid;
    int64_t shared_bytes;
    const Index *block[3], *thread[3]; /* constants where the grid's extent is 1 */
    VEC(KernelBuffer *) buffers;
    Block body;
    int instr_count;
} Kernel;

/* Whether it holds a barrier with FENCE_GRID. */
bool waits_for_grid(Block block);

#endif
