#include "fuse/operation.h"

#include "fuse/group.h"

Fuser *operations_start(ExprPool *pool, const Module *module, const Target *target)
{
    Arena *arena = pool->indices.arena;
    Fuser *fuser = NEW(arena, Fuser);
    *fuser = (Fuser){.arena = arena,
                     .pool = pool,
                     .target = target,
                     .values = NEW_ARRAY(arena, ValueInfo, module->value_count)};
    for (int id = 0; id < module->value_count; id++)
        fuser->values[id].is_boundary = true;
    return fuser;
}

bool operation_is_stored(const Fuser *fuser, const Node *node)
{
    return node->op == OP_CONSTANT && node_role(fuser, node) == ROLE_CONSTANT;
}

static bool reduces(const Node *node)
{
    return node->op == OP_REDUCE || node->op == OP_DOT_GENERAL;
}

bool operation_has_definition(const Fuser *fuser, const Node *node)
{
    Role role = node_role(fuser, node);
    return role == ROLE_INLINE || (reduces(node) && role < ROLE_SORT);
}

static void add_axis(Fuser *fuser, Definition *definition, int64_t extent, bool is_reduced)
{
    vec_push(fuser->arena, &definition->axes, axis_create(fuser->pool, extent));
    if (is_reduced)
        vec_push(fuser->arena, &definition->reduced, vec_last(definition->axes));
}

static void add_axes(Fuser *fuser, const Node *node, Definition *definition)
{
    bool is_reduce = node->op == OP_REDUCE;
    Type type = (is_reduce ? node_operand(node, 0) : node_result(node, 0))->type;
    for (int d = 0; d < type.rank; d++)
        add_axis(fuser, definition, type.dims[d],
                 is_reduce && ints_find(node_ints(node, KEY_DIMENSIONS), d) >= 0);
    Ints contracted = node_ints(node, KEY_LHS_CONTRACTING_DIMENSIONS);
    for (int c = 0; c < contracted.count; c++)
        add_axis(fuser, definition, node_operand(node, 0)->type.dims[contracted.items[c]], true);
}

typedef struct Placing {
    IndexPool *pool;
    const Index *variable, *position;
} Placing;

static const Index *place_on_axes(void *context, const Index *index)
{
    const Placing *placing = context;
    return index_replace(placing->pool, index, placing->variable, placing->position);
}

Definition operation_define(Fuser *fuser, const Node *node)
{
    Anchor anchor = {.node = node, .role = reduces(node) ? ROLE_REDUCE : ROLE_INLINE};
    define_anchor(fuser, &anchor);
    Definition *definition = &anchor.definition;
    add_axes(fuser, node, definition);
    Placing placing = {&fuser->pool->indices, anchor.position,
                       axes_position(fuser->pool, definition->axes)};
    definition_rewrite(
        &(Rewriter){.pool = fuser->pool, .context = &placing, .index = place_on_axes}, definition);
    return *definition;
}

static Values values_of(Arena *arena, Tensors tensors)
{
    Values values = {0};
    FOR_EACH (tensor, tensors)
        vec_push(arena, &values, (Value *)tensor->value);
    return values;
}

static bool lists(Values values, const Value *value)
{
    FOR_EACH (member, values)
        if (member == value)
            return true;
    return false;
}

Partition *partition_whole(Arena *arena, const Region *region, const Fusion *fusion)
{
    Partition *partition = NEW(arena, Partition);
    partition->region = region;
    Anchor *all = NEW(arena, Anchor);
    Group *group = NEW(arena, Group);
    group->fuser = COPY_ARRAY(arena, (&(Fuser){.arena = arena}), 1);
    vec_push(arena, &group->members, all);
    Unit kernel = {.kind = UNIT_KERNEL,
                   .inputs = values_of(arena, fusion->inputs),
                   .outputs = values_of(arena, fusion->outputs),
                   .group = group};
    FOR_EACH (node, region->nodes) {
        const Value *value = node_result(node, 0);
        if (node->op != OP_CONSTANT || lists(kernel.outputs, value))
            vec_push(arena, &all->nodes, kernel.node = node);
        else if (lists(kernel.inputs, value) || lists(region->results, value))
            vec_push(arena, &partition->units,
                     (Unit){.kind = UNIT_CONSTANT, .node = node, .outputs = node->results});
    }
    if (kernel.outputs.count)
        vec_push(arena, &partition->units, kernel);
    return partition;
}
