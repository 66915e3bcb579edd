#include "lower/builder.h"

#include "base/hash.h"

#include <string.h>

void builder_start(KernelBuilder *builder, Arena *arena, IndexPool *indices, Kernel *kernel)
{
    *builder = (KernelBuilder){
        .arena = arena, .indices = indices, .kernel = kernel, .root = NEW(arena, Scope)};
    builder->root->block = &kernel->body;
    builder->current = builder->root;
}

Scope *scope_deeper(Scope *a, Scope *b)
{
    return !a || (b && b->depth > a->depth) ? b : a;
}

Scope *scope_open(KernelBuilder *builder, Block *block, bool is_loop)
{
    Scope *parent = builder->current, *scope = NEW(builder->arena, Scope);
    *scope = (Scope){block, parent, parent->depth + 1,
                     is_loop ? parent->depth + 1 : parent->loop_depth, false};
    return builder->current = scope;
}

void scope_close(KernelBuilder *builder)
{
    builder->current->is_closed = true;
    builder->current = builder->current->parent;
}

Instr *instr_create(KernelBuilder *builder, Instr instr, Scope *home)
{
    instr.id = builder->kernel->instr_count++;
    builder->has_vectors |= instr.is_vector;
    vec_push(builder->arena, &builder->homes, home);
    return COPY_ARRAY(builder->arena, &instr, 1);
}

static Instr *append(KernelBuilder *builder, Instr instr, Scope *home)
{
    Instr *created = instr_create(builder, instr, home);
    vec_push(builder->arena, home->block, created);
    return created;
}

Instr *instr_in_place(KernelBuilder *builder, Instr instr)
{
    return append(builder, instr, builder->current);
}

typedef struct Lookup {
    const KernelBuilder *builder;
    const Instr *instr;
    Scope *home;
} Lookup;

static bool is_equal_and_in_sight(const void *entry, const void *key)
{
    const Lookup *lookup = key;
    const Instr *a = entry, *b = lookup->instr;
    if (lookup->builder->homes.items[a->id]->is_closed || a->kind != b->kind ||
        a->element != b->element || a->is_vector != b->is_vector ||
        !scalar_op_equal(a->op, b->op) || a->bits != b->bits ||
        memcmp(a->args, b->args, sizeof a->args) != 0 || a->buffer != b->buffer ||
        a->index != b->index || a->mask != b->mask || a->is_contiguous != b->is_contiguous)
        return false;
    return !a->pattern || memcmp(a->pattern, b->pattern,
                                 (size_t)lookup->builder->kernel->lanes * sizeof(int)) == 0;
}

static bool note_home(void *context, const Index *variable)
{
    Lookup *lookup = context;
    const Instr *source = variable->source;
    if (source)
        lookup->home = scope_deeper(lookup->home, lookup->builder->homes.items[source->id]);
    return false;
}

const Instr *instr_pure(KernelBuilder *builder, Instr instr, Scope *floor)
{
    Lookup lookup = {builder, &instr, scope_deeper(builder->root, floor)};
    uint64_t hash = hash_word(hash_word(instr.kind, instr.op.op), instr.bits);
    hash = hash_pointer(hash_pointer(hash, instr.buffer), instr.index);
    const Instr *operands[] = {instr.args[0], instr.args[1], instr.args[2], instr.mask};
    for (int a = 0; a < COUNT_OF(operands); a++) {
        hash = hash_pointer(hash, operands[a]);
        if (operands[a])
            lookup.home = scope_deeper(lookup.home, builder->homes.items[operands[a]->id]);
    }
    const Instr *known = table_find(&builder->numbered, hash, is_equal_and_in_sight, &lookup);
    if (known)
        return known;
    if (instr.index)
        index_any_variable(instr.index, note_home, &lookup);
    if (instr.pattern)
        instr.pattern = COPY_ARRAY(builder->arena, instr.pattern, builder->kernel->lanes);
    /* Work leaves a branch only to leave a loop. */
    bool stays = lookup.home->depth >= builder->current->loop_depth && instr.kind != INSTR_CONSTANT;
    Instr *created = append(builder, instr, stays ? builder->current : lookup.home);
    table_add(builder->arena, &builder->numbered, hash, created);
    return created;
}

static bool is_vector_data(void *context, const Index *variable)
{
    (void)context;
    return variable->source && ((const Instr *)variable->source)->is_vector;
}

bool index_varies_by_lane(const KernelBuilder *builder, const Index *index)
{
    return index_uses(index, builder->kernel->lane) ||
           index_any_variable(index, is_vector_data, NULL);
}

const Instr *instr_constant(KernelBuilder *builder, Element element, uint64_t bits)
{
    return instr_pure(builder, (Instr){.kind = INSTR_CONSTANT, .element = element, .bits = bits},
                      NULL);
}

const Instr *instr_vector(KernelBuilder *builder, const Instr *value)
{
    if (value->is_vector)
        return value;
    Instr vector = {
        .kind = INSTR_SPLAT, .element = value->element, .is_vector = true, .args = {value}};
    if (value->kind == INSTR_CONSTANT)
        vector = (Instr){.kind = INSTR_CONSTANT,
                         .element = value->element,
                         .is_vector = true,
                         .bits = value->bits};
    return instr_pure(builder, vector, NULL);
}

const Instr *instr_test(KernelBuilder *builder, const Index *test)
{
    return instr_pure(builder,
                      (Instr){.kind = INSTR_TEST,
                              .element = ELEMENT_BOOL,
                              .is_vector = index_varies_by_lane(builder, test),
                              .index = test},
                      NULL);
}

const Instr *instr_apply(KernelBuilder *builder, ScalarOp op, Element element,
                         const Instr *const *args)
{
    Instr instr = {.kind = INSTR_APPLY, .element = element, .op = op};
    for (int a = 0; a < 3 && args[a]; a++)
        instr.is_vector |= args[a]->is_vector;
    for (int a = 0; a < 3 && args[a]; a++)
        instr.args[a] = instr.is_vector ? instr_vector(builder, args[a]) : args[a];
    return instr_pure(builder, instr, NULL);
}

const Instr *instr_select(KernelBuilder *builder, const Instr *mask, const Instr *yes,
                          const Instr *no)
{
    if (!mask || yes == no)
        return yes;
    return instr_apply(builder, (ScalarOp){.op = OP_SELECT}, yes->element,
                       (const Instr *[3]){mask, yes, no});
}

const Instr *instr_and(KernelBuilder *builder, const Instr *a, const Instr *b)
{
    if (!a || !b || a == b)
        return a ? a : b;
    return instr_apply(builder, (ScalarOp){.op = OP_AND}, ELEMENT_BOOL, (const Instr *[3]){a, b});
}

const Instr *instr_extract(KernelBuilder *builder, const Instr *vector, int lane)
{
    if (!vector->is_vector)
        return vector;
    return instr_pure(builder,
                      (Instr){.kind = INSTR_EXTRACT,
                              .element = vector->element,
                              .args = {vector},
                              .bits = (uint64_t)lane},
                      NULL);
}

const Instr *instr_shuffle(KernelBuilder *builder, const Instr *a, const Instr *b,
                           const int *pattern)
{
    Instr instr = {
        .kind = INSTR_SHUFFLE, .element = a->element, .is_vector = true, .pattern = pattern};
    instr.args[0] = instr_vector(builder, a);
    instr.args[1] = instr_vector(builder, b);
    return instr_pure(builder, instr, NULL);
}

Instr access_at(KernelBuilder *builder, InstrKind kind, const KernelBuffer *buffer,
                const Index *index, const Instr *mask)
{
    Instr access = {
        .kind = kind, .element = buffer->element, .buffer = buffer, .index = index, .mask = mask};
    access.is_vector = index_varies_by_lane(builder, index) || (mask && mask->is_vector);
    const Index *first = index_subtract(builder->indices, index, builder->kernel->lane);
    if (access.is_vector && !index_varies_by_lane(builder, first)) {
        access.is_contiguous = true;
        access.index = first;
    }
    return access;
}
