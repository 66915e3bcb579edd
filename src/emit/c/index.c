/* Indices that vary by lane. Vector arithmetic is spent only on the terms that do. */
#include "emit/c/dialect.h"

#include "base/arith.h"

#include <inttypes.h>
#include <math.h>

/* An index as uniform + stride * lane + irregular. Neither sum is interned. */
typedef struct Parts {
    Index uniform, irregular;
    int64_t stride;
} Parts;

static bool is_vector_variable(void *context, const Index *variable)
{
    const Instr *source = variable->source;
    return source ? source->is_vector : variable == ((const Kernel *)context)->lane;
}

bool c_varies_by_lane(const CPrinter *p, const Index *index)
{
    return index_any_variable(index, is_vector_variable, (void *)p->base.kernel);
}

static Parts split(CPrinter *p, const Index *index)
{
    bool is_sum = index->kind == INDEX_SUM;
    int count = is_sum ? index->term_count : 1;
    IndexTerm *uniform = NEW_ARRAY(p->base.arena, IndexTerm, count);
    IndexTerm *irregular = NEW_ARRAY(p->base.arena, IndexTerm, count);
    Parts parts = {.uniform = {.constant = is_sum ? index->constant : 0, .terms = uniform},
                   .irregular = {.terms = irregular}};
    for (int t = 0; t < count; t++) {
        IndexTerm term = is_sum ? index->terms[t] : (IndexTerm){1, index};
        if (term.atom == p->base.kernel->lane)
            parts.stride = term.factor;
        else if (c_varies_by_lane(p, term.atom))
            irregular[parts.irregular.term_count++] = term;
        else
            uniform[parts.uniform.term_count++] = term;
    }
    return parts;
}

static int width_for(const Index *index)
{
    return index->min >= INT32_MIN && index->max <= INT32_MAX ? 32 : 64;
}

static int64_t wrapped(int64_t value, int width)
{
    return width == 32 ? (int32_t)value : value;
}

static CValue vector_atom(CPrinter *p, const Index *atom)
{
    if (atom->kind == INDEX_VARIABLE)
        return c_value(p, atom->source);
    CValue operands[] = {c_vector_index(p, atom->left), {.text = NULL}};
    if (atom->kind == INDEX_MIN || atom->kind == INDEX_MAX) {
        operands[1] = c_vector_index(p, atom->right);
        int width = (int)max_i64(operands[0].type.width, operands[1].type.width);
        for (int at = 0; at < 2; at++)
            operands[at] = c_cast(p, operands[at], 'i', width);
        return c_pattern(p, operands[0].type,
                         atom->kind == INDEX_MIN ? "minimum_iWxN($0, $1)" : "maximum_iWxN($0, $1)",
                         operands);
    }
    bool is_signed = atom->left->min < 0, is_div = atom->kind == INDEX_DIV;
    operands[0] = c_cast(p, operands[0], is_signed ? 'i' : 'u',
                         atom->constant > INT32_MAX ? 64 : operands[0].type.width);
    operands[1].text = arena_printf(p->base.arena, "%" PRId64, atom->constant);
    const char *pattern = is_div ? "$0 / $1" : "$0 % $1";
    if (is_signed)
        pattern = is_div ? "floor_div_iWxN($0, $1)" : "floor_mod_iWxN($0, $1)";
    return c_pattern(p, operands[0].type, pattern, operands);
}

static void add_term(CPrinter *p, CValue *sum, CValue term)
{
    *sum = sum->text ? c_printf(p, sum->type, "%s + %s", sum->text, term.text) : term;
}

/* Sums wrap, so only the whole needs to fit the width. */
static CValue vector_sum(CPrinter *p, const Parts *parts, int width)
{
    CType type = {'u', width, p->base.kernel->lanes};
    CValue sum = {type, NULL};
    for (int t = 0; t < parts->irregular.term_count; t++) {
        IndexTerm term = parts->irregular.terms[t];
        CValue factors[] = {c_cast(p, vector_atom(p, term.atom), 'u', width),
                            c_printf(p, type, "(u%d)%" PRId64, width, wrapped(term.factor, width))};
        add_term(p, &sum, c_pattern(p, type, term.factor == 1 ? "$0" : "$0 * $1", factors));
    }
    if (parts->stride) {
        Text steps = {.arena = p->base.arena};
        for (int k = 0; k < type.lanes; k++)
            text_printf(&steps, "%s%" PRId64, k ? ", " : "", wrapped(k * parts->stride, width));
        add_term(p, &sum, c_printf(p, type, "(%s){%s}", c_type_name(p, type), text_string(&steps)));
    }
    if (parts->uniform.term_count || parts->uniform.constant || !sum.text) {
        CValue uniform = {{'i', 64, 1}, printer_index(&p->base, &parts->uniform)};
        add_term(p, &sum, c_splat(p, c_cast(p, uniform, 'u', width), type.lanes));
    }
    return c_bitcast(p, sum, 'i');
}

CValue c_vector_index(CPrinter *p, const Index *index)
{
    if (index->kind == INDEX_VARIABLE && index->source && c_varies_by_lane(p, index))
        return c_cast(p, c_value(p, index->source), 'i', width_for(index));
    Parts parts = split(p, index);
    return vector_sum(p, &parts, width_for(index));
}

/* The least width that holds the varying part of an index. */
static int offset_width(const Parts *parts, int lanes)
{
    double reach = (double)imaxabs(parts->stride) * lanes;
    for (int t = 0; t < parts->irregular.term_count; t++) {
        IndexTerm term = parts->irregular.terms[t];
        reach += fabs((double)term.factor) *
                 fmax(fabs((double)term.atom->min), fabs((double)term.atom->max));
    }
    return reach <= INT32_MAX ? 32 : 64;
}

const char **c_lane_indices(CPrinter *p, const Index *index)
{
    Arena *arena = p->base.arena;
    int lanes = p->base.kernel->lanes;
    Parts parts = split(p, index);
    const char *base = printer_declare(&p->base, "i64", printer_index(&p->base, &parts.uniform));
    const char *offsets = NULL;
    parts.uniform = (Index){0};
    if (parts.irregular.term_count)
        offsets = c_named(p, vector_sum(p, &parts, offset_width(&parts, lanes))).text;
    const char **indices = NEW_ARRAY(arena, const char *, lanes);
    for (int k = 0; k < lanes; k++)
        indices[k] = offsets ? arena_printf(arena, "%s + %s[%d]", base, offsets, k)
                             : arena_printf(arena, "%s + %" PRId64, base, k * parts.stride);
    return indices;
}

CValue c_packed_test(CPrinter *p, const Index *index)
{
    CType type = c_type(p, ELEMENT_BOOL, true);
    Parts parts = split(p, index);
    if (!parts.irregular.term_count && imaxabs(parts.stride) == 1) {
        CValue uniform = {.text = printer_index(&p->base, &parts.uniform)};
        return c_pattern(p, type,
                         parts.stride > 0 ? "lanes_from_iWxN(-$0)" : "~lanes_from_iWxN($0 + 1)",
                         &uniform);
    }
    const char **indices = c_lane_indices(p, index);
    Text lanes = {.arena = p->base.arena};
    for (int k = 0; k < type.lanes; k++)
        text_printf(&lanes, "%s-(%s >= 0)", k ? ", " : "", indices[k]);
    return c_printf(p, type, "(%s){%s}", c_type_name(p, type), text_string(&lanes));
}
