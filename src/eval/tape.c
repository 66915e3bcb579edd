#include "eval/tape.h"

#include "base/arith.h"
#include "base/table.h"
#include "eval/array.h"
#include "eval/sum.h"

/* Every computed value has a place of its own on the stack. */
enum { MOST_STACK_BYTES = 16 << 10 };

typedef struct Place {
    enum { ON_STACK, IN_ARGUMENT, IN_CONSTANT } kind;
    int offset; /* or the argument's number */
    const char *constant;
} Place;

typedef struct Entry {
    enum { ENTRY_MAP, ENTRY_GATHER, ENTRY_FOLD, ENTRY_DOT } kind;
    Place operands[3];
    int operand_count, offset;
    Element element;
    int size, count; /* of the result's elements */
    Formula formula;
    int steps[3];         /* of a map: the bytes from each operand's element to its next */
    const int *positions; /* of a gather */
    /* A fold's and a dot's operands are rows of this length; each batch has so many of them. */
    int length, left_rows, right_rows;
} Entry;

typedef struct Output {
    Place place;
    size_t bytes;
} Output;

struct Tape {
    VEC(Entry) entries;
    VEC(Output) outputs;
    int argument_count;
    int64_t stack_bytes;
};

typedef struct Recorder {
    Arena *arena;
    const Target *target;
    Tape *tape;
    PointerMap places; /* by Value */
} Recorder;

static Place place_of(const Recorder *r, const Value *value)
{
    return *(const Place *)map_get(&r->places, value);
}

static Place add_entry(Recorder *r, Entry entry, Type type)
{
    entry.offset = (int)r->tape->stack_bytes;
    entry.element = type.element;
    entry.size = element_bytes(type.element);
    entry.count = (int)type_count(type);
    r->tape->stack_bytes += round_up(type_bytes(type), sizeof(Scalar));
    vec_push(r->arena, &r->tape->entries, entry);
    return (Place){ON_STACK, entry.offset, NULL};
}

/* The elements of `source` that a view of the shape of `type` shows. */
static Place gather(Recorder *r, const Value *source, Type type, const View *view)
{
    int *positions = NEW_ARRAY(r->arena, int, type_count(type)), count = 0;
    int64_t index[MAX_RANK] = {0};
    bool moves = false;
    do {
        positions[count] = (int)view_position(view, type.rank, index);
        moves |= positions[count] != count;
        count++;
    } while (next_index(type.rank, type.dims, index));
    Entry entry = {ENTRY_GATHER, {place_of(r, source)}, 1, .positions = positions};
    return moves ? add_entry(r, entry, type) : entry.operands[0];
}

/* With the axes in `first` outermost, those in `last` innermost, and the rest between them. */
static Place arrange(Recorder *r, const Value *source, Ints first, Ints last)
{
    Type type = source->type;
    int64_t order[MAX_RANK] = {0}, dims[MAX_RANK];
    int placed = 0;
    FOR_EACH (axis, first)
        order[placed++] = axis;
    for (int d = 0; d < type.rank; d++)
        if (ints_find(first, d) < 0 && ints_find(last, d) < 0)
            order[placed++] = d;
    FOR_EACH (axis, last)
        order[placed++] = axis;
    View dense = view_dense(type), view = {0};
    for (int d = 0; d < type.rank; d++) {
        dims[d] = type.dims[order[d]];
        view.strides[d] = dense.strides[order[d]];
    }
    type.dims = dims;
    return gather(r, source, type, &view);
}

static Place record_view(Recorder *r, const Node *node)
{
    const Value *source = node_operand(node, 0);
    View dense = view_dense(source->type), view = {0};
    for (int d = 0; d < source->type.rank; d++) {
        if (node->op == OP_SLICE) {
            view.offset += dense.strides[d] * node_int_at(node, KEY_START_INDICES, d, 0);
            if (node_result(node, 0)->type.dims[d] > 1)
                view.strides[d] = dense.strides[d] * node_int_at(node, KEY_STRIDES, d, 1);
        } else if (source->type.dims[d] > 1) {
            view.strides[node_ints(node, KEY_BROADCAST_DIMENSIONS).items[d]] = dense.strides[d];
        }
    }
    return gather(r, source, node_result(node, 0)->type, &view);
}

static Place record_constant(Recorder *r, const Value *value)
{
    char *constant = NEW_ARRAY(r->arena, char, type_bytes(value->type));
    literal_expand(value_literal(value), constant);
    return (Place){IN_CONSTANT, 0, constant};
}

static Place record_map(Recorder *r, const Node *node)
{
    Entry entry = {ENTRY_MAP, .operand_count = node->operands.count,
                   .formula = formula_of(node, r->target)};
    FOR_EACH (operand, node->operands) {
        entry.operands[operand_at] = place_of(r, operand);
        entry.steps[operand_at] = operand->type.rank ? element_bytes(operand->type.element) : 0;
    }
    return add_entry(r, entry, node_result(node, 0)->type);
}

/* The operation that is all that a reduction's body does, to its parameters in order; or NULL. */
static const Node *plain_combiner(const Node *node)
{
    const Region *body = node->regions.items[0];
    const Node *only = body->nodes.count == 1 ? body->nodes.items[0] : NULL;
    bool is_plain = only && op_has(only->op, TRAIT_ELEMENTWISE) && only->operands.count == 2 &&
                    node_operand(only, 0) == body->parameters.items[0] &&
                    node_operand(only, 1) == body->parameters.items[1] &&
                    body->results.items[0] == node_result(only, 0);
    return is_plain ? only : NULL;
}

static Place record_fold(Recorder *r, const Node *node)
{
    const Value *input = node_operand(node, 0), *result = node_result(node, 0);
    int64_t reduced[MAX_RANK];
    int count = 0;
    for (int d = 0; d < input->type.rank; d++)
        if (ints_find(node_ints(node, KEY_DIMENSIONS), d) >= 0)
            reduced[count++] = d;
    Place rows = arrange(r, input, (Ints){0}, (Ints){reduced, count});
    Entry entry = {ENTRY_FOLD,
                   {rows, place_of(r, node_operand(node, 1))},
                   2,
                   .formula = formula_of(plain_combiner(node), r->target),
                   .length = (int)(type_count(input->type) / type_count(result->type))};
    return add_entry(r, entry, result->type);
}

static Place record_dot(Recorder *r, const Node *node)
{
    const Value *left = node_operand(node, 0), *right = node_operand(node, 1);
    Ints batching = node_ints(node, KEY_LHS_BATCHING_DIMENSIONS);
    Ints contracting = node_ints(node, KEY_LHS_CONTRACTING_DIMENSIONS);
    int64_t batches = 1, length = 1;
    FOR_EACH (axis, batching)
        batches *= left->type.dims[axis];
    FOR_EACH (axis, contracting)
        length *= left->type.dims[axis];
    Entry entry = {ENTRY_DOT, .operand_count = 2, .length = (int)length,
                   .left_rows = (int)(type_count(left->type) / batches / length),
                   .right_rows = (int)(type_count(right->type) / batches / length)};
    entry.operands[0] = arrange(r, left, batching, contracting);
    entry.operands[1] = arrange(r, right, node_ints(node, KEY_RHS_BATCHING_DIMENSIONS),
                                node_ints(node, KEY_RHS_CONTRACTING_DIMENSIONS));
    return add_entry(r, entry, node_result(node, 0)->type);
}

static Place record_node(Recorder *r, const Node *node)
{
    switch (node->op) {
    case OP_CONSTANT: return record_constant(r, node_result(node, 0));
    case OP_RESHAPE: return place_of(r, node_operand(node, 0));
    case OP_TRANSPOSE:
        return arrange(r, node_operand(node, 0), node_ints(node, KEY_PERMUTATION), (Ints){0});
    case OP_BROADCAST_IN_DIM:
    case OP_SLICE: return record_view(r, node);
    case OP_REDUCE: return record_fold(r, node);
    case OP_DOT_GENERAL: return record_dot(r, node);
    default: return record_map(r, node);
    }
}

static bool are_small_tensors(Values values)
{
    FOR_EACH (value, values)
        if (!element_is(value->type.element, CLASS_TENSOR) || !type_count(value->type) ||
            type_bytes(value->type) > MOST_STACK_BYTES)
            return false;
    return true;
}

static bool can_record(const Node *node)
{
    if (node->results.count != 1 || !are_small_tensors(node->results))
        return false;
    Element element = node_result(node, 0)->type.element;
    bool keeps_element = true;
    FOR_EACH (operand, node->operands)
        keeps_element &= operand->type.element == element;
    switch (node->op) {
    case OP_CONSTANT:
    case OP_RESHAPE:
    case OP_TRANSPOSE:
    case OP_BROADCAST_IN_DIM:
    case OP_SLICE: return true;
    case OP_REDUCE: return keeps_element && plain_combiner(node);
    case OP_DOT_GENERAL: return keeps_element && (element == ELEMENT_F32 || element == ELEMENT_F64);
    default: return op_has(node->op, TRAIT_ELEMENTWISE);
    }
}

const Tape *tape_record(Arena *arena, const Function *function, const Target *target)
{
    const Region *body = function->body;
    if (!are_small_tensors(body->parameters))
        return NULL;
    FOR_EACH (node, body->nodes)
        if (!can_record(node))
            return NULL;
    Recorder r = {arena, target, .tape = NEW(arena, Tape)};
    r.tape->argument_count = body->parameters.count;
    FOR_EACH (parameter, body->parameters) {
        Place place = {IN_ARGUMENT, parameter_at, NULL};
        map_set(arena, &r.places, parameter, COPY_ARRAY(arena, &place, 1));
    }
    FOR_EACH (node, body->nodes) {
        Place place = record_node(&r, node);
        map_set(arena, &r.places, node_result(node, 0), COPY_ARRAY(arena, &place, 1));
        if (r.tape->stack_bytes > MOST_STACK_BYTES)
            return NULL;
    }
    FOR_EACH (result, body->results) {
        Output output = {place_of(&r, result), (size_t)type_bytes(result->type)};
        vec_push(arena, &r.tape->outputs, output);
    }
    return r.tape;
}

static void play_gather(const Entry *entry, char *result, const char *source)
{
    for (int at = 0; at < entry->count; at++, result += entry->size)
        copy_element(result, source + (ptrdiff_t)entry->positions[at] * entry->size, entry->size);
}

static void play_fold(const Entry *entry, char *result, const char *rows, const char *initial)
{
    const ptrdiff_t size = entry->size;
    for (int at = 0; at < entry->count; at++, result += size, rows += entry->length * size) {
        if (accumulates_wide(&entry->formula)) {
            Scalar start = scalar_load(entry->element, initial);
            scalar_store(
                entry->element, result,
                sum_elements(entry->formula.op, entry->element, start, rows, entry->length));
            continue;
        }
        copy_element(result, initial, entry->size);
        for (int term = 0; term < entry->length; term++)
            formula_apply(&entry->formula, result, (const void *[]){result, rows + term * size});
    }
}

static void play_dot(const Entry *entry, char *result, const char *left, const char *right)
{
    const ptrdiff_t row_bytes = (ptrdiff_t)entry->length * entry->size;
    const char *end = result + (ptrdiff_t)entry->count * entry->size;
    for (; result < end; right += entry->right_rows * row_bytes)
        for (int row = 0; row < entry->left_rows; row++, left += row_bytes)
            for (int column = 0; column < entry->right_rows; column++, result += entry->size)
                scalar_store(
                    entry->element, result,
                    sum_products(entry->element, left, right + column * row_bytes, entry->length));
}

static const char *locate(const Place *place, const char *stack, void *const *buffers)
{
    return place->kind == ON_STACK      ? stack + place->offset
           : place->kind == IN_ARGUMENT ? buffers[place->offset]
                                        : place->constant;
}

void tape_play(const Tape *tape, void *const *buffers)
{
    alignas(Scalar) char stack[MOST_STACK_BYTES];
    for (int at = 0; at < tape->entries.count; at++) {
        const Entry *entry = &tape->entries.items[at];
        const void *operands[3] = {stack, stack, stack};
        for (int k = 0; k < entry->operand_count; k++)
            operands[k] = locate(&entry->operands[k], stack, buffers);
        char *result = stack + entry->offset;
        switch (entry->kind) {
        case ENTRY_MAP:
            formula_map(&entry->formula, result, operands, entry->steps, entry->count, true);
            break;
        case ENTRY_GATHER: play_gather(entry, result, operands[0]); break;
        case ENTRY_FOLD: play_fold(entry, result, operands[0], operands[1]); break;
        case ENTRY_DOT: play_dot(entry, result, operands[0], operands[1]); break;
        }
    }
    for (int at = 0; at < tape->outputs.count; at++) {
        const Output *output = &tape->outputs.items[at];
        memcpy(buffers[tape->argument_count + at], locate(&output->place, stack, buffers),
               output->bytes);
    }
}
