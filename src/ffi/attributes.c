/* Attributes and element types, as handlers read them. */
#include "ffi/frame.h"

#include <stdlib.h>
#include <string.h>

int ffi_element(Element element)
{
    static const int numbers[ELEMENT_COUNT] = {
        [ELEMENT_BOOL] = 1,        [ELEMENT_I8] = 2,          [ELEMENT_I16] = 3,
        [ELEMENT_I32] = 4,         [ELEMENT_I64] = 5,         [ELEMENT_U8] = 6,
        [ELEMENT_U16] = 7,         [ELEMENT_U32] = 8,         [ELEMENT_U64] = 9,
        [ELEMENT_F16] = 10,        [ELEMENT_F32] = 11,        [ELEMENT_F64] = 12,
        [ELEMENT_C64] = 15,        [ELEMENT_BF16] = 16,       [ELEMENT_TOKEN] = 17,
        [ELEMENT_C128] = 18,       [ELEMENT_F8E5M2] = 19,     [ELEMENT_F8E4M3FN] = 20,
        [ELEMENT_I4] = 21,         [ELEMENT_U4] = 22,         [ELEMENT_F8E4M3B11FNUZ] = 23,
        [ELEMENT_F8E5M2FNUZ] = 24, [ELEMENT_F8E4M3FNUZ] = 25, [ELEMENT_F8E4M3] = 28,
        [ELEMENT_F8E3M4] = 29,     [ELEMENT_F8E8M0FNU] = 33,
    };
    return numbers[element];
}

static FfiScalar *encode_scalar(Arena *arena, const Attr *attr)
{
    void *value = arena_alloc(arena, 1, (size_t)element_bytes(attr->element));
    if (attr->kind == ATTR_FLOAT)
        store_float(attr->element, value, attr->real);
    else
        store_integer(attr->element, value, attr->integer);
    return COPY_ARRAY(arena, (&(FfiScalar){ffi_element(attr->element), value}), 1);
}

static FfiArray *encode_array(Arena *arena, const Attr *attr)
{
    bool is_literal = attr->kind == ATTR_LITERAL;
    Element element = is_literal ? attr->literal.type.element : attr->element;
    size_t count = (size_t)(is_literal ? type_count(attr->literal.type) : attr->ints.count);
    size_t size = (size_t)element_bytes(element);
    char *data = arena_alloc(arena, count, size);
    if (is_literal)
        literal_expand(&attr->literal, data);
    else
        FOR_EACH (item, attr->ints)
            store_integer(element, data + (size_t)item_at * size, item);
    return COPY_ARRAY(arena, (&(FfiArray){ffi_element(element), count, data}), 1);
}

static FfiString *encode_string(Arena *arena, const char *chars, size_t length)
{
    return COPY_ARRAY(arena, (&(FfiString){chars, length}), 1);
}

static Status encode_value(Arena *arena, const Attr *attr, FfiKind *kind, const void **value,
                           Error *error)
{
    switch (attr->kind) {
    case ATTR_INT:
    case ATTR_FLOAT:
        *kind = FFI_SCALAR;
        *value = encode_scalar(arena, attr);
        return OK;
    case ATTR_INTS:
    case ATTR_LITERAL:
        *kind = FFI_ARRAY;
        *value = encode_array(arena, attr);
        return OK;
    case ATTR_STRING:
        *kind = FFI_STRING;
        *value = encode_string(arena, attr->string.chars, attr->string.length);
        return OK;
    case ATTR_DICT: {
        FfiDictionary *dictionary = NEW(arena, FfiDictionary);
        *kind = FFI_DICTIONARY;
        *value = dictionary;
        return encode_attributes(arena, attr->members, dictionary, error);
    }
    default:
        return fail(error, ERR_UNSUPPORTED,
                    "the attribute `%s` is not a number, an array, a string or a dictionary",
                    attr->name);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const Attr *)left)->name, ((const Attr *)right)->name);
}

Status encode_attributes(Arena *arena, Attrs attrs, FfiDictionary *dictionary, Error *error)
{
    Attr *sorted = COPY_ARRAY(arena, attrs.items, attrs.count);
    qsort(sorted, (size_t)attrs.count, sizeof *sorted, compare_names);
    FfiKind *kinds = NEW_ARRAY(arena, FfiKind, attrs.count);
    const FfiString **names = NEW_ARRAY(arena, const FfiString *, attrs.count);
    const void **values = NEW_ARRAY(arena, const void *, attrs.count);
    for (int at = 0; at < attrs.count; at++) {
        names[at] = encode_string(arena, sorted[at].name, strlen(sorted[at].name));
        TRY(encode_value(arena, &sorted[at], &kinds[at], &values[at], error));
    }
    *dictionary =
        (FfiDictionary){FFI_HEAD(FfiDictionary, values), attrs.count, kinds, names, values};
    return OK;
}
