/* Each anchor's iteration space and its definition over that space. */
#include "fuse/combiner.h"
#include "fuse/expand.h"

int64_t space_count(const Space *space)
{
    int64_t count = 1;
    for (int a = 0; a < space->rank; a++)
        count *= space->extents[a];
    return count;
}

int64_t space_kept_count(const Space *space)
{
    int64_t count = 1;
    for (int a = 0; a < space->rank; a++)
        count *= space->reduced >> a & 1 ? 1 : space->extents[a];
    return count;
}

const Index *space_kept_position(IndexPool *pool, const Space *space, const Index *position)
{
    Coordinates at;
    index_unflatten(pool, space->rank, space->extents, position, at);
    const Index *kept = index_constant(pool, 0);
    for (int a = 0; a < space->rank; a++)
        if (!(space->reduced >> a & 1))
            kept = index_scale_add(pool, kept, space->extents[a], at[a]);
    return kept;
}

void space_extend(Space *space, int64_t extent, bool reduced)
{
    if (extent == 1)
        return;
    if (space->rank && (space->reduced >> (space->rank - 1) & 1) == reduced) {
        space->extents[space->rank - 1] *= extent;
        return;
    }
    space->reduced |= (uint64_t)reduced << space->rank;
    space->extents[space->rank++] = extent;
}

void range_over(Fuser *fuser, Anchor *anchor, int rank, const int64_t *dims, const Index **at)
{
    IndexPool *pool = &fuser->pool->indices;
    anchor->position = index_variable(pool, 0, space_count(&anchor->space) - 1, NULL);
    index_unflatten(pool, rank, dims, anchor->position, at);
}

static void define_map(Expander *expander, Anchor *anchor)
{
    Type type = node_result(anchor->node, 0)->type;
    Coordinates at;
    space_extend(&anchor->space, type_count(type), false);
    if (define_dispatch(expander, anchor))
        return;
    range_over(expander->fuser, anchor, type.rank, type.dims, at);
    vec_push(expander->fuser->arena, &anchor->definition.values,
             expand_node(expander, anchor->node, at));
}

void define_reduction(Expander *expander, const Node *node, const Index *const *at,
                      Definition *definition)
{
    Fuser *fuser = expander->fuser;
    definition->kind = DEFINE_REDUCE;
    definition->combiner = combiner_of_reduce(fuser->pool, node);
    FOR_EACH (result, definition->combiner.results) {
        const Expr *value = expand(expander, node_operand(node, result_at), at);
        const Expr *initial =
            expand(expander, node_operand(node, node->results.count + result_at), at);
        vec_push(fuser->arena, &definition->values,
                 expr_convert(fuser->pool, result->element, value));
        vec_push(fuser->arena, &definition->initials,
                 expr_convert(fuser->pool, result->element, initial));
    }
}

static void define_reduce(Expander *expander, Anchor *anchor)
{
    Fuser *fuser = expander->fuser;
    const Node *node = anchor->node;
    Type type = node_operand(node, 0)->type;
    for (int d = 0; d < type.rank; d++)
        space_extend(&anchor->space, type.dims[d],
                     ints_find(node_ints(node, KEY_DIMENSIONS), d) >= 0);
    Coordinates at;
    range_over(fuser, anchor, type.rank, type.dims, at);
    define_reduction(expander, node, at, &anchor->definition);
}

static void spread(IndexPool *pool, Type type, Ints dims, const Index *position, const Index **at)
{
    int64_t extents[MAX_RANK] = {0};
    Coordinates parts;
    for (int d = 0; d < dims.count; d++)
        extents[d] = type.dims[dims.items[d]];
    index_unflatten(pool, dims.count, extents, position, parts);
    for (int d = 0; d < dims.count; d++)
        at[dims.items[d]] = parts[d];
}

/* One factor, from the point (batch, row, column, depth). */
static const Expr *dot_factor(Expander *expander, const Node *node, int side,
                              const Index *const *point)
{
    IndexPool *pool = &expander->fuser->pool->indices;
    const Value *operand = node_operand(node, side);
    Ints batching =
        node_ints(node, side ? KEY_RHS_BATCHING_DIMENSIONS : KEY_LHS_BATCHING_DIMENSIONS);
    Ints contracting =
        node_ints(node, side ? KEY_RHS_CONTRACTING_DIMENSIONS : KEY_LHS_CONTRACTING_DIMENSIONS);
    int64_t free_dims[MAX_RANK];
    Ints others = {free_dims, 0};
    for (int d = 0; d < operand->type.rank; d++)
        if (ints_find(batching, d) < 0 && ints_find(contracting, d) < 0)
            free_dims[others.count++] = d;
    Coordinates at;
    spread(pool, operand->type, batching, point[0], at);
    spread(pool, operand->type, others, point[1 + side], at);
    spread(pool, operand->type, contracting, point[3], at);
    return expand(expander, operand, at);
}

static Combiner dot_sum(ExprPool *pool, const Node *node)
{
    Element element = node_result(node, 0)->type.element;
    if (element_is(element, CLASS_FLOAT) && node_operand(node, 0)->type.element == ELEMENT_F64)
        element = ELEMENT_F64;
    /* Narrow integers wrap to the same result from a wider sum, which needs no narrowing on the
     * way. */
    if (element_is(element, CLASS_INTEGER) && element_bits(element) < 32 &&
        element_is(node_operand(node, 0)->type.element, CLASS_INTEGER) &&
        element_is(node_operand(node, 1)->type.element, CLASS_INTEGER))
        element = ELEMENT_I32;
    return combiner_of_op(pool, OP_ADD, element);
}

static const Expr *dot_term(Expander *expander, const Node *node, Element element,
                            const Index *const *point)
{
    ExprPool *pool = expander->fuser->pool;
    const Expr *left = expr_convert(pool, element, dot_factor(expander, node, 0, point));
    const Expr *right = expr_convert(pool, element, dot_factor(expander, node, 1, point));
    return expr_binary(pool, OP_MULTIPLY, left, right);
}

const Expr *expand_short_dot(Expander *expander, const Node *node, const Index *const *at)
{
    ExprPool *pool = expander->fuser->pool;
    IndexPool *indices = &pool->indices;
    Type type = node_result(node, 0)->type;
    DotShape shape = dot_shape(node);
    Coordinates point;
    index_unflatten(indices, 3, (int64_t[]){shape.batch, shape.rows, shape.columns},
                    index_flatten(indices, type.rank, type.dims, at), point);
    Element element = dot_sum(pool, node).results.items[0]->element;
    const Expr *sum = expr_constant(pool, element, 0);
    for (int64_t term = 0; term < shape.depth; term++) {
        point[3] = index_constant(indices, term);
        sum = expr_binary(pool, OP_ADD, sum, dot_term(expander, node, element, point));
    }
    return expr_convert(pool, type.element, sum);
}

void define_product(Expander *expander, const Node *node, const Index *const *point,
                    Definition *definition)
{
    Fuser *fuser = expander->fuser;
    ExprPool *pool = fuser->pool;
    definition->kind = DEFINE_REDUCE;
    definition->combiner = dot_sum(pool, node);
    definition->is_contraction = true;
    Element element = definition->combiner.results.items[0]->element;
    vec_push(fuser->arena, &definition->values, dot_term(expander, node, element, point));
    vec_push(fuser->arena, &definition->initials, expr_constant(pool, element, 0));
}

static void define_dot(Expander *expander, Anchor *anchor)
{
    Fuser *fuser = expander->fuser;
    const Node *node = anchor->node;
    DotShape shape = dot_shape(node);
    Space whole = {4, {shape.batch, shape.rows, shape.columns, shape.depth}, 1 << 3};
    for (int a = 0; a < whole.rank; a++)
        space_extend(&anchor->space, whole.extents[a], whole.reduced >> a & 1);
    if (anchor->role == ROLE_MATMUL)
        anchor->space = whole;
    Coordinates point;
    range_over(fuser, anchor, whole.rank, whole.extents, point);
    define_product(expander, node, point, &anchor->definition);
}

/* Whether two updates that differ along dimension `d` may land on one element. */
static bool updates_may_meet(const Node *node, int d)
{
    if (node->op != OP_SCATTER)
        return false;
    Ints window = node_ints(node, KEY_UPDATE_WINDOW_DIMS);
    int place = ints_find(window, d);
    if (place < 0) {
        int starts_dim = d;
        for (int w = 0; w < window.count; w++)
            starts_dim -= window.items[w] < d;
        starts_dim += starts_dim >= node_int(node, KEY_INDEX_VECTOR_DIM);
        return ints_find(node_ints(node, KEY_SCATTER_INDICES_BATCHING_DIMS), starts_dim) < 0;
    }
    int operand_dim = -1;
    while (place >= 0) {
        operand_dim++;
        place -= ints_find(node_ints(node, KEY_INSERTED_WINDOW_DIMS), operand_dim) < 0 &&
                 ints_find(node_ints(node, KEY_INPUT_BATCHING_DIMS), operand_dim) < 0;
    }
    return ints_find(node_ints(node, KEY_SCATTER_DIMS_TO_OPERAND_DIMS), operand_dim) >= 0;
}

static void define_update(Expander *expander, Anchor *anchor)
{
    Fuser *fuser = expander->fuser;
    const Node *node = anchor->node;
    bool is_scatter = node->op == OP_SCATTER;
    const Value *updates = node_operand(node, is_scatter ? 2 : 1);
    Type type = updates->type, whole = node_operand(node, 0)->type;
    for (int d = 0; d < type.rank; d++)
        space_extend(&anchor->space, type.dims[d], updates_may_meet(node, d));
    Coordinates at, operand_at;
    range_over(fuser, anchor, type.rank, type.dims, at);
    Definition *definition = &anchor->definition;
    definition->kind = DEFINE_UPDATE;
    if (is_scatter) {
        locate_window(expander, node, at, operand_at, &definition->condition);
        Combiner combiner = combiner_of(fuser->pool, node->regions.items[0]);
        if (combiner.results.items[0] != expr_parameter(fuser->pool, whole.element, 1))
            definition->combiner = combiner;
    } else {
        locate_dynamic_slice(expander, node, at, operand_at);
    }
    definition->target = index_flatten(&fuser->pool->indices, whole.rank, whole.dims, operand_at);
    vec_push(fuser->arena, &definition->values, expand(expander, updates, at));
}

void define_anchor(Fuser *fuser, Anchor *anchor)
{
    Expander expander = {.fuser = fuser};
    if (anchor->role == ROLE_INLINE)
        define_map(&expander, anchor);
    else if (anchor->role == ROLE_UPDATE)
        define_update(&expander, anchor);
    else if (anchor->role == ROLE_SCAN)
        define_scan(&expander, anchor);
    else if (anchor->node->op == OP_REDUCE)
        define_reduce(&expander, anchor);
    else
        define_dot(&expander, anchor);
    anchor->nodes = expander.nodes;
    if (!map_get(&expander.seen_nodes, anchor->node))
        vec_push(fuser->arena, &anchor->nodes, anchor->node);

    ExprSet all = {.arena = fuser->arena};
    definition_collect(&all, &anchor->definition);
    anchor->size = all.nodes.count;
    FOR_EACH (expr, all.nodes)
        if (expr->kind == EXPR_READ)
            vec_push(fuser->arena, &anchor->reads, expr);
}
