/* The search starts from each product as the closing one, and follows one factor's reads back. An
 * anchor joins if it is read at one point for each row, or for each row and key, and stems from an
 * opening product. Index maps do the matching, so no layout or spelling matters. */
#include "fuse/attention.h"

#include "base/arith.h"
#include "ir/build.h"

enum {
    MOST_VISITS = 40,
    /* A row of either product's operands must be short beside a row of scores. */
    WIDEST_HEAD = 256,
    LEAST_COLUMNS = 4,
    LEAST_KEYS = 32,
    MOST_KEYS = 1 << 20,
};

typedef struct Search {
    Fuser *fuser;
    const PointerMap *nodes; /* of the region */
    Attention *attention;
    Axes kept, whole;
    Expander expander;
    PointerMap visited, links; /* by value */
    int visits;
} Search;

static Exprs reads_in(Arena *arena, const Definition *definition)
{
    ExprSet all = {.arena = arena};
    definition_collect(&all, definition);
    Exprs reads = {0};
    FOR_EACH (expr, all.nodes)
        if (expr->kind == EXPR_READ)
            vec_push(arena, &reads, expr);
    return reads;
}

/* Whether the read is at the row-major position of `axes`, taken in some order, and no other. */
static bool covers(IndexPool *pool, const Expr *read, Axes axes)
{
    const Index *rest = read->index;
    int64_t count = 1, stride;
    for (int placed = 0; placed < axes.count; placed++) {
        FOR_EACH (axis, axes) {
            if (axis->extent > 1 && index_stride(rest, axis->variable, &stride) &&
                stride == count) {
                rest = index_scale_add(pool, axis->variable, -stride, rest);
                count *= axis->extent;
            }
        }
    }
    return rest == index_constant(pool, 0) && count == axes_product(axes) &&
           count == read->tensor->count;
}

/* Says whether the term is a product of floats. */
static bool order_factors(ExprPool *pool, Definition *product, bool swaps)
{
    const Expr *term = product->values.items[0];
    if (term->kind != EXPR_APPLY || term->op.op != OP_MULTIPLY ||
        !element_is(term->element, CLASS_FLOAT))
        return false;
    product->values.items[0] =
        expr_binary(pool, OP_MULTIPLY, term->args[swaps], term->args[!swaps]);
    return true;
}

/* One factor must be free of the keys, and the other of the rows. */
static bool define_opening(Search *search, Link *link)
{
    ExprPool *pool = search->fuser->pool;
    Arena *arena = search->fuser->arena;
    const Attention *attention = search->attention;
    DotShape shape = dot_shape(link->node);
    if (shape.depth > WIDEST_HEAD)
        return false;
    link->depth = axis_create(pool, shape.depth);
    const Index *point[4] = {[3] = link->depth->variable};
    index_unflatten(&pool->indices, 3, (int64_t[]){shape.batch, shape.rows, shape.columns},
                    link->position, point);
    define_product(&search->expander, link->node, point, &link->definition);
    const Expr *const *term = link->definition.values.items;
    return (*term)->kind == EXPR_APPLY &&
           order_factors(pool, &link->definition,
                         expr_varies_along(arena, (*term)->args[0], attention->keys)) &&
           !expr_varies_along(arena, (*term)->args[0], attention->keys) &&
           !expr_varies_along(arena, (*term)->args[1], attention->rows);
}

static bool define_row_reduction(Search *search, Link *link)
{
    ExprPool *pool = search->fuser->pool;
    const Node *node = link->node;
    Type type = node_operand(node, 0)->type;
    if (node->results.count > 1 || type_count(type) != axes_product(search->whole))
        return false;
    Ints reduced = node_ints(node, KEY_DIMENSIONS);
    const Index *rests[] = {link->position, axes_position(pool, search->attention->keys)};
    Coordinates at;
    for (int d = type.rank - 1; d >= 0; d--) {
        const Index **rest = &rests[ints_find(reduced, d) >= 0];
        at[d] = index_mod(&pool->indices, *rest, type.dims[d]);
        *rest = index_div(&pool->indices, *rest, type.dims[d]);
    }
    define_reduction(&search->expander, node, at, &link->definition);
    return link->definition.combiner.identities.count;
}

static bool define_link(Search *search, Link *link, const Expr *read)
{
    Role role = node_role(search->fuser, link->node);
    if (role == ROLE_INLINE) {
        vec_push(search->fuser->arena, &link->definition.values,
                 expand_read(&search->expander, read));
        return true;
    }
    if (role > ROLE_MATMUL || link->spans_keys != (link->node->op == OP_DOT_GENERAL))
        return false;
    return link->spans_keys ? define_opening(search, link) : define_row_reduction(search, link);
}

static void add_link(Search *search, Link *link)
{
    link->attention = search->attention;
    vec_push(search->fuser->arena, &search->attention->links, link);
    map_set(search->fuser->arena, &search->links, node_result(link->node, 0), link);
}

/* Says whether the value that is read has joined. */
static bool follow(Search *search, const Expr *read)
{
    Fuser *fuser = search->fuser;
    const Value *value = read->tensor->value;
    if (map_get(&search->visited, value))
        return map_get(&search->links, value);
    bool spans_keys = covers(&fuser->pool->indices, read, search->whole);
    if (!value->node || !map_get(search->nodes, value->node) || fuser->values[value->id].link ||
        !(spans_keys || covers(&fuser->pool->indices, read, search->kept)) ||
        ++search->visits > MOST_VISITS)
        return false;
    map_set(fuser->arena, &search->visited, value, value);
    Link *link = NEW(fuser->arena, Link);
    *link = (Link){.node = value->node, .position = read->index, .spans_keys = spans_keys};
    if (!define_link(search, link, read))
        return false;
    link->reads = reads_in(fuser->arena, &link->definition);
    bool joins = link->depth;
    FOR_EACH (inner, link->reads)
        joins |= !link->depth && follow(search, inner);
    if (joins)
        add_link(search, link);
    return joins;
}

static bool reads_a_link(const Search *search, const Expr *expr)
{
    Exprs parts = expr_parts(search->fuser->arena, expr);
    FOR_EACH (part, parts)
        if (part->tensor && map_get(&search->links, part->tensor->value))
            return true;
    return false;
}

/* Whether links meet only at their own points, and whether one kernel is then the better choice. */
static bool is_attention(const Search *search)
{
    const Attention *attention = search->attention;
    bool reduces = false;
    int64_t width = axes_product(attention->columns);
    FOR_EACH (link, attention->links) {
        FOR_EACH (read, link->reads) {
            const Link *writer = map_get(&search->links, read->tensor->value);
            if (writer && (link->depth || writer->position != read->index))
                return false;
        }
        reduces |= link->node->op == OP_REDUCE && link->definition.kind == DEFINE_REDUCE;
        width += link->depth ? link->depth->extent : 0;
    }
    /* Without a batch, the tasks share the rows and each packs both operands whole. */
    return reduces &&
           (axes_product(attention->batch) > 1 ||
            min_i64(axes_product(attention->rows), axes_product(attention->keys)) >= width);
}

static Axes axes_for(ExprPool *pool, const Value *value, Dims dims, Axes *also)
{
    Axes axes = {0};
    FOR_EACH (d, dims) {
        vec_push(pool->indices.arena, &axes, axis_create(pool, value->type.dims[d]));
        if (also)
            vec_push(pool->indices.arena, also, vec_last(axes));
    }
    return axes;
}

/* `side` is the operand that would hold the weights. */
static bool search_from(Search *search, const Node *node, int side)
{
    Arena *arena = search->fuser->arena;
    ExprPool *pool = search->fuser->pool;
    DotShape shape = dot_shape(node);
    int64_t columns = side ? shape.rows : shape.columns;
    if (columns < LEAST_COLUMNS || columns > WIDEST_HEAD || shape.depth < LEAST_KEYS ||
        shape.depth > MOST_KEYS)
        return false;
    DotSide weights = dot_side(node, side), values = dot_side(node, !side);
    Attention *attention = search->attention = NEW(arena, Attention);
    attention->batch = axes_for(pool, weights.value, weights.batch, &search->whole);
    attention->rows = axes_for(pool, weights.value, dot_free_axes(&weights), &search->whole);
    search->kept = axes_without(arena, search->whole, (Axes){0});
    attention->keys = axes_for(pool, weights.value, weights.contracting, &search->whole);
    attention->columns = axes_for(pool, values.value, dot_free_axes(&values), NULL);

    const Index *point[4] = {axes_position(pool, attention->batch)};
    point[1 + side] = axes_position(pool, attention->rows);
    point[2 - side] = axes_position(pool, attention->columns);
    point[3] = axes_position(pool, attention->keys);
    Link *closing = NEW(arena, Link);
    closing->node = node;
    closing->position = index_flatten(&pool->indices, 3,
                                      (int64_t[]){shape.batch, shape.rows, shape.columns}, point);
    define_product(&search->expander, node, point, &closing->definition);
    if (!order_factors(pool, &closing->definition, side))
        return false;
    closing->reads = reads_in(arena, &closing->definition);
    const Expr *term = closing->definition.values.items[0];
    Exprs parts = expr_parts(arena, term->args[0]);
    FOR_EACH (part, parts)
        if (part->kind == EXPR_READ)
            follow(search, part);
    add_link(search, closing);
    return !reads_a_link(search, term->args[1]) && is_attention(search);
}

/* Says whether it dissolved a mask, which leaves the links' definitions out of date. */
static bool search_region(Fuser *fuser, const Region *region, bool dissolves)
{
    bool changed = false;
    PointerMap nodes = {0};
    FOR_EACH (node, region->nodes) {
        Role role = node_role(fuser, node);
        if (role == ROLE_CONTROL)
            FOR_EACH (inner, node->regions)
                changed |= search_region(fuser, inner, dissolves);
        map_set(fuser->arena, &nodes, node, node);
        FOR_EACH (result, node->results)
            fuser->values[result->id].link = NULL;
        if (node->op != OP_DOT_GENERAL || role == ROLE_INLINE || role > ROLE_MATMUL)
            continue;
        for (int side = 0; side < 2; side++) {
            Search search = {.fuser = fuser, .nodes = &nodes, .expander.fuser = fuser};
            if (!search_from(&search, node, side))
                continue;
            FOR_EACH (link, search.attention->links)
                fuser->values[node_result(link->node, 0)->id].link = link;
            changed |= dissolves && dissolve_masks(&search.expander, search.attention);
            break;
        }
    }
    return changed;
}

void find_attention(Fuser *fuser, const Region *body)
{
    if (search_region(fuser, body, true))
        search_region(fuser, body, false);
}
