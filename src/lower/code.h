/* Writing imperative kernels, for work that is no loop nest. Each call appends to the kernel that
 * is open. Positions and counts are i64, or i32 if the code is narrow. */
#ifndef PLAIT_LOWER_CODE_H
#define PLAIT_LOWER_CODE_H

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
    bool is_narrow;
    IndexPool indices;
    KernelBuilder builder;
    Launch *launch;        /* NULL between kernels */
    PointerMap buffers;    /* by tensor */
    VEC(Instr *) unclosed; /* loops and branches */
} Code;

/* Opens a kernel and gives the number of its task. */
Register code_begin(Code *c, int64_t task_count, int lanes);
/* Opens a GPU's kernel, whose grid has one dimension. */
void code_begin_grid(Code *c, int64_t blocks, int64_t threads, Register *block, Register *thread);
Launch code_end(Code *c);

/* Memory of the thread's own or the block's, for this kernel alone. Any other tensor becomes an
 * argument. */
View code_scratch(Code *c, Element element, int64_t count);
View code_shared(Code *c, Element element, int64_t count);

void code_barrier(Code *c, unsigned fences, const char *reason);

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
#define WHEN(c, condition) WHEN_ON_LINE(c, condition, __LINE__)
#define WHEN_ON_LINE(c, condition, line) WHEN_NUMBERED(c, condition, line)
#define WHEN_NUMBERED(c, condition, n)                                                             \
    for (Register open_##n = code_branch((c), (condition)); open_##n; open_##n = code_close(c))

static inline Element number_type(const Code *c)
{
    return c->is_narrow ? ELEMENT_I32 : ELEMENT_I64;
}

static inline Register number(Code *c, int64_t value)
{
    return instr_constant(&c->builder, number_type(c), (uint64_t)value);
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

static inline Register minus(Code *c, Register a, Register b)
{
    return code_binary(c, OP_SUBTRACT, a, b);
}

static inline Register least(Code *c, Register a, Register b)
{
    return code_binary(c, OP_MINIMUM, a, b);
}

static inline Register below(Code *c, Register a, Register b)
{
    return code_compare(c, a, DIRECTION_LT, b);
}

static inline Register shifted_left(Code *c, Register a, Register bits)
{
    return code_binary(c, OP_SHIFT_LEFT, a, bits);
}

static inline Register shifted_right(Code *c, Register a, Register bits)
{
    return code_binary(c, OP_SHIFT_RIGHT_LOGICAL, a, bits);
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
    return code_convert(c, number_type(c), load(c, view, at));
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

static inline View whole(Code *c, const Tensor *tensor)
{
    return (View){tensor, number(c, 0), 1};
}

static inline View view_from(Code *c, View view, Register at)
{
    return (View){view.tensor, plus(c, view.start, times(c, at, view.stride)), view.stride};
}

#endif
