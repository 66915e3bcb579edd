#include "emit/c/dialect.h"

#include <inttypes.h>

/* Elements of 32 and 64 bits lie in memory as they are held, and narrower ones as unsigned bits. */
static CType stored_type(const CPrinter *p, Element element, bool is_vector)
{
    CType held = c_type(p, element, is_vector);
    return element_bits(element) < 32 ? c_with(held, 'u', 8 * element_bytes(element)) : held;
}

static bool converts_halves_directly(const CPrinter *p, CType stored, Element element)
{
    return element == ELEMENT_F16 && stored.width == 16 && stored.lanes > 1 && !p->exposes_halves;
}

static CValue from_stored(CPrinter *p, CValue stored, Element element)
{
    if (converts_halves_directly(p, stored.type, element))
        return c_pattern(p, c_with(stored.type, 'f', 32), "load_half_u16xN($0)", &stored);
    return element_bits(element) < 32
               ? c_decode(p, c_cast(p, stored, 'u', c_least_width(p, stored.type)), element)
               : stored;
}

void c_declare_buffer(CPrinter *p, const KernelBuffer *buffer)
{
    Arena *arena = p->base.arena;
    const char *type = c_type_name(p, stored_type(p, buffer->element, false));
    const char *place =
        buffer->space == SPACE_SCRATCH
            ? arena_printf(arena, "(void *)((char *)scratch + %" PRId64 ")", buffer->offset)
            : arena_printf(arena, "arguments[%d]", buffer->argument);
    printer_line(&p->base, "%s%s_memory *%s = %s;",
                 buffer->is_written || buffer->space == SPACE_SCRATCH ? "" : "const ", type,
                 printer_buffer(&p->base, buffer), place);
}

/* The element or the contiguous vector at the instruction's index, as an lvalue. */
static CValue place(CPrinter *p, const Instr *access, CType stored)
{
    const char *buffer = printer_buffer(&p->base, access->buffer);
    const char *index = printer_index(&p->base, access->index);
    if (stored.lanes == 1)
        return c_printf(p, stored, "%s[%s]", buffer, index);
    return c_printf(p, stored, "*(%s_memory *)&%s[%s]", c_type_name(p, stored), buffer, index);
}

/* A pointer that may be out of bounds. */
static CValue address(CPrinter *p, const Instr *access)
{
    return c_printf(p, (CType){0}, "address(%s, %s, %d)", printer_buffer(&p->base, access->buffer),
                    printer_index(&p->base, access->index), element_bytes(access->buffer->element));
}

/* As far as the second cache. */
void c_prefetch(CPrinter *p, const Instr *prefetch)
{
    printer_line(&p->base, "__builtin_prefetch(%s, 0, 2);", address(p, prefetch).text);
}

static bool has_vector_mask(const Instr *access)
{
    return access->mask && access->mask->is_vector;
}

static CValue mask_for(CPrinter *p, const Instr *access, CType stored)
{
    bool is_own_width = stored.width == 64 || p->base.kernel->packed_bits;
    return c_cast(p, c_value(p, access->mask), 'i', is_own_width ? stored.width : 32);
}

/* How many leading lanes a constant mask leaves on; 0 for a mask of any other form. */
static int64_t leading_lanes(const CPrinter *p, const Instr *mask)
{
    const Index *test = mask && mask->kind == INSTR_TEST ? mask->index : NULL;
    bool is_prefix = test && test->term_count == 1 && test->terms[0].factor == -1 &&
                     test->terms[0].atom == p->base.kernel->lane;
    return is_prefix && test->min < 0 && test->max >= 0 ? test->constant + 1 : 0;
}

/* Fills the first `count` lanes. Narrow elements go straight into wide lanes. */
static CValue gather(CPrinter *p, const Instr *load, CType stored, const char **indices, int count)
{
    CType type = stored.width < 32 ? c_with(stored, 'u', c_least_width(p, stored)) : stored;
    const char *buffer = printer_buffer(&p->base, load->buffer);
    Text lanes = {.arena = p->base.arena};
    for (int k = 0; k < count; k++)
        text_printf(&lanes, "%s%s[%s]", k ? ", " : "", buffer, indices[k]);
    return c_printf(p, type, "(%s){%s}", c_type_name(p, type), text_string(&lanes));
}

/* Rather than branch for each lane, those that are off read the first element, which exists if any
 * lane is on, and discard it. */
static CValue gather_masked(CPrinter *p, const Instr *load, CType stored)
{
    CValue wanted = c_vector_index(p, load->index), mask = c_value(p, load->mask);
    CValue operands[] = {c_cast(p, mask, 'i', wanted.type.width), wanted};
    CValue safe = c_named(p, c_pattern(p, wanted.type, "$0 & $1", operands));
    const char **indices = NEW_ARRAY(p->base.arena, const char *, stored.lanes);
    for (int k = 0; k < stored.lanes; k++)
        indices[k] = arena_printf(p->base.arena, "%s[%d]", safe.text, k);
    CValue lanes = gather(p, load, stored, indices, stored.lanes);
    CValue choice[] = {c_pattern(p, mask.type, "any_iWxN($0)", &mask), mask_for(p, load, stored),
                       lanes};
    return c_pattern(p, lanes.type, "$0 ? (tWxN)($1 & (iWxN)$2) : (tWxN){0}", choice);
}

static const char **consecutive_indices(CPrinter *p, const Index *first, int count)
{
    const char **indices = NEW_ARRAY(p->base.arena, const char *, count);
    for (int k = 0; k < count; k++)
        indices[k] = arena_printf(p->base.arena, "%s + %d", printer_index(&p->base, first), k);
    return indices;
}

/* No processor before AVX-512 masks such narrow accesses, so most go lane by lane. */
static CValue load_packed_masked(CPrinter *p, const Instr *load, CType stored)
{
    Arena *arena = p->base.arena;
    int64_t leading = load->is_contiguous ? leading_lanes(p, load->mask) : 0;
    if (leading)
        return c_pattern(p, stored,
                         arena_printf(arena, "load_leading_uWxN($0, %" PRId64 ")", leading),
                         (CValue[]){address(p, load)});
    if (load->is_contiguous)
        return c_pattern(p, stored, "load_packed_uWxN($0, $1)",
                         (CValue[]){address(p, load), mask_for(p, load, stored)});
    const char **indices = c_lane_indices(p, load->index),
               *buffer = printer_buffer(&p->base, load->buffer);
    Text lanes = {.arena = arena};
    for (int k = 0; k < stored.lanes; k++)
        text_printf(&lanes, "%s%s[%d] ? %s[%s] : 0", k ? ", " : "", c_value(p, load->mask).text, k,
                    buffer, indices[k]);
    return c_printf(p, stored, "(%s){%s}", c_type_name(p, stored), text_string(&lanes));
}

static CValue load_stored(CPrinter *p, const Instr *load, CType stored)
{
    bool is_scattered = load->is_vector && !load->is_contiguous;
    if (p->base.kernel->packed_bits && has_vector_mask(load))
        return load_packed_masked(p, load, stored);
    if (is_scattered && has_vector_mask(load))
        return gather_masked(p, load, stored);
    if (is_scattered)
        return gather(p, load, stored, c_lane_indices(p, load->index), stored.lanes);
    if (!has_vector_mask(load))
        return place(p, load, stored);
    int leading = (int)leading_lanes(p, load->mask);
    if (leading && stored.width < 32)
        return gather(p, load, stored, consecutive_indices(p, load->index, leading), leading);
    CValue operands[] = {address(p, load), mask_for(p, load, stored)};
    CType bits = c_with(stored, 'u', stored.width);
    return c_bitcast(p, c_pattern(p, bits, "load_masked_uWxN($0, $1)", operands), stored.letter);
}

CValue c_load(CPrinter *p, const Instr *load)
{
    ENSURE(p->base.arena, load->element == load->buffer->element);
    CValue stored = load_stored(p, load, stored_type(p, load->element, load->is_vector));
    if (load->mask && !load->mask->is_vector)
        stored = c_pattern(p, stored.type, "$0 ? (tWxN)$1 : (tWxN){0}",
                           (CValue[]){c_value(p, load->mask), stored});
    return from_stored(p, stored, load->element);
}

static void scatter(CPrinter *p, const Instr *store, CValue bits)
{
    const char *lanes = c_named(p, bits).text, *buffer = printer_buffer(&p->base, store->buffer);
    const char **indices = c_lane_indices(p, store->index);
    for (int k = 0; k < bits.type.lanes; k++) {
        const char *guard = "";
        if (has_vector_mask(store))
            guard = arena_printf(p->base.arena, "if (%s[%d]) ", c_value(p, store->mask).text, k);
        printer_line(&p->base, "%s%s[%s] = %s[%d];", guard, buffer, indices[k], lanes, k);
    }
}

static void store_together(CPrinter *p, const Instr *store, CValue stored)
{
    CType type = stored.type, words = {'f', 32, type.lanes * type.width / 32};
    CValue statement;
    int64_t leading = leading_lanes(p, store->mask);
    if (leading) {
        if (type.letter == 'f')
            stored = c_pattern(p, type, "detach_fWxN($0)", &stored);
        /* Masked stores are slow on some processors; this becomes a few narrow ones. */
        statement = c_printf(p, type, "__builtin_memcpy(%s, (%s[]){%s}, %" PRId64 ")",
                             address(p, store).text, c_type_name(p, type), stored.text,
                             leading * type.width / 8);
    } else if (has_vector_mask(store)) {
        CValue operands[] = {address(p, store), mask_for(p, store, type),
                             c_bitcast(p, stored, 'u')};
        statement = c_pattern(p, type,
                              p->base.kernel->packed_bits ? "store_packed_uWxN($0, $1, $2)"
                                                          : "store_masked_uWxN($0, $1, $2)",
                              operands);
    } else if (store->is_streaming && words.lanes >= 4) {
        CValue operands[] = {address(p, store), stored};
        statement = c_pattern(p, words, "store_streaming_f32xN($0, (f32xN)$1)", operands);
        p->has_streamed = true;
    } else {
        statement = c_printf(p, type, "%s = %s", place(p, store, type).text, stored.text);
    }
    printer_line(&p->base, "%s;", statement.text);
}

void c_store(CPrinter *p, const Instr *store)
{
    const Instr *value = store->args[0];
    ENSURE(p->base.arena, value->element == store->buffer->element);
    bool is_guarded = store->mask && !store->mask->is_vector;
    if (is_guarded) {
        printer_line(&p->base, "if (%s) {", c_value(p, store->mask).text);
        p->base.depth++;
    }
    CType stored = stored_type(p, value->element, value->is_vector);
    CValue bits = c_value(p, value);
    if (converts_halves_directly(p, stored, value->element))
        bits = c_pattern(p, stored, "store_half_f32xN($0)", &bits);
    else if (stored.width < 32)
        bits = c_encode(p, bits, value->element);
    if (value->is_vector && !store->is_contiguous)
        scatter(p, store, bits);
    else
        store_together(p, store, c_cast(p, bits, stored.letter, stored.width));
    if (is_guarded) {
        p->base.depth--;
        printer_line(&p->base, "}");
    }
}
