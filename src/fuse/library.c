#include "fuse/library.h"

#include "ir/products.h"

#include <string.h>

enum { DEEPEST_VIEW = 4, MOST_STORED_BYTES = 1 << 30 /* a convolution's windows may be vast */ };

/* A product, and how much of the library's epilogue has been taken so far. */
typedef struct LibraryProduct {
    const Node *dot;
    const Value *result;
    bool has_bias, has_addend, has_relu;
} LibraryProduct;

/* Of a view of stored memory, in elements. */
typedef struct Strides {
    int64_t items[MAX_RANK];
    bool is_sliced;
} Strides;

/* The step that walks `dims` as one axis: 0 if they hold one point, and -1 if none does. */
static int64_t merged_stride(Type type, const Strides *strides, Ints dims)
{
    int64_t stride = 0, span = 1;
    for (int at = dims.count - 1; at >= 0; at--) {
        int64_t extent = type.dims[dims.items[at]], own = strides->items[dims.items[at]];
        if (extent > 1 && span == 1)
            stride = own;
        if (extent > 1 && own != stride * span)
            return -1;
        span *= extent;
    }
    return stride;
}

/* Whether the view repeats `count` dense elements. */
static bool repeats_dense(Type type, const Strides *strides, int64_t count)
{
    for (int d = 0; d < type.rank; d++) {
        int64_t span = type_span(type, d + 1, type.rank);
        if (type.dims[d] > 1 && (strides->items[d] != (span < count ? span : 0) ||
                                 (span < count && span * type.dims[d] > count)))
            return false;
    }
    return true;
}

static bool find_strides(const Fuser *fuser, const Value *value, int depth, Strides *strides)
{
    const Node *node = value->node;
    Type type = value->type;
    Strides from = {.is_sliced = false};
    bool is_stored = fuser->values[value->id].is_boundary;
    if (!is_stored && (depth == DEEPEST_VIEW || node->operands.count != 1 ||
                       !find_strides(fuser, node_operand(node, 0), depth + 1, &from)))
        return false;
    *strides = (Strides){.is_sliced = from.is_sliced || (!is_stored && node->op == OP_SLICE)};
    if (is_stored || node->op == OP_RESHAPE) {
        for (int d = 0; d < type.rank; d++)
            strides->items[d] = type_span(type, d + 1, type.rank);
        return is_stored || repeats_dense(node_operand(node, 0)->type, &from, type_count(type));
    }
    for (int d = 0; d < node_operand(node, 0)->type.rank; d++) {
        if (node->op == OP_TRANSPOSE)
            strides->items[d] = from.items[node_int_at(node, KEY_PERMUTATION, d, d)];
        else if (node->op == OP_SLICE)
            strides->items[d] = from.items[d] * node_int_at(node, KEY_STRIDES, d, 1);
        else if (node->op == OP_BROADCAST_IN_DIM && node_operand(node, 0)->type.dims[d] > 1)
            strides->items[node_int_at(node, KEY_BROADCAST_DIMENSIONS, d, d)] = from.items[d];
    }
    return node->op == OP_TRANSPOSE || node->op == OP_SLICE || node->op == OP_BROADCAST_IN_DIM;
}

static bool is_strided_matrix(const Fuser *fuser, const Value *operand, Ints batch, Ints depth)
{
    Strides strides;
    if (!find_strides(fuser, operand, 0, &strides))
        return false;
    uint64_t taken = 0;
    FOR_EACH (d, batch)
        taken |= UINT64_C(1) << d;
    FOR_EACH (d, depth)
        taken |= UINT64_C(1) << d;
    int64_t rest[MAX_RANK];
    int count = 0;
    for (int d = 0; d < operand->type.rank; d++)
        if (!(taken >> d & 1))
            rest[count++] = d;
    int64_t along = merged_stride(operand->type, &strides, depth);
    int64_t across = merged_stride(operand->type, &strides, (Ints){rest, count});
    return merged_stride(operand->type, &strides, batch) >= 0 && along > 0 && across > 0 &&
           (along == 1 || across == 1);
}

void library_take_product(Fuser *fuser, const Node *dot)
{
    static const Key keys[2][2] = {{KEY_LHS_BATCHING_DIMENSIONS, KEY_LHS_CONTRACTING_DIMENSIONS},
                                   {KEY_RHS_BATCHING_DIMENSIONS, KEY_RHS_CONTRACTING_DIMENSIONS}};
    const Value *result = node_result(dot, 0);
    if (!dot_suits_library(dot, fuser->target))
        return;
    bool is_stored[2];
    for (int at = 0; at < 2; at++) {
        const Value *operand = node_operand(dot, at);
        is_stored[at] = !is_strided_matrix(fuser, operand, node_ints(dot, keys[at][0]),
                                           node_ints(dot, keys[at][1]));
        if (is_stored[at] && type_bytes(operand->type) > MOST_STORED_BYTES)
            return;
    }
    for (int at = 0; at < 2; at++)
        if (is_stored[at])
            make_boundary(fuser, node_operand(dot, at), KEPT_LIBRARY_OPERAND, dot);
    const LibraryProduct product = {.dot = dot, .result = result};
    fuser->values[result->id].product = COPY_ARRAY(fuser->arena, &product, 1);
}

static bool is_positive_zero(const Value *value)
{
    const Literal *literal = value_literal(value);
    return literal && literal->splat &&
           memcmp(literal_at(literal, 0), &(uint64_t){0}, element_bytes(value->type.element)) == 0;
}

/* The library adds before it rounds, which for a narrow result would skip a rounding. */
static bool take_term(const Fuser *fuser, LibraryProduct *product, const Value *term)
{
    Strides strides;
    if (element_bits(term->type.element) < 32 || !find_strides(fuser, term, 0, &strides) ||
        strides.is_sliced)
        return false;
    bool is_addend = repeats_dense(term->type, &strides, type_count(term->type));
    bool *is_taken = is_addend ? &product->has_addend : &product->has_bias;
    if (*is_taken ||
        (!is_addend && !repeats_dense(term->type, &strides, dot_shape(product->dot).columns)))
        return false;
    return *is_taken = true;
}

static bool take_operation(const Fuser *fuser, LibraryProduct *product, const Node *node, int at)
{
    if (node->op == OP_RESHAPE)
        return true;
    if (product->has_relu || (node->op != OP_ADD && node->op != OP_MAXIMUM))
        return false;
    const Value *other = node_operand(node, !at);
    if (node->op == OP_ADD)
        return take_term(fuser, product, other);
    return product->has_relu = is_positive_zero(other);
}

bool library_take_epilogue(Fuser *fuser, const Node *node, const bool *is_only_use)
{
    for (int at = 0; at < node->operands.count && at < 2; at++) {
        const Value *operand = node_operand(node, at);
        ValueInfo *info = &fuser->values[operand->id];
        if (!info->product || !is_only_use[at] || info->is_stored ||
            !take_operation(fuser, info->product, node, at))
            continue;
        info->is_boundary = operand->node == info->product->dot;
        info->product->result = node_result(node, 0);
        fuser->values[info->product->result->id].product = info->product;
        return true;
    }
    return false;
}

bool library_admits(const Fuser *fuser, const Anchor *product, const Anchor *epilogue)
{
    const LibraryProduct *taken = fuser->values[node_result(product->node, 0)->id].product;
    return !taken || (epilogue && taken->result == node_result(epilogue->node, 0));
}
