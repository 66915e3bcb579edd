/* Inside lowering: appending instructions, each shared with any equal one in sight and hoisted as
 * far out of loops as its operands allow. */
#ifndef PLAIT_LOWER_BUILDER_H
#define PLAIT_LOWER_BUILDER_H

#include "lower/nest.h"

/* A block that is being filled. Its owner joins the parent only when it closes, so whatever is
 * hoisted meanwhile lands in front of it. */
struct Scope {
    Block *block;
    Scope *parent;
    int depth, loop_depth; /* its own, and that of the innermost loop at or around it */
    bool is_closed;
};

typedef struct KernelBuilder {
    Arena *arena;
    IndexPool *indices;
    Kernel *kernel;
    Scope *root, *current;
    VEC(Scope *) homes; /* by instruction id: where its value is visible */
    Table numbered;
    bool has_vectors;
} KernelBuilder;

void builder_start(KernelBuilder *builder, Arena *arena, IndexPool *indices, Kernel *kernel);

Scope *scope_deeper(Scope *a, Scope *b);
Scope *scope_open(KernelBuilder *builder, Block *block, bool is_loop);
void scope_close(KernelBuilder *builder);

/* An instruction that is in no block yet, and whose value is visible in `home`. */
Instr *instr_create(KernelBuilder *builder, Instr instr, Scope *home);

/* For an instruction with an effect, or one that must see the effects before it. */
Instr *instr_in_place(KernelBuilder *builder, Instr instr);

/* For a pure instruction; it is placed no further out than `floor`, which may be NULL. */
const Instr *instr_pure(KernelBuilder *builder, Instr instr, Scope *floor);

bool index_varies_by_lane(const KernelBuilder *builder, const Index *index);

const Instr *instr_constant(KernelBuilder *builder, Element element, uint64_t bits);
const Instr *instr_vector(KernelBuilder *builder, const Instr *value);
const Instr *instr_test(KernelBuilder *builder, const Index *test);

/* Scalars are splatted if any operand is a vector. Unused `args` are NULL. */
const Instr *instr_apply(KernelBuilder *builder, ScalarOp op, Element element,
                         const Instr *const *args);
const Instr *instr_select(KernelBuilder *builder, const Instr *mask, const Instr *yes,
                          const Instr *no);

/* NULL stands for true. */
const Instr *instr_and(KernelBuilder *builder, const Instr *a, const Instr *b);

const Instr *instr_extract(KernelBuilder *builder, const Instr *vector, int lane);

/* Copies the pattern. */
const Instr *instr_shuffle(KernelBuilder *builder, const Instr *a, const Instr *b,
                           const int *pattern);

/* Sets the fields that say how an access at `index` moves from lane to lane. */
Instr access_at(KernelBuilder *builder, InstrKind kind, const KernelBuffer *buffer,
                const Index *index, const Instr *mask);

#endif
