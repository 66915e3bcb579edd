#include "ir/foreign.h"

#include "ir/build.h"

#include <string.h>

#define BUFFER_TYPES "plait.buffer_types"
#define ALIASED_OPERANDS "plait.aliased_operands"

bool is_annotation(const Node *node)
{
    static const char *const targets[] = {"Sharding", "SPMDFullToShardShape",
                                          "SPMDShardToFullShape", "LayoutConstraint",
                                          "annotate_device_placement"};
    for (int at = 0; node->op == OP_CUSTOM_CALL && at < COUNT_OF(targets); at++)
        if (strcmp(node_string(node, KEY_CALL_TARGET_NAME), targets[at]) == 0)
            return true;
    return false;
}

bool is_foreign_call(const Node *node)
{
    return node->op == OP_CUSTOM_CALL && !is_annotation(node) &&
           strncmp(node_string(node, KEY_CALL_TARGET_NAME), "check.", strlen("check.")) != 0;
}

Type foreign_buffer_type(const Node *call, int buffer)
{
    return attrs_named(call->attrs, BUFFER_TYPES)->members.items[buffer].type;
}

int foreign_aliased_operand(const Node *call, int result)
{
    return (int)attrs_named(call->attrs, ALIASED_OPERANDS)->ints.items[result];
}

typedef struct Flattener {
    Builder builder;
    Node *call; /* the new one */
    Attrs buffer_types;
    VEC(Dims) orders; /* by buffer */
} Flattener;

static const Attr *layout_at(const Node *node, Key key, int at)
{
    const Attr *layouts = attrs_find(node->attrs, key);
    return layouts && at < layouts->members.count ? &layouts->members.items[at] : NULL;
}

/* The axes from major to minor, or none if that is their own order. */
static Dims storage_order(const Attr *layout, Type type)
{
    Dims order = {0};
    bool is_row_major = true;
    for (int d = 0; layout && d < type.rank; d++) {
        dims_push(&order,
                  load_integer(ELEMENT_I64, literal_at(&layout->literal, type.rank - 1 - d)));
        is_row_major &= order.items[d] == d;
    }
    return is_row_major ? (Dims){0} : order;
}

static void note_buffer(Flattener *f, Type type, Dims order)
{
    vec_push(f->builder.module->arena, &f->orders, order);
    vec_push(f->builder.module->arena, &f->buffer_types,
             (Attr){.key = KEY_OTHER, .kind = ATTR_TYPE, .type = type});
}

static void add_operand(Flattener *f, Value *value, const Attr *layout)
{
    Builder *b = &f->builder;
    for (int m = 0; m < value->type.member_count; m++) {
        Node *member = draft_node(b, OP_GET_TUPLE_ELEMENT, &value, 1);
        draft_attr(b, member, attr_int(KEY_INDEX, m));
        node_add_result(b->module, member, value->type.members[m]);
        add_operand(f, build_node(b, member).items[0], NULL);
    }
    if (value->type.element == ELEMENT_TUPLE)
        return;
    Dims order = storage_order(layout, value->type);
    note_buffer(f, value->type, order);
    vec_push(b->module->arena, &f->call->operands,
             order.count ? build_transpose(b, value, order) : value);
}

static Value *build_tuple(Builder *b, Type type, Value *const *members)
{
    Node *tuple = draft_node(b, OP_TUPLE, members, type.member_count);
    node_add_result(b->module, tuple, type);
    return build_node(b, tuple).items[0];
}

/* `source` is the old call if `type` is its only result, whose members then have the layouts. */
static Value *add_result(Flattener *f, Type type, const Attr *layout, const Node *source)
{
    Builder *b = &f->builder;
    if (type.element == ELEMENT_TUPLE) {
        Value **members = NEW_ARRAY(b->module->arena, Value *, type.member_count);
        for (int m = 0; m < type.member_count; m++)
            members[m] = add_result(f, type.members[m],
                                    source ? layout_at(source, KEY_RESULT_LAYOUTS, m) : NULL, NULL);
        return build_tuple(b, type, members);
    }
    Dims order = storage_order(layout, type), shape = {0};
    note_buffer(f, type, order);
    if (!order.count)
        return node_add_result(b->module, f->call, type);
    FOR_EACH (axis, order)
        dims_push(&shape, type.dims[axis]);
    Type stored = type_tensor(b->module->arena, type.element, shape.count, shape.items);
    return build_transpose(b, node_add_result(b->module, f->call, stored), dims_inverse(order));
}

static int leaves_before(Type tuple, int64_t member);

static int leaf_count(Type type)
{
    return type.element == ELEMENT_TUPLE ? leaves_before(type, type.member_count) : 1;
}

static int leaves_before(Type tuple, int64_t member)
{
    int count = 0;
    for (int m = 0; m < member; m++)
        count += leaf_count(tuple.members[m]);
    return count;
}

/* Steps into `*type` by the alias's indices under `name`, and counts the leaves passed over. */
static int follow(const Attr *alias, const char *name, Type *type)
{
    const Attr *field = attrs_named(alias->members, name);
    if (!field)
        return 0;
    int skipped = 0;
    Ints indices = field->kind == ATTR_INT ? (Ints){&field->integer, 1} : field->ints;
    FOR_EACH (index, indices) {
        skipped += leaves_before(*type, index);
        *type = type->members[index];
    }
    return skipped;
}

static Type tuple_of(Arena *arena, Values values)
{
    Type *members = NEW_ARRAY(arena, Type, values.count);
    FOR_EACH (value, values)
        members[value_at] = value->type;
    return (Type){ELEMENT_TUPLE, .member_count = values.count, .members = members};
}

static Status flatten_aliases(const Flattener *f, const Node *source, int64_t *aliased,
                              Error *error)
{
    Arena *arena = f->builder.module->arena;
    const Node *call = f->call;
    for (int at = 0; at < call->results.count; at++)
        aliased[at] = -1;
    const Attr *aliases = attrs_find(source->attrs, KEY_OUTPUT_OPERAND_ALIASES);
    if (!aliases)
        return OK;
    Type operands = tuple_of(arena, source->operands), results = tuple_of(arena, source->results);
    FOR_EACH (alias, aliases->members) {
        Type input = operands, output = results.member_count == 1 ? results.members[0] : results;
        int operand = follow(&alias, "operand_index", &input);
        operand += follow(&alias, "operand_tuple_indices", &input);
        int result = follow(&alias, "output_tuple_indices", &output);
        for (int left = leaf_count(output); left; left--, operand++, result++) {
            if (aliased[result] >= 0 ||
                ints_find((Ints){aliased, call->results.count}, operand) >= 0)
                return fail_at(error, ERR_INVALID, source, "two aliases name the same buffer");
            if (memcmp(f->orders.items[operand].items,
                       f->orders.items[call->operands.count + result].items,
                       sizeof(Dims){0}.items) != 0)
                return fail_at(error, ERR_INVALID, source, "aliased buffers differ in layout");
            aliased[result] = operand;
        }
    }
    return OK;
}

static bool is_superseded(const Attr *attr)
{
    return attr->key == KEY_OPERAND_LAYOUTS || attr->key == KEY_RESULT_LAYOUTS ||
           attr->key == KEY_OUTPUT_OPERAND_ALIASES || strcmp(attr->name, BUFFER_TYPES) == 0 ||
           strcmp(attr->name, ALIASED_OPERANDS) == 0;
}

/* Puts `old`, which has all the users, in the place of `fresh`, which has none. */
static void take_place(Value *old, const Value *fresh)
{
    old->node = fresh->node;
    old->index = fresh->index;
    old->node->results.items[old->index] = old;
}

static Status flatten_call(Module *module, Region *region, const Node *source, Error *error)
{
    Arena *arena = module->arena;
    Flattener f = {.builder = {module, region, source->location, NULL}};
    Node *call = f.call = draft_node(&f.builder, OP_CUSTOM_CALL, NULL, 0);
    FOR_EACH (operand, source->operands)
        add_operand(&f, operand, layout_at(source, KEY_OPERAND_LAYOUTS, operand_at));
    vec_push(arena, &region->nodes, call);
    FOR_EACH (result, source->results)
        take_place(result,
                   add_result(&f, result->type, layout_at(source, KEY_RESULT_LAYOUTS, result_at),
                              source->results.count == 1 ? source : NULL));
    int64_t *aliased = NEW_ARRAY(arena, int64_t, call->results.count);
    TRY(flatten_aliases(&f, source, aliased, error));
    FOR_EACH (attr, source->attrs)
        if (!is_superseded(&attr))
            vec_push(arena, &call->attrs, attr);
    vec_push(arena, &call->attrs,
             (Attr){KEY_OTHER, BUFFER_TYPES, ATTR_LIST, ELEMENT_I64, .members = f.buffer_types});
    vec_push(arena, &call->attrs,
             (Attr){KEY_OTHER, ALIASED_OPERANDS, ATTR_INTS, ELEMENT_I64,
                    .ints = {aliased, call->results.count}});
    return OK;
}

static Status flatten_region(Module *module, Region *region, Error *error)
{
    bool has_call = false;
    FOR_EACH (node, region->nodes) {
        has_call |= is_foreign_call(node);
        FOR_EACH (inner, node->regions)
            TRY(flatten_region(module, inner, error));
    }
    if (!has_call)
        return OK;
    Region source = *region;
    region->nodes = (Region){0}.nodes;
    FOR_EACH (node, source.nodes) {
        if (is_foreign_call(node))
            TRY(flatten_call(module, region, node, error));
        else
            vec_push(module->arena, &region->nodes, node);
    }
    return OK;
}

Status flatten_foreign_calls(Module *module, Error *error)
{
    FOR_EACH (function, module->functions)
        TRY(flatten_region(module, function->body, error));
    return OK;
}
