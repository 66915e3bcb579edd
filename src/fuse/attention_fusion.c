/* From an attention's links to the definitions of its fusion. */
#include "fuse/attention.h"

typedef struct Assembly {
    Arena *arena;
    Fusion *fusion;
    const Axis *batch, *rows, *keys, *columns;
    PointerMap coordinates; /* for each variable of the links' */
    PointerMap elements;    /* for each link's value, its read at the reader's own point */
} Assembly;

/* One axis that stands for all of `parts`. */
static const Axis *merge_axes(Assembly *assembly, Axes parts)
{
    IndexPool *pool = &assembly->fusion->pool->indices;
    const Axis *merged = axis_create(assembly->fusion->pool, axes_product(parts));
    int64_t inside = merged->extent;
    FOR_EACH (part, parts) {
        inside /= part->extent;
        map_set(assembly->arena, &assembly->coordinates, part->variable,
                index_mod(pool, index_div(pool, merged->variable, inside), part->extent));
    }
    return merged;
}

static const Index *coordinate_of(void *context, const Index *variable)
{
    const Assembly *assembly = context;
    const Index *coordinate = map_get(&assembly->coordinates, variable);
    return coordinate ? coordinate : variable;
}

static const Index *place_in_frame(void *context, const Index *index)
{
    Assembly *assembly = context;
    return index_substitute(&assembly->fusion->pool->indices, index, coordinate_of, assembly);
}

static const Expr *resolve_read(void *context, const Tensor *tensor, const Index *position)
{
    (void)position;
    const Assembly *assembly = context;
    return map_get(&assembly->elements, tensor->value);
}

static Axes logical_axes(const Assembly *assembly, const Definition *definition)
{
    return axes_without(assembly->arena, definition->axes, definition->reduced);
}

/* Gives the read of its new result. */
static const Expr *add_private(Assembly *assembly, Definition definition)
{
    Axes logical = logical_axes(assembly, &definition);
    const Tensor *result =
        tensor_create(assembly->arena, definition.values.items[0]->element, axes_product(logical));
    vec_push(assembly->arena, &definition.results, result);
    vec_push(assembly->arena, &assembly->fusion->definitions, definition);
    return expr_read(assembly->fusion->pool, result,
                     axes_position(assembly->fusion->pool, logical));
}

static Definition map_of(const Assembly *assembly, Axes axes, const Expr *value)
{
    Definition map = {.kind = DEFINE_MAP, .axes = axes};
    vec_push(assembly->arena, &map.values, value);
    return map;
}

static Definition place_link(Assembly *assembly, const Link *link, bool closes)
{
    Definition definition = link->definition;
    Axes *axes = &definition.axes;
    vec_push(assembly->arena, axes, assembly->batch);
    vec_push(assembly->arena, axes, assembly->rows);
    if (closes)
        vec_push(assembly->arena, axes, assembly->columns);
    if (link->spans_keys || definition.kind == DEFINE_REDUCE)
        vec_push(assembly->arena, axes, assembly->keys);
    if (link->depth)
        vec_push(assembly->arena, axes, merge_axes(assembly, AXES(link->depth)));
    if (definition.kind == DEFINE_REDUCE)
        vec_push(assembly->arena, &definition.reduced, vec_last(*axes));
    definition_rewrite(
        &(Rewriter){assembly->fusion->pool, assembly, place_in_frame, resolve_read, {{0}}},
        &definition);
    return definition;
}

static void add_output(Assembly *assembly, const Link *link, Axes axes)
{
    const Value *value = node_result(link->node, 0);
    FOR_EACH (output, assembly->fusion->outputs) {
        if (output->value != value)
            continue;
        Definition copy = map_of(assembly, axes, map_get(&assembly->elements, value));
        copy.target = place_in_frame(assembly, link->position);
        vec_push(assembly->arena, &copy.results, output);
        vec_push(assembly->arena, &assembly->fusion->definitions, copy);
    }
}

/* Gives the axes of its result. */
static Axes add_link(Assembly *assembly, const Link *link, bool closes)
{
    ExprPool *pool = assembly->fusion->pool;
    Definition definition = place_link(assembly, link, closes);
    const Value *value = node_result(link->node, 0);
    Axes logical = logical_axes(assembly, &definition);
    const Expr *element = add_private(assembly, definition);
    if (link->depth)
        element = add_private(assembly, map_of(assembly, logical, element));
    map_set(assembly->arena, &assembly->elements, value,
            expr_convert(pool, value->type.element, element));
    return logical;
}

void assemble_attention(Fusion *fusion, const Attention *attention)
{
    Arena *arena = fusion->pool->indices.arena;
    Assembly assembly = {.arena = arena, .fusion = fusion};
    assembly.batch = merge_axes(&assembly, attention->batch);
    assembly.rows = merge_axes(&assembly, attention->rows);
    assembly.keys = merge_axes(&assembly, attention->keys);
    assembly.columns = merge_axes(&assembly, attention->columns);
    fusion->kind = FUSION_ATTENTION;
    fusion->is_persistent = true;
    fusion->frame =
        axes_without(arena, AXES(assembly.batch, assembly.rows, assembly.keys), (Axes){0});
    fusion->reduced = (Axes){fusion->frame.items + 2, 1, 1};

    const Link *closing = vec_last(attention->links);
    Axes *logical = NEW_ARRAY(arena, Axes, attention->links.count);
    FOR_EACH (link, attention->links)
        if (link->depth)
            logical[link_at] = add_link(&assembly, link, false);
    FOR_EACH (link, attention->links)
        if (!link->depth && link != closing)
            logical[link_at] = add_link(&assembly, link, false);
    FOR_EACH (link, attention->links)
        add_output(&assembly, link,
                   link == closing ? add_link(&assembly, link, true) : logical[link_at]);
}
