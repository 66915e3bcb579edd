#include "fuse/fusion.h"

const Axis *axis_create(ExprPool *pool, int64_t extent)
{
    Axis *axis = NEW(pool->indices.arena, Axis);
    *axis = (Axis){extent, index_variable(&pool->indices, 0, extent - 1, NULL)};
    return axis;
}

int axes_find(Axes axes, const Axis *axis)
{
    FOR_EACH (member, axes)
        if (member == axis)
            return member_at;
    return -1;
}

int64_t axes_product(Axes axes)
{
    int64_t product = 1;
    FOR_EACH (axis, axes)
        product *= axis->extent;
    return product;
}

const Index *axes_position(ExprPool *pool, Axes axes)
{
    const Index *position = index_constant(&pool->indices, 0);
    FOR_EACH (axis, axes)
        position = index_scale_add(&pool->indices, position, axis->extent, axis->variable);
    return position;
}

bool expr_varies_along(Arena *arena, const Expr *expr, Axes axes)
{
    Exprs parts = expr_parts(arena, expr);
    FOR_EACH (part, parts)
        FOR_EACH (axis, axes)
            if (part->index && axis->extent > 1 && index_uses(part->index, axis->variable))
                return true;
    return false;
}

void definition_collect(ExprSet *set, const Definition *definition)
{
    FOR_EACH (value, definition->values)
        expr_collect(set, value);
    FOR_EACH (initial, definition->initials)
        expr_collect(set, initial);
    if (definition->target)
        expr_collect_index(set, definition->target);
    if (definition->condition)
        expr_collect(set, definition->condition);
}

static void rewrite_all(Rewriter *rewriter, Exprs *exprs)
{
    Exprs rewritten = {0};
    FOR_EACH (expr, *exprs)
        vec_push(rewriter->pool->indices.arena, &rewritten, expr_rewrite(rewriter, expr));
    *exprs = rewritten;
}

void definition_rewrite(Rewriter *rewriter, Definition *definition)
{
    rewrite_all(rewriter, &definition->values);
    rewrite_all(rewriter, &definition->initials);
    rewrite_all(rewriter, &definition->combiner.results);
    rewrite_all(rewriter, &definition->combiner.identities);
    if (definition->target)
        definition->target = expr_rewrite_index(rewriter, definition->target);
    if (definition->condition)
        definition->condition = expr_rewrite(rewriter, definition->condition);
}

bool axes_equal(Axes a, Axes b)
{
    if (a.count != b.count)
        return false;
    FOR_EACH (axis, a)
        if (axis != b.items[axis_at])
            return false;
    return true;
}

Axes axes_without(Arena *arena, Axes axes, Axes removed)
{
    Axes rest = {0};
    FOR_EACH (axis, axes)
        if (axes_find(removed, axis) < 0)
            vec_push(arena, &rest, axis);
    return rest;
}

int tensors_find(Tensors tensors, const Tensor *tensor)
{
    FOR_EACH (member, tensors)
        if (member == tensor)
            return member_at;
    return -1;
}

const Tensor *tensor_create(Arena *arena, Element element, int64_t count)
{
    return COPY_ARRAY(arena, (&(Tensor){element, count, NULL}), 1);
}

typedef struct Readers {
    bool is_scattered; /* read at some other point than the reader's own */
    const Definition *last;
} Readers;

static Readers *survey_readers(const Fusion *fusion)
{
    Arena *arena = fusion->pool->indices.arena;
    Readers *all = NEW_ARRAY(arena, Readers, fusion->inputs.count);
    FOR_EACH (reader, fusion->definitions) {
        ExprSet exprs = {.arena = arena};
        definition_collect(&exprs, &reader);
        const Index *own = axes_position(fusion->pool, reader.axes);
        FOR_EACH (expr, exprs.nodes) {
            int input = expr->tensor ? tensors_find(fusion->inputs, expr->tensor) : -1;
            if (input < 0)
                continue;
            Readers *readers = &all[input];
            readers->is_scattered |=
                expr->index != own ||
                (readers->last && !axes_equal(readers->last->axes, reader.axes));
            readers->last = &fusion->definitions.items[reader_at];
        }
    }
    return all;
}

Overwrites fusion_overwrites(Arena *arena, const Fusion *fusion)
{
    const Readers *readers = survey_readers(fusion);
    Overwrites overwrites = {0};
    FOR_EACH (writer, fusion->definitions) {
        FOR_EACH (input, fusion->inputs) {
            const Definition *last = readers[input_at].last;
            if (writer.kind != DEFINE_MAP || writer.target || readers[input_at].is_scattered ||
                last - fusion->definitions.items > writer_at ||
                !axes_equal(last->axes, writer.axes))
                continue;
            FOR_EACH (output, writer.results)
                if (output->value && output->count == input->count &&
                    element_bytes(output->element) == element_bytes(input->element))
                    vec_push(arena, &overwrites, (Overwrite){output->value, input->value});
        }
    }
    return overwrites;
}
