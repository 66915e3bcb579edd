/* Operations on sliding windows, as a pad, a view of every window, and a reduction. */
#include "base/arith.h"
#include "simplify/rewriter.h"
#include "simplify/window.h"

/* select_and_scatter is written out once for each position in its window. */
enum { MOST_POSITIONS_UNROLLED = 64 };

void add_window_axis(Window *window, int64_t size, const Node *node, int at, Key base,
                     Key dilations)
{
    bool slides = at >= 0;
    dims_push(&window->sizes, size);
    dims_push(&window->strides, slides ? node_int_at(node, KEY_WINDOW_STRIDES, at, 1) : 1);
    dims_push(&window->dilations, slides ? node_int_at(node, dilations, at, 1) : 1);
    dims_push(&window->low, slides ? node_int_at(node, KEY_PADDING, 2 * at, 0) : 0);
    dims_push(&window->high, slides ? node_int_at(node, KEY_PADDING, 2 * at + 1, 0) : 0);
    dims_push(&window->interior, slides ? node_int_at(node, base, at, 1) - 1 : 0);
}

static Window pooling_window(const Node *node)
{
    Window window = {0};
    Dims sizes = node_dims(node, KEY_WINDOW_DIMENSIONS);
    FOR_EACH (size, sizes)
        add_window_axis(&window, size, node, size_at, KEY_BASE_DILATIONS, KEY_WINDOW_DILATIONS);
    return window;
}

bool window_is_expressible(const Window *window, Dims shape)
{
    double padded_count = 1, view_count = 1;
    FOR_EACH (extent, shape) {
        int d = extent_at;
        double padded = (double)window->low.items[d] + (double)window->high.items[d] +
                        (double)extent * ((double)window->interior.items[d] + 1);
        padded_count *= padded;
        view_count *=
            (padded / (double)window->strides.items[d] + 1) * (double)window->sizes.items[d];
    }
    return 2 * shape.count <= MAX_RANK && padded_count <= (double)MAX_ELEMENTS &&
           view_count <= (double)MAX_ELEMENTS;
}

static Value *pad_for(Builder *b, const Window *window, Value *x, Value *padding)
{
    return build_pad(b, x, padding, window->low, window->high, window->interior);
}

Value *windows_of(Builder *b, const Window *window, Value *x, Value *padding)
{
    return build_windows(b, pad_for(b, window, x, padding), window->sizes, window->strides,
                         window->dilations);
}

/* As windows, a running sum would take quadratic time. */
static bool is_cumulative(const Window *window, Dims shape)
{
    FOR_EACH (extent, shape) {
        int64_t low = window->low.items[extent_at], high = window->high.items[extent_at];
        if (extent > 1 && window->sizes.items[extent_at] == extent &&
            window->strides.items[extent_at] == 1 && window->dilations.items[extent_at] == 1 &&
            !window->interior.items[extent_at] && min_i64(low, high) == 0 &&
            max_i64(low, high) == extent - 1)
            return true;
    }
    return false;
}

Values expand_reduce_window(Rewriter *r, Node *node)
{
    Window window = pooling_window(node);
    Dims shape = shape_of(node_operand(node, 0));
    if (is_cumulative(&window, shape) || !window_is_expressible(&window, shape))
        return (Values){0};
    int count = node->results.count;
    Values operands = {0};
    FOR_EACH (operand, node->operands)
        vec_push(r->scratch, &operands,
                 operand_at >= count ? operand
                                     : windows_of(&r->builder, &window, operand,
                                                  node_operand(node, count + operand_at)));
    return build_reduce(&r->builder, operands, dims_range(shape.count, shape.count),
                        node->regions.items[0]);
}

static Dims position_at(Dims sizes, int64_t number)
{
    Dims position = sizes;
    for (int d = sizes.count - 1; d >= 0; number /= sizes.items[d--])
        position.items[d] = number % sizes.items[d];
    return position;
}

/* For each window, the number of the position that is selected, or -1 if all are padding. */
static Value *selected_positions(Rewriter *r, const Node *node, const Window *window, int count)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Type source = type_with_element(node_operand(node, 1)->type, ELEMENT_I32);
    Dims shape = type_dims(source);
    Value *padded = pad_for(b, window, x, build_number(b, type_scalar(x->type.element), 0));
    Value *is_real =
        pad_for(b, window, build_integer(b, type_with_element(x->type, ELEMENT_BOOL), 1),
                build_integer(b, type_scalar(ELEMENT_BOOL), 0));
    Value *best = NULL, *selected = build_integer(b, source, -1), *has_best = NULL;
    for (int number = 0; number < count; number++) {
        Dims position = position_at(window->sizes, number);
        Value *rival = build_slice(b, padded, position, shape, window->strides);
        Value *is_present = build_slice(b, is_real, position, shape, window->strides);
        Value *wins = is_present;
        if (best) {
            Value *rivals[] = {best, rival};
            Value *keeps = apply_region(r, node->regions.items[0], rivals, shape).items[0];
            keeps = build_binary(b, OP_AND, keeps, has_best);
            wins = build_binary(b, OP_AND, wins, build_unary(b, OP_NOT, keeps));
        }
        has_best = best ? build_binary(b, OP_OR, has_best, is_present) : is_present;
        best = best ? build_select(b, wins, rival, best) : rival;
        selected = build_select(b, wins, build_integer(b, source, number), selected);
    }
    return selected;
}

/* Moves each window's entry of `x` to where one position of that window lies in the operand. */
static Value *place_at(Builder *b, const Window *window, Dims position, Value *x, Dims shape)
{
    Dims low = {0}, high = {0}, interior = {0};
    FOR_EACH (extent, shape) {
        int d = extent_at;
        int64_t stride = window->strides.items[d];
        dims_push(&low, position.items[d] - window->low.items[d]);
        dims_push(&high, extent - low.items[d] - (x->type.dims[d] - 1) * stride - 1);
        dims_push(&interior, stride - 1);
    }
    return build_pad(b, x, build_number(b, type_scalar(x->type.element), 0), low, high, interior);
}

Value *expand_select_and_scatter(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *source = node_operand(node, 1);
    Dims shape = shape_of(only_result(node));
    Value *result = build_fill(
        b, build_convert(b, node_operand(node, 2), only_result(node)->type.element), shape);
    if (is_empty(source->type))
        return result;
    Window window = pooling_window(node);
    if (!window_is_expressible(&window, shape) || !region_is_elementwise(node->regions.items[0]) ||
        !region_is_elementwise(node->regions.items[1]))
        return NULL;
    int64_t count = type_count((Type){.rank = window.sizes.count, .dims = window.sizes.items});
    if (count > MOST_POSITIONS_UNROLLED)
        return NULL;
    Value *selected = selected_positions(r, node, &window, (int)count);
    /* An element lies at later positions of earlier windows, so this keeps the source's order. */
    for (int64_t number = count - 1; number >= 0; number--) {
        Dims position = position_at(window.sizes, number);
        Value *is_chosen =
            build_compare(b, DIRECTION_EQ, selected, build_integer(b, selected->type, number));
        Value *arguments[] = {result, place_at(b, &window, position, source, shape)};
        Value *combined = apply_region(r, node->regions.items[1], arguments, shape).items[0];
        result =
            build_select(b, place_at(b, &window, position, is_chosen, shape), combined, result);
    }
    return result;
}
