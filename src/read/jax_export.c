/* What jax.export's Exported.serialize() writes: a FlatBuffer around a module's bytecode. */
#include "read/read.h"

#include "ir/build.h"

#include <stdlib.h>
#include <string.h>

/* The fields that matter here, of the root table and of an abstract value. */
enum {
    FIELD_IN_AVALS = 3,
    FIELD_PLATFORMS = 9,
    FIELD_MODULE = 13,
    FIELD_KEPT_ARGUMENTS = 15,
    FIELD_UNIQUE_AVALS = 19,
    FIELD_IN_AVAL_NUMBERS = 22,
    FIELD_SHAPE = 1,
    FIELD_DTYPE = 2,
};

/* Reading outside the bytes gives zero, and is remembered. */
typedef struct Flat {
    const unsigned char *bytes;
    int64_t size;
    bool is_broken;
} Flat;

typedef struct List {
    int64_t start, count;
    int width;
} List;

static int64_t number_at(Flat *flat, int64_t place, int width)
{
    int64_t number = 0;
    flat->is_broken |= place < 0 || place + width > flat->size;
    for (int at = 0; at < width && !flat->is_broken; at++)
        number |= (int64_t)flat->bytes[place + at] << 8 * at;
    return number;
}

static int64_t follow(Flat *flat, int64_t place)
{
    return place + number_at(flat, place, 4);
}

/* Where a table's field is, or 0 if it is absent. */
static int64_t field_of(Flat *flat, int64_t table, int field)
{
    int64_t layout = table - (int32_t)number_at(flat, table, 4), entry = 4 + 2 * field;
    int64_t offset = entry < number_at(flat, layout, 2) ? number_at(flat, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

/* The vector or string that the reference at `place` leads to; empty for no place. */
static List list_at(Flat *flat, int64_t place, int width)
{
    int64_t head = place ? follow(flat, place) : 0;
    List list = {head + 4, place ? number_at(flat, head, 4) : 0, width};
    flat->is_broken |= list.count && list.start + list.count * width > flat->size;
    return flat->is_broken ? (List){0} : list;
}

static int64_t item_of(Flat *flat, List list, int64_t at)
{
    flat->is_broken |= at >= list.count;
    return list.start + at * list.width;
}

static List root_list(Flat *flat, int field, int width)
{
    return list_at(flat, field_of(flat, follow(flat, 0), field), width);
}

static const char *string_of(Arena *arena, Flat *flat, List strings, int64_t at)
{
    enum { LONGEST = 64 };
    List chars = list_at(flat, item_of(flat, strings, at), 1);
    return arena_string(arena, (const char *)flat->bytes + chars.start,
                        chars.count < LONGEST ? (size_t)chars.count : LONGEST);
}

/* The format has no signature, but text does not start with a small number in four bytes. */
bool is_jax_export(const void *bytes, size_t size)
{
    Flat flat = {bytes, (int64_t)size, false};
    return size >= 8 && !flat.bytes[2] && !flat.bytes[3] &&
           field_of(&flat, follow(&flat, 0), FIELD_MODULE) && !flat.is_broken;
}

/* A key of jax.random is a row of u32. Gives false for a type that Plait lacks. */
static bool read_type(Arena *arena, Flat *flat, int64_t aval, Type *type)
{
    enum { KEY_OF_TWO = 27, LAST_KEY = 29 };
    static const Element elements[] = {ELEMENT_BOOL,
                                       ELEMENT_I8,
                                       ELEMENT_I16,
                                       ELEMENT_I32,
                                       ELEMENT_I64,
                                       ELEMENT_U8,
                                       ELEMENT_U16,
                                       ELEMENT_U32,
                                       ELEMENT_U64,
                                       ELEMENT_F16,
                                       ELEMENT_F32,
                                       ELEMENT_F64,
                                       ELEMENT_C64,
                                       ELEMENT_C128,
                                       ELEMENT_BF16,
                                       ELEMENT_I4,
                                       ELEMENT_U4,
                                       ELEMENT_F8E4M3B11FNUZ,
                                       ELEMENT_F8E4M3FN,
                                       ELEMENT_F8E4M3FNUZ,
                                       ELEMENT_F8E5M2,
                                       ELEMENT_F8E5M2FNUZ,
                                       ELEMENT_BOOL /* float0 */,
                                       ELEMENT_F8E4M3,
                                       ELEMENT_F8E3M4,
                                       ELEMENT_F8E8M0FNU};
    int64_t place = field_of(flat, aval, FIELD_DTYPE),
            dtype = place ? number_at(flat, place, 1) : 0;
    bool is_key = dtype >= KEY_OF_TWO && dtype <= LAST_KEY;
    List shape = list_at(flat, field_of(flat, aval, FIELD_SHAPE), 4);
    if (shape.count + is_key > MAX_RANK || (dtype >= COUNT_OF(elements) && !is_key))
        return false;
    Dims dims = {0};
    int64_t count = 4; /* leaves room for a key's row */
    for (int d = 0; d < shape.count; d++) {
        char *end;
        int64_t extent = strtoll(string_of(arena, flat, shape, d), &end, 10);
        if (*end || extent < 0 || extent > MAX_ELEMENTS / count)
            return false;
        count *= extent ? extent : 1;
        dims_push(&dims, extent);
    }
    if (is_key)
        dims_push(&dims, dtype == KEY_OF_TWO ? 2 : 4);
    *type = type_tensor(arena, is_key ? ELEMENT_U32 : elements[dtype], dims.count, dims.items);
    return true;
}

typedef struct Artifact {
    Flat flat;
    const char *name;
    Module *module;
    Function *entry;
    Error *error;
} Artifact;

static Status fail_damaged(const Artifact *a)
{
    return fail(a->error, ERR_INVALID, "%s: this export of JAX's is damaged or cut short", a->name);
}

/* A module for several platforms takes the number of one first, which becomes a constant. */
static Status choose_platform(Artifact *a)
{
    Arena *arena = a->module->arena;
    List platforms = root_list(&a->flat, FIELD_PLATFORMS, 4);
    if (platforms.count < 2)
        return OK;
    int64_t chosen = -1;
    for (int64_t at = 0; at < platforms.count; at++) {
        const char *platform = string_of(arena, &a->flat, platforms, at);
        if (strcmp(platform, "plait") == 0 || (chosen < 0 && strcmp(platform, "cpu") == 0))
            chosen = at;
    }
    Region *body = a->entry->body;
    Value *number = body->parameters.count ? body->parameters.items[0] : NULL;
    if (!number || number->type.rank || !element_is(number->type.element, CLASS_INTEGER))
        return fail_damaged(a);
    if (chosen < 0)
        return fail(
            a->error, ERR_UNSUPPORTED,
            "%s was exported for several platforms, and neither cpu nor plait is among them",
            a->name);
    Region start = {0};
    Builder builder = {a->module, &start, a->entry->location, NULL};
    Node *constant = build_integer(&builder, number->type, chosen)->node;
    constant->results.items[0] = number;
    number->node = constant;
    FOR_EACH (node, body->nodes)
        vec_push(arena, &start.nodes, node);
    body->nodes = start.nodes;
    body->parameters = (Values){body->parameters.items + 1, body->parameters.count - 1,
                                body->parameters.count - 1};
    if (a->entry->parameter_attrs)
        a->entry->parameter_attrs++;
    if (a->entry->parameter_names.count)
        a->entry->parameter_names.items++, a->entry->parameter_names.count--;
    return OK;
}

/* Newer exports list each distinct type once, and give the arguments' by number. */
static Status add_unused_argument(Artifact *a, Region *signature, int64_t at)
{
    Flat *flat = &a->flat;
    List numbers = root_list(flat, FIELD_IN_AVAL_NUMBERS, 4);
    List avals = root_list(flat, numbers.count ? FIELD_UNIQUE_AVALS : FIELD_IN_AVALS, 4);
    int64_t number = numbers.count ? number_at(flat, item_of(flat, numbers, at), 4) : at;
    Type type;
    if (!read_type(a->module->arena, flat, follow(flat, item_of(flat, avals, number)), &type))
        return fail(a->error, ERR_UNSUPPORTED, "%s: Plait has no type for argument %d", a->name,
                    (int)at);
    region_add_parameter(a->module, signature, type);
    return OK;
}

/* JAX leaves unused arguments out of the module, but a caller knows only the function's own. The
 * tokens of its effects come before them all. */
static Status restore_arguments(Artifact *a)
{
    Arena *arena = a->module->arena;
    Flat *flat = &a->flat;
    Function *entry = a->entry;
    List kept = root_list(flat, FIELD_KEPT_ARGUMENTS, 2);
    int64_t count = root_list(flat, FIELD_IN_AVAL_NUMBERS, 4).count;
    count = count ? count : root_list(flat, FIELD_IN_AVALS, 4).count;
    Values present = entry->body->parameters;
    int64_t tokens = present.count - kept.count;
    if (tokens < 0 || kept.count > count)
        return fail_damaged(a);
    Function before = *entry;
    entry->parameter_names = (Function){0}.parameter_names;
    Region signature = {0};
    Attrs *attrs = NEW_ARRAY(arena, Attrs, tokens + count);
    int used = 0;
    for (int64_t at = -tokens; at < count && !flat->is_broken; at++) {
        bool is_kept = at < 0 || (used < present.count &&
                                  number_at(flat, item_of(flat, kept, used - tokens), 2) == at);
        bool is_named = is_kept && used < before.parameter_names.count;
        vec_push(arena, &entry->parameter_names,
                 is_named ? before.parameter_names.items[used] : NULL);
        if (!is_kept) {
            TRY(add_unused_argument(a, &signature, at));
            continue;
        }
        attrs[at + tokens] = entry->parameter_attrs ? entry->parameter_attrs[used] : (Attrs){0};
        present.items[used]->index = signature.parameters.count;
        vec_push(arena, &signature.parameters, present.items[used++]);
    }
    if (used < present.count || flat->is_broken)
        return fail_damaged(a);
    entry->body->parameters = signature.parameters;
    entry->parameter_attrs = attrs;
    return OK;
}

Status read_jax_export(Arena *arena, const char *name, const void *bytes, size_t size,
                       Module **module, Error *error)
{
    Artifact a = {.flat = {bytes, (int64_t)size, false}, .name = name, .error = error};
    List code = root_list(&a.flat, FIELD_MODULE, 1);
    if (!is_bytecode(a.flat.bytes + code.start, (size_t)code.count))
        return fail_damaged(&a);
    TRY(read_bytecode(arena, name, a.flat.bytes + code.start, (size_t)code.count, module, error));
    a.module = *module;
    a.entry = module_function(*module, "main");
    if (!a.entry)
        return fail_damaged(&a);
    TRY(choose_platform(&a));
    return restore_arguments(&a);
}
