#include "eval/array.h"

#include "base/arith.h"

Array array_create(Heap *heap, Type type)
{
    size_t size = (size_t)element_bytes(type.element);
    return array_in(storage_create(heap, type_count(type), size), type);
}

Array array_convert(Heap *heap, Array array, Element element)
{
    Element from = array.type.element;
    if (from == element)
        return array;
    Array result = array_create(heap, type_with_element(array.type, element));
    for (int64_t at = 0, count = type_count(array.type); at < count; at++)
        scalar_store(element, array_at(result, at),
                     scalar_convert(from, element, scalar_load(from, array_at(array, at))));
    return result;
}

Type type_transposed(Heap *heap, Type type, const int64_t *order)
{
    int64_t *dims = TEMPORARY(heap, int64_t, type.rank);
    for (int d = 0; d < type.rank; d++)
        dims[d] = type.dims[order[d]];
    type.dims = dims;
    return type;
}

Array array_transpose(Heap *heap, Array array, const int64_t *order)
{
    bool moves = false;
    for (int d = 0; d < array.type.rank; d++)
        moves |= order[d] != d;
    if (!moves)
        return array;
    View dense = view_dense(array.type), from = dense;
    for (int d = 0; d < array.type.rank; d++)
        from.strides[d] = dense.strides[order[d]];
    Array result = array_create(heap, type_transposed(heap, array.type, order));
    array_read(result, array, &from);
    return result;
}

Array array_untranspose(Heap *heap, Array array, const int64_t *order)
{
    int64_t inverse[MAX_RANK] = {0};
    for (int d = 0; d < array.type.rank; d++)
        inverse[order[d]] = d;
    return array_transpose(heap, array, inverse);
}

void array_fill(Array array, const void *element)
{
    for (int64_t at = 0, count = type_count(array.type); at < count; at++)
        copy_element(array_at(array, at), element, array.size);
}

int64_t array_index(Array array, int64_t position)
{
    const int64_t far = INT64_C(1) << 60;
    int64_t value = scalar_load(array.type.element, array_at(array, position)).integer;
    return value < 0 && array.type.element == ELEMENT_U64 ? far : clamp_i64(value, -far, far);
}

View view_dense(Type type)
{
    View view = {0};
    int64_t stride = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        view.strides[d] = stride;
        stride *= type.dims[d];
    }
    return view;
}

void array_copy(Type box, Array target, const View *to, Array source, const View *from)
{
    if (!type_count(box))
        return;
    if (!box.rank) {
        copy_element(array_at(target, to->offset), array_at(source, from->offset), target.size);
        return;
    }
    int last = box.rank - 1;
    int64_t length = box.dims[last], to_step = to->strides[last], from_step = from->strides[last];
    int64_t row[MAX_RANK] = {0};
    do {
        int64_t written = view_position(to, last, row), read = view_position(from, last, row);
        if (to_step == 1 && from_step == 1)
            memcpy(array_at(target, written), array_at(source, read), (size_t)length * target.size);
        else
            for (int64_t at = 0; at < length; at++)
                copy_element(array_at(target, written + at * to_step),
                             array_at(source, read + at * from_step), target.size);
    } while (next_index(last, box.dims, row));
}

void array_read(Array target, Array source, const View *from)
{
    View to = view_dense(target.type);
    array_copy(target.type, target, &to, source, from);
}
