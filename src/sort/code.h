/* Inside sorting: writing imperative kernels. Each call appends to the kernel that is open.
 * Positions and counts are i64. */
#ifndef PLAIT_SORT_CODE_H
#define PLAIT_SORT_CODE_H

#include "lower/builder.h"
#include "lower/lower.h"

/* A scalar or vector that the kernel has computed. */
typedef const Instr *Register;

/* The elements of `tensor` at start, start + stride and so on. */
typedef struct View {
    const Tensor *tensor;
    Register start;
    int64_t stride;
} View;

/* Start one with `Code code = {.arena = arena}`. */
typedef struct Code {
    Arena *arena;
    IndexPool indices;
    KernelBuilder builder;
    Launch *launch;        /* NULL between kernels */
    PointerMap buffers;    /* by tensor */
    VEC(Instr *) unclosed; /* loops and branches */
} Code;

/* Opens a kernel and gives the number of its task. */
Register code_begin(Code *c, int64_t task_count, int lanes);
Launch code_end(Code *c);

/* Memory of the thread's own, for this kernel alone. Any other tensor becomes an argument. */
View code_scratch(Code *c, Element element, int64_t count);

Register code_load(Code *c, View view, Register at, bool is_vector);
void code_store(Code *c, View view, Register at, Register value);

/* `first`, or in a vector that and the integers after it. */
Register code_counting(Code *c, Element element, Register first, bool is_vector);

Register code_binary(Code *c, Op op, Register a, Register b);
Register code_compare(Code *c, Register a, Direction direction, Register b);
Register code_convert(Code *c, Element element, Register a);
Register code_any(Code *c, Register mask);

/* `expr` has no leaves but constants and parameters. */
Register code_expr(Code *c, const Expr *expr, const Register *parameters);

Register code_variable(Code *c, Register initial);
Register code_get(Code *c, Register variable);
void code_set(Code *c, Register variable, Register value);

/* The first two open a block, and the third closes it and gives NULL. */
Register code_loop(Code *c, Register begin, Register end);
Register code_branch(Code *c, Register condition);
Register code_close(Code *c);

/* Leaves the innermost loop. */
void code_break_if(Code *c, Register condition);

/* The statement after these runs once, to write the body of a loop or branch of the kernel. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `counter` is a declarator. */
#define LOOP(c, counter, begin, end)                                                               \
    for (Register counter = code_loop((c), (begin), (end)); counter; counter = code_close(c))
/* NOLINTEND(bugprone-macro-parentheses) */
#define WHEN(c, condition)                                                                         \
    for (Register open_ = code_branch((c), (condition)); open_; open_ = code_close(c))

static inline Register number(Code *c, int64_t value)
{
    return instr_constant(&c->builder, ELEMENT_I64, (uint64_t)value);
}

/* `a` and a number of the same element. */
static inline Register with_number(Code *c, Op op, Register a, int64_t b)
{
    return code_binary(c, op, a, instr_constant(&c->builder, a->element, (uint64_t)b));
}

static inline Register plus(Code *c, Register a, Register b)
{
    return code_binary(c, OP_ADD, a, b);
}

static inline Register times(Code *c, Register a, int64_t factor)
{
    return with_number(c, OP_MULTIPLY, a, factor);
}

static inline Register load(Code *c, View view, Register at)
{
    return code_load(c, view, at, false);
}

/* Positions and counts are kept in memory as narrower integers. */
static inline Register load_number(Code *c, View view, Register at)
{
    return code_convert(c, ELEMENT_I64, load(c, view, at));
}

static inline void store(Code *c, View view, Register at, Register value)
{
    code_store(c, view, at, code_convert(c, view.tensor->element, value));
}

static inline void increase(Code *c, Register variable, Register amount)
{
    Register present = code_get(c, variable);
    code_set(c, variable, plus(c, present, code_convert(c, variable->element, amount)));
}

/* view[at]++ */
static inline Register take_next(Code *c, View view, Register at)
{
    Register present = load(c, view, at);
    store(c, view, at, with_number(c, OP_ADD, present, 1));
    return code_convert(c, ELEMENT_I64, present);
}

static inline View view_from(Code *c, View view, Register at)
{
    return (View){view.tensor, plus(c, view.start, times(c, at, view.stride)), view.stride};
}

#endif
