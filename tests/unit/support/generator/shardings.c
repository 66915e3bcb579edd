/* Random shardings on the values of a program, which must change no result. */
#include "base/hash.h"
#include "base/table.h"
#include "ir/annotate.h"
#include "ir/print.h"
#include "read/read.h"
#include "support/random_graph.h"

#include <string.h>

typedef struct Annotator {
    Module *module;
    uint64_t state;
    const int *sizes; /* of the mesh's two axes */
    int rarity;       /* one value in so many gets a constraint */
    PointerMap constrained;
} Annotator;

static int below(Annotator *a, int bound)
{
    a->state = hash_word(a->state, 1);
    return (int)((a->state >> 33) % (uint64_t)bound);
}

static const char *random_sharding(Annotator *a, Type type, bool may_pad)
{
    int uses[] = {below(a, type.rank + 1), below(a, type.rank + 1)}, first = below(a, 2);
    Text text = {.arena = a->module->arena};
    text_add(&text, "<@mesh, [");
    for (int d = 0; d < type.rank; d++) {
        const char *separator = "";
        text_add(&text, d ? ", {" : "{");
        for (int at = first, parts = 1; at < first + 2; at++) {
            if (uses[at % 2] != d || (!may_pad && type.dims[d] % (parts * a->sizes[at % 2])))
                continue;
            parts *= a->sizes[at % 2];
            text_printf(&text, "%s\"%c\"", separator, 'x' + at % 2);
            separator = ", ";
        }
        text_printf(&text, "%s}", below(a, 4) ? "" : *separator ? ", ?" : "?");
    }
    text_add(&text, "]>");
    return text_string(&text);
}

static void use_constrained(const Annotator *a, Values values)
{
    FOR_EACH (value, values)
        if (map_get(&a->constrained, value))
            values.items[value_at] = map_get(&a->constrained, value);
}

static Value *behind_barrier(Annotator *a, Builder *b, Value *x)
{
    Node *barrier = draft_node(b, OP_PROPAGATION_BARRIER, &x, 1);
    draft_attr(b, barrier, attr_int(KEY_ALLOWED_DIRECTION, below(a, 3)));
    return build_result(b, barrier, x->type.element, type_dims(x->type));
}

/* The values of a group must have one shape. */
static void join_group(Builder *b, Value *x)
{
    Node *group = draft_node(b, OP_SHARDING_GROUP, &x, 1);
    draft_attr(b, group, attr_int(KEY_GROUP_ID, (int64_t)(type_hash(0, x->type) >> 33)));
    build_node(b, group);
}

/* Each device of the axis `y` takes its own part of the first axis, and gives it back. */
static Value *through_manual_computation(Annotator *a, Builder *b, Value *x)
{
    Arena *arena = a->module->arena;
    Text shardings = {.arena = arena};
    text_add(&shardings, "#sdy.sharding_per_value<[<@mesh, [{\"y\"}");
    for (int d = 1; d < x->type.rank; d++)
        text_add(&shardings, ", {?}");
    text_add(&shardings, "]>]>");
    Dims part = type_dims(x->type);
    part.items[0] /= a->sizes[1];
    Region *body = NEW(arena, Region);
    Type type = type_tensor(arena, x->type.element, part.count, part.items);
    vec_push(arena, &body->results, region_add_parameter(a->module, body, type));
    Node *node = draft_node(b, OP_MANUAL_COMPUTATION, &x, 1);
    draft_attr(b, node, attr_string(arena, KEY_IN_SHARDINGS, text_string(&shardings)));
    draft_attr(b, node, attr_string(arena, KEY_OUT_SHARDINGS, text_string(&shardings)));
    draft_attr(b, node, attr_string(arena, KEY_MANUAL_AXES, "#sdy<manual_axes{\"y\"}>"));
    vec_push(arena, &node->regions, body);
    return build_result(b, node, x->type.element, type_dims(x->type));
}

static Value *constrained(Annotator *a, Builder *b, Value *x)
{
    int choice = below(a, 12);
    if (choice == 0)
        return behind_barrier(a, b, x);
    if (choice == 1 && x->type.dims[0] % a->sizes[1] == 0)
        return through_manual_computation(a, b, x);
    if (choice != 2)
        return build_sharding_constraint(b, x, random_sharding(a, x->type, true));
    join_group(b, x);
    return x;
}

static void maybe_constrain(Annotator *a, Builder *b, Values values)
{
    FOR_EACH (value, values)
        if (value->type.rank && value->type.rank <= 8 && !below(a, a->rarity))
            map_set(a->module->arena, &a->constrained, value, constrained(a, b, value));
}

static void annotate_region(Annotator *a, Region *region)
{
    Region source = *region;
    Builder b = {a->module, .region = region};
    region->nodes = (Region){0}.nodes;
    maybe_constrain(a, &b, region->parameters);
    FOR_EACH (node, source.nodes) {
        use_constrained(a, node->operands);
        FOR_EACH (inner, node->regions)
            annotate_region(a, inner);
        maybe_constrain(a, &b, build_node(&b, node));
    }
    use_constrained(a, region->results);
}

const char *with_random_shardings(Arena *arena, const char *text, uint64_t seed)
{
    static const int meshes[][2] = {{2, 2}, {2, 3}, {1, 2}, {4, 2}, {3, 1}};
    Annotator a = {.state = seed};
    Error error;
    if (read_module(arena, "random", text, strlen(text), &a.module, &error) != OK)
        return text; /* for the caller to find what is wrong with it */
    a.sizes = meshes[below(&a, COUNT_OF(meshes))];
    a.rarity = 1 << below(&a, 4);
    module_add_mesh(a.module, "mesh",
                    arena_printf(arena, "<[\"x\"=%d, \"y\"=%d]>", a.sizes[0], a.sizes[1]));
    vec_push(arena, &a.module->attrs,
             (Attr){KEY_OTHER, "mhlo.num_partitions", ATTR_INT, ELEMENT_I32,
                    .integer = (int64_t)a.sizes[0] * a.sizes[1]});
    FOR_EACH (function, a.module->functions)
        annotate_region(&a, function->body);
    Function *entry = module_function(a.module, "main");
    FOR_EACH (parameter, entry->body->parameters)
        if (parameter->type.rank <= 8 && below(&a, 3))
            annotate_sharding(a.module, entry, parameter_at,
                              random_sharding(&a, parameter->type, false));
    Text printed = {.arena = arena};
    print_module(&printed, a.module, (PrintOptions){0});
    return text_string(&printed);
}
