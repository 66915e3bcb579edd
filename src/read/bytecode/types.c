/* VHLO's types, and the builtin ones that stand beside other dialects' operations. A type that the
 * graph cannot hold is only spelled here; it is refused where it is used, with a source line. */
#include "read/bytecode/decoder.h"

#include <inttypes.h>

enum { STABLEHLO_TOKEN = 0 };

enum { VHLO_COMPLEX = 1, VHLO_TENSOR = 20, VHLO_BOUNDED_TENSOR, VHLO_TOKEN, VHLO_TUPLE };
enum { BUILTIN_INTEGER = 0, BUILTIN_COMPLEX = 9, BUILTIN_TENSOR = 13 };
enum { LONGEST_SPELLING = 200 };

/* The types that their code alone decides. Those with a spelling are not supported. */
static const struct {
    Dialect dialect;
    unsigned code;
    Element element;
    const char *spelling;
} simple_types[] = {
    {DIALECT_VHLO, 0, ELEMENT_BOOL, NULL},
    {DIALECT_VHLO, 2, ELEMENT_BF16, NULL},
    {DIALECT_VHLO, 3, ELEMENT_F16, NULL},
    {DIALECT_VHLO, 4, ELEMENT_F32, NULL},
    {DIALECT_VHLO, 5, ELEMENT_F64, NULL},
    {DIALECT_VHLO, 6, ELEMENT_F8E4M3FN, NULL},
    {DIALECT_VHLO, 7, ELEMENT_F8E5M2, NULL},
    {DIALECT_VHLO, 9, ELEMENT_I64, NULL}, /* index */
    {DIALECT_VHLO, 10, ELEMENT_I4, NULL},
    {DIALECT_VHLO, 11, ELEMENT_I8, NULL},
    {DIALECT_VHLO, 12, ELEMENT_I16, NULL},
    {DIALECT_VHLO, 13, ELEMENT_I32, NULL},
    {DIALECT_VHLO, 14, ELEMENT_I64, NULL},
    {DIALECT_VHLO, 15, ELEMENT_U4, NULL},
    {DIALECT_VHLO, 16, ELEMENT_U8, NULL},
    {DIALECT_VHLO, 17, ELEMENT_U16, NULL},
    {DIALECT_VHLO, 18, ELEMENT_U32, NULL},
    {DIALECT_VHLO, 19, ELEMENT_U64, NULL},
    {DIALECT_VHLO, 27, ELEMENT_F8E4M3FNUZ, NULL},
    {DIALECT_VHLO, 28, ELEMENT_F8E5M2FNUZ, NULL},
    {DIALECT_VHLO, 29, ELEMENT_F8E4M3B11FNUZ, NULL},
    {DIALECT_VHLO, 35, ELEMENT_F8E4M3, NULL},
    {DIALECT_VHLO, 36, ELEMENT_F8E3M4, NULL},
    {DIALECT_VHLO, 40, ELEMENT_F8E8M0FNU, NULL},
    {DIALECT_VHLO, 24, .spelling = "!quant.uniform"},
    {DIALECT_VHLO, 25, .spelling = "tensor<*>"},
    {DIALECT_VHLO, 30, .spelling = "!quant.uniform"},
    {DIALECT_VHLO, 31, .spelling = "i2"},
    {DIALECT_VHLO, 32, .spelling = "ui2"},
    {DIALECT_VHLO, 34, .spelling = "tf32"},
    {DIALECT_VHLO, 37, .spelling = "f4E2M1FN"},
    {DIALECT_VHLO, 38, .spelling = "f6E2M3FN"},
    {DIALECT_VHLO, 39, .spelling = "f6E3M2FN"},
    {DIALECT_VHLO, 41, .spelling = "memref"},
    {DIALECT_VHLO, 42, .spelling = "!stablehlo.future"},
    {DIALECT_BUILTIN, 1, ELEMENT_I64, NULL}, /* index */
    {DIALECT_BUILTIN, 3, ELEMENT_BF16, NULL},
    {DIALECT_BUILTIN, 4, ELEMENT_F16, NULL},
    {DIALECT_BUILTIN, 5, ELEMENT_F32, NULL},
    {DIALECT_BUILTIN, 6, ELEMENT_F64, NULL},
    {DIALECT_BUILTIN, 22, ELEMENT_F8E5M2, NULL},
    {DIALECT_BUILTIN, 23, ELEMENT_F8E4M3, NULL},
    {DIALECT_BUILTIN, 24, ELEMENT_F8E4M3FN, NULL},
    {DIALECT_BUILTIN, 25, ELEMENT_F8E5M2FNUZ, NULL},
    {DIALECT_BUILTIN, 26, ELEMENT_F8E4M3FNUZ, NULL},
    {DIALECT_BUILTIN, 27, ELEMENT_F8E4M3B11FNUZ, NULL},
    {DIALECT_BUILTIN, 28, ELEMENT_F8E3M4, NULL},
    {DIALECT_BUILTIN, 32, ELEMENT_F8E8M0FNU, NULL},
};

static const DecodedType unknown_type = {.spelling = "!unknown"};
static const DecodedType token_type = {
    FORM_VALUE, {.element = ELEMENT_TOKEN}, .spelling = "!stablehlo.token"};

static DecodedType bare_element(Element element)
{
    return (DecodedType){FORM_ELEMENT, type_scalar(element), .spelling = element_name(element)};
}

static DecodedType simple_type(Dialect dialect, uint64_t code)
{
    for (int at = 0; at < COUNT_OF(simple_types); at++) {
        if (simple_types[at].dialect != dialect || simple_types[at].code != code)
            continue;
        if (simple_types[at].spelling)
            return (DecodedType){.spelling = simple_types[at].spelling};
        return bare_element(simple_types[at].element);
    }
    return unknown_type;
}

static DecodedType take_builtin_integer(Cursor *cursor)
{
    uint64_t both = take_varint(cursor), bits = both >> 2;
    bool is_unsigned = (both & 3) == 2;
    unsigned classes = is_unsigned ? CLASS_UNSIGNED : CLASS_SIGNED | CLASS_BOOL;
    for (Element element = 0; element < ELEMENT_COUNT; element++)
        if (element_is(element, classes) && (uint64_t)element_bits(element) == bits)
            return bare_element(element);
    return (DecodedType){.spelling = arena_printf(cursor->decoder->scratch, "%si%" PRIu64,
                                                  is_unsigned ? "u" : "", bits)};
}

static DecodedType take_complex(Cursor *cursor)
{
    const DecodedType *part = type_at(cursor, take_varint(cursor));
    if (part->form == FORM_ELEMENT && part->type.element == ELEMENT_F32)
        return bare_element(ELEMENT_C64);
    if (part->form == FORM_ELEMENT && part->type.element == ELEMENT_F64)
        return bare_element(ELEMENT_C128);
    return (DecodedType){
        .spelling = arena_printf(cursor->decoder->scratch, "complex<%.40s>", part->spelling)};
}

static DecodedType take_tensor(Cursor *cursor)
{
    Text spelling = {.arena = cursor->decoder->scratch};
    text_add(&spelling, "tensor<");
    int rank = take_count(cursor);
    int64_t dims[MAX_RANK], product = 1;
    bool fits = rank <= MAX_RANK;
    for (int d = 0; d < rank; d++) {
        int64_t extent = take_signed(cursor);
        fits = fits && extent >= 0 && extent <= MAX_ELEMENTS / product;
        if (fits) {
            dims[d] = extent;
            product *= extent ? extent : 1;
        }
        if (extent < 0)
            text_add(&spelling, "?x");
        else
            text_printf(&spelling, "%" PRId64 "x", extent);
    }
    const DecodedType *element = type_at(cursor, take_varint(cursor));
    text_printf(&spelling, "%.40s>", element->spelling);
    DecodedType tensor = {.spelling = text_string(&spelling)};
    if (fits && element->form == FORM_ELEMENT) {
        tensor.form = FORM_VALUE;
        tensor.type = type_tensor(cursor->decoder->arena, element->type.element, rank, dims);
    }
    return tensor;
}

static DecodedType take_tuple(Cursor *cursor)
{
    int count = take_count(cursor);
    Type *members = NEW_ARRAY(cursor->decoder->arena, Type, count);
    DecodedType tuple = {.form = FORM_VALUE,
                         .type = {ELEMENT_TUPLE, .member_count = count, .members = members}};
    Text spelling = {.arena = cursor->decoder->scratch};
    text_add(&spelling, "tuple<");
    for (int m = 0; m < count; m++) {
        const DecodedType *member = type_at(cursor, take_varint(cursor));
        members[m] = member->type;
        bulk_include(cursor, &tuple.bulk, member->bulk);
        if (member->form != FORM_VALUE)
            tuple.form = FORM_UNSUPPORTED;
        if (spelling.length < LONGEST_SPELLING)
            text_printf(&spelling, "%s%.*s", m ? ", " : "", LONGEST_SPELLING, member->spelling);
    }
    text_add(&spelling, spelling.length < LONGEST_SPELLING ? ">" : "...>");
    tuple.spelling = text_string(&spelling);
    return tuple;
}

static DecodedType take_vhlo_type(Cursor *cursor)
{
    uint64_t code = take_varint(cursor);
    switch (code) {
    case VHLO_COMPLEX: return take_complex(cursor);
    case VHLO_TENSOR: return take_tensor(cursor);
    case VHLO_TUPLE: return take_tuple(cursor);
    case VHLO_TOKEN: return token_type;
    case VHLO_BOUNDED_TENSOR:
        take_varint(cursor); /* the bounds */
        return (DecodedType){.spelling = take_tensor(cursor).spelling};
    default: return simple_type(DIALECT_VHLO, code);
    }
}

static DecodedType take_builtin_type(Cursor *cursor)
{
    uint64_t code = take_varint(cursor);
    switch (code) {
    case BUILTIN_INTEGER: return take_builtin_integer(cursor);
    case BUILTIN_COMPLEX: return take_complex(cursor);
    case BUILTIN_TENSOR: return take_tensor(cursor);
    default: return simple_type(DIALECT_BUILTIN, code);
    }
}

/* Shardy's operations keep the types that they had before the rest became VHLO. */
static DecodedType take_type(Cursor *cursor, Dialect dialect)
{
    switch (dialect) {
    case DIALECT_VHLO: return take_vhlo_type(cursor);
    case DIALECT_BUILTIN: return take_builtin_type(cursor);
    case DIALECT_STABLEHLO:
        return take_varint(cursor) == STABLEHLO_TOKEN ? token_type : unknown_type;
    default: return unknown_type;
    }
}

const DecodedType *type_at(const Cursor *cursor, uint64_t index)
{
    Decoder *decoder = cursor->decoder;
    int at = checked_index(cursor, index, decoder->types.count);
    if (at < 0)
        return &unknown_type;
    Entry *entry = &decoder->types.items[at];
    if (!entry->type && enter_entry(cursor)) {
        Cursor bytes = entry->bytes;
        DecodedType type = take_type(&bytes, entry->dialect);
        entry->type = COPY_ARRAY(decoder->scratch, &type, 1);
        leave_entry(cursor);
    }
    return failed(decoder) ? &unknown_type : entry->type;
}
