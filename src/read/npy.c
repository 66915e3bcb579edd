#include "read/npy.h"

#include "base/vec.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, HEADER_ALIGNMENT = 64 };

static const struct {
    const char *code;
    Element element;
} codes[] = {
    {"b1", ELEMENT_BOOL}, {"i1", ELEMENT_I8},    {"i2", ELEMENT_I16}, {"i4", ELEMENT_I32},
    {"i8", ELEMENT_I64},  {"u1", ELEMENT_U8},    {"u2", ELEMENT_U16}, {"u4", ELEMENT_U32},
    {"u8", ELEMENT_U64},  {"f2", ELEMENT_F16},   {"f4", ELEMENT_F32}, {"f8", ELEMENT_F64},
    {"c8", ELEMENT_C64},  {"c16", ELEMENT_C128},
};

/* NULL for a type that NumPy lacks. */
static const char *code_of(Element element)
{
    for (int at = 0; at < COUNT_OF(codes); at++)
        if (codes[at].element == element)
            return codes[at].code;
    return NULL;
}

typedef struct Header {
    char descr[16];
    bool is_fortran;
    int rank;
    int64_t dims[MAX_RANK];
} Header;

/* The header is a Python dictionary. These read it through a cursor into a terminated string. */
static bool accept(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static bool parse_quoted(const char **at, char string[16])
{
    if (!accept(at, "'") && !accept(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at > 15)
        return false;
    snprintf(string, 16, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static Status parse_shape(const char **at, Header *header, Error *error)
{
    int64_t count = 1;
    for (header->rank = 0; !accept(at, ")"); accept(at, ",")) {
        if (**at < '0' || **at > '9')
            return fail(error, ERR_INVALID, "the shape in the header is malformed");
        if (header->rank == MAX_RANK)
            return fail(error, ERR_UNSUPPORTED, "the rank is above the limit of %d", MAX_RANK);
        int64_t extent = 0;
        for (; **at >= '0' && **at <= '9' && extent <= MAX_ELEMENTS; ++*at)
            extent = extent * 10 + (**at - '0');
        if (extent > MAX_ELEMENTS / count)
            return fail(error, ERR_UNSUPPORTED, "the array has more than 2^48 elements");
        count *= extent ? extent : 1;
        header->dims[header->rank++] = extent;
        accept(at, "L"); /* Python 2 marked long integers */
    }
    return OK;
}

static Status parse_header(const char *at, Header *header, Error *error)
{
    enum { DESCR = 1, ORDER = 2, SHAPE = 4 };
    int seen = 0;
    char key[16];
    bool is_open = accept(&at, "{");
    for (; is_open && parse_quoted(&at, key) && accept(&at, ":"); accept(&at, ",")) {
        if (strcmp(key, "descr") == 0 && accept(&at, "["))
            return fail(error, ERR_UNSUPPORTED, "structured arrays are not supported");
        if (strcmp(key, "descr") == 0 && parse_quoted(&at, header->descr)) {
            seen |= DESCR;
        } else if (strcmp(key, "fortran_order") == 0) {
            header->is_fortran = accept(&at, "True");
            seen |= header->is_fortran || accept(&at, "False") ? ORDER : 0;
        } else if (strcmp(key, "shape") == 0 && accept(&at, "(")) {
            TRY(parse_shape(&at, header, error));
            seen |= SHAPE;
        }
    }
    if (seen != (DESCR | ORDER | SHAPE) || !accept(&at, "}"))
        return fail(error, ERR_INVALID, "the header is malformed");
    return OK;
}

static Status find_element(const char *descr, Element expected, Element *element, Error *error)
{
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (int at = 0; at < COUNT_OF(codes); at++) {
        if (strcmp(code, codes[at].code) == 0) {
            *element = codes[at].element;
            return OK;
        }
    }
    /* ml_dtypes saves f8E5M2 as f1. */
    bool is_opaque = strcmp(code, "V1") == 0 || strcmp(code, "V2") == 0 ||
                     (strcmp(code, "f1") == 0 && expected == ELEMENT_F8E5M2);
    if (!is_opaque || code_of(expected) || code[1] - '0' != element_bytes(expected))
        return fail(error, ERR_INVALID, "NumPy's type '%s' cannot be read as %s", descr,
                    element_name(expected));
    *element = expected;
    return OK;
}

/* Walks the source in order, its first axis fastest. */
static void copy_from_fortran_order(HostArray array, const char *source)
{
    Type type = array.type;
    int64_t size = element_bytes(type.element), strides[MAX_RANK], index[MAX_RANK] = {0};
    int64_t stride = size, offset = 0;
    for (int d = type.rank - 1; d >= 0; d--) {
        strides[d] = stride;
        stride *= type.dims[d];
    }
    for (int64_t left = type_count(type); left; left--, source += size) {
        memcpy((char *)array.data + offset, source, (size_t)size);
        for (int d = 0; d < type.rank; d++) {
            offset += strides[d];
            if (++index[d] < type.dims[d])
                break;
            offset -= index[d] * strides[d];
            index[d] = 0;
        }
    }
}

static void swap_byte_order(HostArray array)
{
    Element element = array.type.element;
    int width = element_bytes(element) / (element_is(element, CLASS_COMPLEX) ? 2 : 1);
    char *word = array.data;
    for (const char *end = word + type_bytes(array.type); word < end; word += width) {
        for (int low = 0, high = width - 1; low < high; low++, high--) {
            char byte = word[low];
            word[low] = word[high];
            word[high] = byte;
        }
    }
}

static HostArray load_array(Arena *arena, const Header *header, Type type, const char *source)
{
    int64_t size = type_bytes(type);
    unsigned char *data = arena_copy(arena, source, (size_t)size, 1);
    HostArray array = {type, data};
    if (header->is_fortran)
        copy_from_fortran_order(array, source);
    if (header->descr[0] == '>')
        swap_byte_order(array);
    if (element_bits(type.element) < 8)
        for (int64_t at = 0; at < size; at++)
            data[at] = type.element == ELEMENT_BOOL ? data[at] != 0 : data[at] & 0xF;
    return array;
}

static Status read_array(Arena *arena, const char *bytes, size_t size, Element expected,
                         HostArray *array, Error *error)
{
    if (size < MAGIC_SIZE + 2 || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return fail(error, ERR_INVALID, "not a .npy file");
    int version = (unsigned char)bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(error, ERR_UNSUPPORTED, ".npy version %d is not supported", version);
    size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size, length = 0;
    if (size >= start)
        memcpy(&length, bytes + MAGIC_SIZE + 2, length_size);
    if (size < start || length > size - start)
        return fail(error, ERR_INVALID, "the file ends inside its header");

    Header header = {0};
    Element element;
    TRY(parse_header(arena_string(arena, bytes + start, length), &header, error));
    TRY(find_element(header.descr, expected, &element, error));
    Type type = type_tensor(arena, element, header.rank, header.dims);
    size_t stored = size - start - length;
    if (stored != (size_t)type_bytes(type))
        return fail(error, ERR_INVALID, "%s takes %" PRId64 " bytes, but the file holds %zu",
                    type_string(arena, type), type_bytes(type), stored);
    *array = load_array(arena, &header, type, bytes + start + length);
    return OK;
}

Status read_npy(Arena *arena, const char *name, const void *bytes, size_t size, Element expected,
                HostArray *array, Error *error)
{
    Status status = read_array(arena, bytes, size, expected, array, error);
    if (status != OK)
        error_prefix(error, "%s: ", name);
    return status;
}

void write_npy(Text *file, HostArray array)
{
    Type type = array.type;
    int size = element_bytes(type.element);
    const char *opaque = size == 1 ? "V1" : "V2", *code = code_of(type.element);
    Text header = {.arena = file->arena};
    text_printf(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                size == 1 ? '|' : '<', code ? code : opaque);
    for (int d = 0; d < type.rank; d++)
        text_printf(&header, "%s%" PRId64, d ? ", " : "", type.dims[d]);
    text_add(&header, type.rank == 1 ? ",), }" : "), }");
    while ((MAGIC_SIZE + 4 + header.length + 1) % HEADER_ALIGNMENT)
        text_add(&header, " ");
    text_add(&header, "\n");

    /* Version 1.0 has room for the header of any rank up to MAX_RANK. */
    char version_and_length[] = {1, 0, (char)(header.length % 256), (char)(header.length / 256)};
    text_add(file, MAGIC);
    text_append(file, version_and_length, sizeof version_and_length);
    text_append(file, header.chars, header.length);
    text_append(file, array.data, (size_t)type_bytes(type));
}
