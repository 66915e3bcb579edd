#include "simplify/labelled.h"

int label_find(Dims labels, int64_t label)
{
    return ints_find(dims_ints(&labels), label);
}

int64_t label_extent(Labelled x, int64_t label)
{
    int at = label_find(x.labels, label);
    return at < 0 ? 1 : x.value->type.dims[at];
}

static Dims inserted(Dims dims, int at, int64_t item)
{
    for (int d = dims.count++; d > at; d--)
        dims.items[d] = dims.items[d - 1];
    dims.items[at] = item;
    return dims;
}

Dims labels_insert(Dims labels, int64_t label, int64_t outer)
{
    return inserted(labels, label_find(labels, label), outer);
}

Labelled labelled_split(Builder *b, Labelled x, int64_t label, int64_t outer, int64_t inner,
                        int64_t extent)
{
    int at = label_find(x.labels, label);
    Dims shape = inserted(type_dims(x.value->type), at + 1, extent);
    shape.items[at] /= extent;
    x.labels.items[at] = outer;
    return (Labelled){build_reshape(b, x.value, shape), inserted(x.labels, at + 1, inner)};
}

Labelled labelled_range(Builder *b, Labelled x, int64_t label, int64_t start, int64_t count)
{
    Type type = x.value->type;
    int at = label_find(x.labels, label);
    Dims none = dims_filled(type.rank, 0), low = none, high = none;
    low.items[at] = -start;
    high.items[at] = start + count - type.dims[at];
    x.value = build_pad(b, x.value, build_number(b, type_scalar(type.element), 0), low, high, none);
    return x;
}

Value *labelled_spread(Builder *b, Labelled x, Dims labels, Dims shape)
{
    Dims places = {0};
    FOR_EACH (label, x.labels)
        dims_push(&places, label_find(labels, label));
    return build_broadcast(b, x.value, shape, places);
}

Labelled labelled_sum(Builder *b, Labelled x, Dims kept)
{
    Labelled sum = {0};
    Dims summed = {0};
    FOR_EACH (label, x.labels) {
        if (label_find(kept, label) >= 0)
            dims_push(&sum.labels, label);
        else
            dims_push(&summed, label_at);
    }
    Value *zero = build_number(b, type_scalar(x.value->type.element), 0);
    sum.value = build_sum(b, x.value, zero, summed);
    return sum;
}

Labelled labelled_dot(Builder *b, Labelled lhs, Labelled rhs, Dims summed, Element element,
                      Ints precision)
{
    DotSide left = {.value = lhs.value}, right = {.value = rhs.value};
    Dims labels = {0};
    FOR_EACH (label, summed) {
        dims_push(&left.contracting, label_find(lhs.labels, label));
        dims_push(&right.contracting, label_find(rhs.labels, label));
    }
    FOR_EACH (label, lhs.labels) {
        if (label_find(rhs.labels, label) < 0 || label_find(summed, label) >= 0)
            continue;
        dims_push(&left.batch, label_at);
        dims_push(&right.batch, label_find(rhs.labels, label));
        dims_push(&labels, label);
    }
    FOR_EACH (label, lhs.labels)
        if (label_find(rhs.labels, label) < 0)
            dims_push(&labels, label);
    FOR_EACH (label, rhs.labels)
        if (label_find(lhs.labels, label) < 0)
            dims_push(&labels, label);
    return (Labelled){build_dot(b, &left, &right, element, precision), labels};
}
