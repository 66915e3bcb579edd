/* Writes out every field that a fusion reaches, with each pointer replaced by the order in which
 * it was first met. Later stages never look inside a Value, so only its identity is written. */
#include "fuse/likeness.h"

typedef struct Transcript {
    Arena *arena;
    VEC(int64_t) words;
    PointerMap numbers;
    int64_t object_count;
    ValueList values;
} Transcript;

#define WRITE(t, ...)                                                                              \
    write_words((t), (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

static void write_words(Transcript *t, const int64_t *words, int count)
{
    for (int at = 0; at < count; at++)
        vec_push(t->arena, &t->words, words[at]);
}

/* Tells whether the object's fields are still to be written. */
static bool write_identity(Transcript *t, const void *object)
{
    const int64_t *known = object ? map_get(&t->numbers, object) : &(const int64_t){0};
    WRITE(t, known ? *known : ++t->object_count);
    if (!known)
        map_set(t->arena, &t->numbers, object, COPY_ARRAY(t->arena, &t->object_count, 1));
    return !known;
}

static void write_expr(Transcript *t, const Expr *expr);

static void write_index(Transcript *t, const Index *index)
{
    if (!write_identity(t, index))
        return;
    WRITE(t, index->kind, index->min, index->max, index->constant, index->term_count);
    for (int at = 0; at < index->term_count; at++) {
        WRITE(t, index->terms[at].factor);
        write_index(t, index->terms[at].atom);
    }
    write_index(t, index->left);
    write_index(t, index->right);
    write_expr(t, index->source);
}

static void write_tensor(Transcript *t, const Tensor *tensor)
{
    if (!write_identity(t, tensor))
        return;
    WRITE(t, tensor->element, tensor->count);
    if (write_identity(t, tensor->value))
        vec_push(t->arena, &t->values, tensor->value);
}

static void write_expr(Transcript *t, const Expr *expr)
{
    if (!write_identity(t, expr))
        return;
    const ScalarOp *op = &expr->op;
    WRITE(t, expr->kind, expr->element, (int64_t)expr->bits, expr->varies, op->op, op->direction,
          op->total_order, op->in_pairs, op->exponent_bits, op->mantissa_bits);
    for (int at = 0; at < COUNT_OF(expr->args); at++)
        write_expr(t, expr->args[at]);
    write_tensor(t, expr->tensor);
    write_index(t, expr->index);
}

static void write_axes(Transcript *t, Axes axes)
{
    WRITE(t, axes.count);
    FOR_EACH (axis, axes)
        if (write_identity(t, axis)) {
            WRITE(t, axis->extent);
            write_index(t, axis->variable);
        }
}

static void write_tensors(Transcript *t, Tensors tensors)
{
    WRITE(t, tensors.count);
    FOR_EACH (tensor, tensors)
        write_tensor(t, tensor);
}

static void write_exprs(Transcript *t, Exprs exprs)
{
    WRITE(t, exprs.count);
    FOR_EACH (expr, exprs)
        write_expr(t, expr);
}

static void write_definition(Transcript *t, const Definition *definition)
{
    WRITE(t, definition->kind, definition->phase, definition->combiner.rounds,
          definition->is_contraction, definition->is_running);
    write_axes(t, definition->axes);
    write_axes(t, definition->reduced);
    write_tensors(t, definition->results);
    write_exprs(t, definition->values);
    write_exprs(t, definition->initials);
    write_exprs(t, definition->combiner.results);
    write_exprs(t, definition->combiner.identities);
    write_index(t, definition->target);
    write_expr(t, definition->condition);
}

Likeness fusion_likeness(Arena *arena, const Fusion *fusion, int64_t variant)
{
    Transcript t = {.arena = arena};
    WRITE(&t, variant, fusion->kind, fusion->is_persistent, fusion->definitions.count);
    write_axes(&t, fusion->frame);
    write_axes(&t, fusion->reduced);
    write_tensors(&t, fusion->inputs);
    write_tensors(&t, fusion->outputs);
    FOR_EACH (definition, fusion->definitions)
        write_definition(&t, &definition);
    return (Likeness){digest_bytes(t.words.items, (size_t)t.words.count * sizeof *t.words.items),
                      t.values};
}
