#include "lower/code.h"

#include "base/arith.h"

/* Nothing is proved about these kernels' indices, so all have the same loose bounds. */
static const Index *index_of(Code *c, Register value)
{
    if (value->kind == INSTR_CONSTANT)
        return index_constant(&c->indices, (int64_t)value->bits);
    return index_variable(&c->indices, 0, c->is_narrow ? INT32_MAX : 4 * MAX_ELEMENTS, value);
}

static Register value_of(Code *c, Element element, const Index *index, bool is_vector)
{
    Instr value = {.kind = INSTR_INDEX, .element = element, .is_vector = is_vector, .index = index};
    return instr_pure(&c->builder, value, NULL);
}

Register code_begin(Code *c, int64_t task_count, int lanes)
{
    *c = (Code){.arena = c->arena,
                .is_narrow = c->is_narrow,
                .indices = {.arena = c->arena},
                .launch = NEW(c->arena, Launch)};
    Kernel *kernel = &c->launch->kernel;
    *kernel = (Kernel){.lanes = lanes,
                       .task_count = task_count,
                       .task = index_variable(&c->indices, 0, task_count - 1, NULL),
                       .lane = index_variable(&c->indices, 0, lanes - 1, NULL)};
    builder_start(&c->builder, c->arena, &c->indices, kernel);
    return value_of(c, number_type(c), kernel->task, false);
}

void code_begin_grid(Code *c, int64_t blocks, int64_t threads, Register *block, Register *thread)
{
    code_begin(c, 1, 1);
    Kernel *kernel = &c->launch->kernel;
    kernel->grid = (Grid){{blocks, 1, 1}, {threads, 1, 1}};
    for (int axis = 0; axis < 3; axis++) {
        kernel->block[axis] = index_variable(&c->indices, 0, kernel->grid.blocks[axis] - 1, NULL);
        kernel->thread[axis] = index_variable(&c->indices, 0, kernel->grid.threads[axis] - 1, NULL);
    }
    *block = value_of(c, number_type(c), kernel->block[0], false);
    *thread = value_of(c, number_type(c), kernel->thread[0], false);
}

Launch code_end(Code *c)
{
    ENSURE(c->arena, !c->unclosed.count);
    Launch launch = *c->launch;
    if (!c->builder.has_vectors)
        launch.kernel.lanes = 1;
    c->launch = NULL;
    return launch;
}

static int64_t bytes_of(const Tensor *tensor)
{
    return tensor->count * element_bytes(tensor->element);
}

static KernelBuffer *add_buffer(Code *c, const Tensor *tensor, KernelBuffer buffer)
{
    buffer.element = tensor->element;
    buffer.bytes = bytes_of(tensor);
    KernelBuffer *added = COPY_ARRAY(c->arena, &buffer, 1);
    vec_push(c->arena, &c->launch->kernel.buffers, added);
    map_set(c->arena, &c->buffers, tensor, added);
    return added;
}

static View reserve(Code *c, const Tensor *tensor, BufferSpace space, int64_t *used)
{
    add_buffer(c, tensor, (KernelBuffer){.space = space, .offset = *used});
    *used += round_up(bytes_of(tensor), BUFFER_ALIGNMENT);
    return whole(c, tensor);
}

View code_scratch(Code *c, Element element, int64_t count)
{
    return reserve(c, tensor_create(c->arena, element, count), SPACE_SCRATCH,
                   &c->launch->kernel.scratch_bytes);
}

View code_shared(Code *c, Element element, int64_t count)
{
    return reserve(c, tensor_create(c->arena, element, count), SPACE_SHARED,
                   &c->launch->kernel.shared_bytes);
}

void code_barrier(Code *c, unsigned fences, const char *reason)
{
    instr_in_place(&c->builder, (Instr){.kind = INSTR_BARRIER, .bits = fences});
    vec_push(c->arena, &c->launch->barriers, reason);
}

static Instr access_to(Code *c, InstrKind kind, View view, Register at, bool is_vector)
{
    KernelBuffer *buffer = map_get(&c->buffers, view.tensor);
    if (!buffer) {
        buffer = add_buffer(c, view.tensor, (KernelBuffer){.argument = c->launch->arguments.count});
        vec_push(c->arena, &c->launch->arguments,
                 (LaunchArgument){.tensor = view.tensor, .bytes = bytes_of(view.tensor)});
    }
    buffer->is_written |= kind == INSTR_STORE;
    const Index *index = index_of(c, view_from(c, view, at).start);
    if (is_vector)
        index = index_scale_add(&c->indices, c->launch->kernel.lane, view.stride, index);
    return access_at(&c->builder, kind, buffer, index, NULL);
}

Register code_load(Code *c, View view, Register at, bool is_vector)
{
    return instr_in_place(&c->builder, access_to(c, INSTR_LOAD, view, at, is_vector));
}

void code_store(Code *c, View view, Register at, Register value)
{
    Instr access = access_to(c, INSTR_STORE, view, at, value->is_vector);
    access.args[0] = value;
    instr_in_place(&c->builder, access);
}

Register code_counting(Code *c, Element element, Register first, bool is_vector)
{
    first = code_convert(c, element, first);
    if (!is_vector)
        return first;
    Register lanes = value_of(c, ELEMENT_I32, c->launch->kernel.lane, true);
    return plus(c, first, code_convert(c, element, lanes));
}

static bool is_number(Register value, uint64_t bits)
{
    return value->kind == INSTR_CONSTANT && value->bits == bits;
}

/* Unit strides and zero starts are so common that they would bury the printed code. */
Register code_binary(Code *c, Op op, Register a, Register b)
{
    if (op == OP_ADD && is_number(a, 0))
        return a->is_vector ? instr_vector(&c->builder, b) : b;
    if ((op == OP_ADD && is_number(b, 0)) || (op == OP_MULTIPLY && is_number(a, 0)) ||
        ((op == OP_MULTIPLY || op == OP_DIVIDE) && is_number(b, 1)))
        return b->is_vector ? instr_vector(&c->builder, a) : a;
    return instr_apply(&c->builder, (ScalarOp){.op = op}, a->element, (Register[3]){a, b});
}

Register code_compare(Code *c, Register a, Direction direction, Register b)
{
    ScalarOp op = {.op = OP_COMPARE, .direction = direction};
    return instr_apply(&c->builder, op, ELEMENT_BOOL, (Register[3]){a, b});
}

Register code_convert(Code *c, Element element, Register a)
{
    if (a->element == element)
        return a;
    return instr_apply(&c->builder, (ScalarOp){.op = OP_CONVERT}, element, (Register[3]){a});
}

Register code_any(Code *c, Register mask)
{
    Instr any = {.kind = INSTR_ANY, .element = ELEMENT_BOOL, .args = {mask}};
    return mask->is_vector ? instr_pure(&c->builder, any, NULL) : mask;
}

Register code_expr(Code *c, const Expr *expr, const Register *parameters)
{
    ExprSet set = {.arena = c->arena};
    expr_collect(&set, expr);
    PointerMap values = {0};
    FOR_EACH (node, set.nodes) {
        Register args[3] = {0};
        for (int a = 0; a < 3 && node->args[a]; a++)
            args[a] = map_get(&values, node->args[a]);
        map_set(c->arena, &values, node,
                node->kind == EXPR_PARAMETER ? parameters[node->bits]
                : node->kind == EXPR_CONSTANT
                    ? instr_constant(&c->builder, node->element, node->bits)
                    : instr_apply(&c->builder, node->op, node->element, args));
    }
    return map_get(&values, expr);
}

static Instr typed_like(InstrKind kind, Register value)
{
    return (Instr){.kind = kind, .element = value->element, .is_vector = value->is_vector};
}

Register code_variable(Code *c, Register initial)
{
    Register variable = instr_in_place(&c->builder, typed_like(INSTR_VARIABLE, initial));
    if (!is_number(initial, 0))
        code_set(c, variable, initial);
    return variable;
}

Register code_get(Code *c, Register variable)
{
    Instr get = typed_like(INSTR_GET, variable);
    get.args[0] = variable;
    return instr_in_place(&c->builder, get);
}

void code_set(Code *c, Register variable, Register value)
{
    Instr set = typed_like(INSTR_SET, variable);
    set.args[0] = variable;
    set.args[1] = value;
    instr_in_place(&c->builder, set);
}

static Instr *open_block(Code *c, Instr owner)
{
    Instr *created = instr_create(&c->builder, owner, NULL);
    vec_last(c->builder.homes) = scope_open(&c->builder, &created->body, owner.kind == INSTR_LOOP);
    vec_push(c->arena, &c->unclosed, created);
    return created;
}

Register code_loop(Code *c, Register begin, Register end)
{
    Instr loop = {.kind = INSTR_LOOP, .index = index_of(c, begin), .end = index_of(c, end)};
    return value_of(c, number_type(c), index_of(c, open_block(c, loop)), false);
}

Register code_branch(Code *c, Register condition)
{
    return open_block(c, (Instr){.kind = INSTR_IF, .args = {condition}});
}

Register code_close(Code *c)
{
    scope_close(&c->builder);
    vec_push(c->arena, c->builder.current->block, c->unclosed.items[--c->unclosed.count]);
    return NULL;
}

void code_break_if(Code *c, Register condition)
{
    WHEN (c, condition)
        instr_in_place(&c->builder, (Instr){.kind = INSTR_BREAK});
}
