/* One function out of many. Each value of the source stands for the list of its tuple's leaves. */
#include "base/hash.h"
#include "base/table.h"
#include "ir/build.h"
#include "simplify/passes.h"

#include <string.h>

typedef struct Inliner {
    Module *module;
    Arena *scratch;
    Table functions;
    Values *leaves; /* by the id of a source value */

    const Location *call; /* whose callee is being copied, if any is */
    Error *error;
} Inliner;

/* A region being walked. Calls may nest to any depth, so frames are kept on the heap. */
typedef struct Frame {
    const Region *region;
    const Node *call;
    const Location *location; /* for nodes that have none */
    int next;
} Frame;

typedef VEC(Frame) Frames;

static uint64_t name_hash(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_name(const void *function, const void *name)
{
    return strcmp(((const Function *)function)->name, name) == 0;
}

static bool is_erf(const Node *node)
{
    return node->op == OP_COMPOSITE && strcmp(node_string(node, KEY_NAME), op_name(OP_ERF)) == 0 &&
           node->operands.count == 1 && node->results.count == 1 &&
           element_is(node_operand(node, 0)->type.element, CLASS_FLOAT) &&
           type_equal(node_operand(node, 0)->type, node_result(node, 0)->type);
}

static bool is_top_k(const Node *node)
{
    if (node->op != OP_COMPOSITE || strcmp(node_string(node, KEY_NAME), op_name(OP_TOP_K)) != 0 ||
        node->operands.count != 1 || node->results.count != 2)
        return false;
    Type operand = node_operand(node, 0)->type, values = node_result(node, 0)->type;
    int last = operand.rank - 1;
    if (last < 0 || !element_is(operand.element, CLASS_LOGICAL | CLASS_FLOAT) ||
        values.element != operand.element || values.rank != operand.rank ||
        !type_equal(node_result(node, 1)->type, type_with_element(values, ELEMENT_I32)))
        return false;
    return memcmp(values.dims, operand.dims, (size_t)last * sizeof *values.dims) == 0 &&
           values.dims[last] <= operand.dims[last] && operand.dims[last] <= INT32_MAX;
}

/* The body that replaces `node`, or NULL if it stays one operation. */
static const Region *callee_body(const Inliner *in, const Node *node)
{
    if (node->op != OP_CALL && (node->op != OP_COMPOSITE || is_erf(node) || is_top_k(node)))
        return NULL;
    const char *name = node_string(node, node->op == OP_CALL ? KEY_CALLEE : KEY_DECOMPOSITION);
    const Function *callee = table_find(&in->functions, name_hash(name), has_name, name);
    ENSURE(in->scratch, callee);
    return callee->body;
}

/* Walks as copy_region will, but builds nothing, so that a refusal is quick. */
static Status check_nesting(Inliner *in, const Region *region, int depth, Frames *frames)
{
    int base = frames->count;
    vec_push(in->scratch, frames, (Frame){.region = region});
    while (frames->count > base) {
        Frame *frame = &vec_last(*frames);
        if (frame->next == frame->region->nodes.count) {
            frames->count--;
            continue;
        }
        const Node *node = frame->region->nodes.items[frame->next++];

        if (node->regions.count && depth + 1 >= MAX_NESTING)
            return fail_at(in->error, ERR_UNSUPPORTED, node,
                           "with calls inlined, regions would nest more than %d deep", MAX_NESTING);
        FOR_EACH (inner, node->regions)
            TRY(check_nesting(in, inner, depth + 1, frames));
        const Region *body = callee_body(in, node);
        if (body)
            vec_push(in->scratch, frames, (Frame){.region = body});
    }
    return OK;
}

static int leaf_count(Type type)
{
    int count = type.element != ELEMENT_TUPLE;
    for (int m = 0; m < type.member_count; m++)
        count += leaf_count(type.members[m]);
    return count;
}

static Values leaves_of(const Inliner *in, Arena *arena, Values sources)
{
    Values all = {0};
    FOR_EACH (source, sources)
        FOR_EACH (leaf, in->leaves[source->id])
            vec_push(arena, &all, leaf);
    return all;
}

/* Deals `leaves` out to `sources`, in order. */
static void bind(Inliner *in, Values sources, Values leaves)
{
    int at = 0;
    FOR_EACH (source, sources) {
        int count = leaf_count(source->type);
        in->leaves[source->id] = (Values){count ? leaves.items + at : NULL, count, count};
        at += count;
    }
}

/* Adds a result of `node` for each leaf of `type`, or with no node a parameter of `region`. */
static void add_leaves(Module *module, Region *region, Node *node, Type type)
{
    for (int m = 0; m < type.member_count; m++)
        add_leaves(module, region, node, type.members[m]);
    if (type.element == ELEMENT_TUPLE)
        return;
    if (node)
        node_add_result(module, node, type);
    else
        region_add_parameter(module, region, type);
}

static void unpack(Inliner *in, Builder *b, Value *value, Values *leaves)
{
    if (value->type.element != ELEMENT_TUPLE)
        vec_push(in->scratch, leaves, value);
    for (int m = 0; m < value->type.member_count; m++) {
        Node *node = draft_node(b, OP_GET_TUPLE_ELEMENT, &value, 1);
        draft_attr(b, node, attr_int(KEY_INDEX, m));
        node_add_result(b->module, node, value->type.members[m]);
        unpack(in, b, build_node(b, node).items[0], leaves);
    }
}

static void bind_packed(Inliner *in, Builder *b, Values sources, Values packed)
{
    Values leaves = {0};
    FOR_EACH (value, packed)
        unpack(in, b, value, &leaves);
    bind(in, sources, leaves);
}

static Value *pack(Builder *b, Type type, Values leaves, int *next)
{
    if (type.element != ELEMENT_TUPLE)
        return leaves.items[(*next)++];
    Node *node = draft_node(b, OP_TUPLE, NULL, 0);
    for (int m = 0; m < type.member_count; m++)
        vec_push(b->module->arena, &node->operands, pack(b, type.members[m], leaves, next));
    node_add_result(b->module, node, type);
    return build_node(b, node).items[0];
}

static Values packed_values(const Inliner *in, Builder *b, Values sources)
{
    Values packed = {0};
    FOR_EACH (source, sources)
        vec_push(b->module->arena, &packed,
                 pack(b, source->type, in->leaves[source->id], &(int){0}));
    return packed;
}

static void select_member(Inliner *in, const Node *node)
{
    const Value *tuple = node_operand(node, 0);
    Values rest = in->leaves[tuple->id];
    for (int m = 0; m < node_int(node, KEY_INDEX); m++)
        for (int skipped = leaf_count(tuple->type.members[m]); skipped; skipped--)
            rest.items++;
    bind(in, node->results, rest);
}

static void copy_nodes(Inliner *in, Builder *b, const Region *region);

static Region *copy_region(Inliner *in, const Region *source, Location location)
{
    Builder b = {in->module, NEW(in->module->arena, Region), location, NULL};
    FOR_EACH (parameter, source->parameters)
        add_leaves(in->module, b.region, NULL, parameter->type);
    bind(in, source->parameters, b.region->parameters);
    copy_nodes(in, &b, source);
    b.region->results = leaves_of(in, in->module->arena, source->results);
    return b.region;
}

static void turn_if_into_case(Builder *b, Node *node)
{
    ENSURE(b->module->arena, node->operands.count == 1 && node->regions.count == 2);
    Region *on_true = node->regions.items[0];
    node->op = OP_CASE;
    node->operands.items[0] = build_convert(b, node_operand(node, 0), ELEMENT_I32);
    node->regions.items[0] = node->regions.items[1];
    node->regions.items[1] = on_true;
}

/* A composite that has not been inlined becomes the operation that it names. */
static Node *draft_copy(Builder *b, const Node *source)
{
    if (!is_top_k(source))
        return is_erf(source) ? draft_node(b, OP_ERF, NULL, 0) : draft_like(b, source, NULL, 0);
    Type values = node_result(source, 0)->type;
    Node *node = draft_node(b, OP_TOP_K, NULL, 0);
    draft_attr(b, node, attr_int(KEY_K, values.dims[values.rank - 1]));
    return node;
}

static void copy_node(Inliner *in, Builder *b, const Node *source)
{
    Arena *arena = in->module->arena;
    bool flattens =
        is_control_flow(source) || source->op == OP_IF || source->op == OP_OPTIMIZATION_BARRIER;
    Node *node = draft_copy(b, source);
    node->operands =
        flattens ? leaves_of(in, arena, source->operands) : packed_values(in, b, source->operands);
    memset(&node->regions, 0, sizeof node->regions);
    FOR_EACH (region, source->regions)
        vec_push(arena, &node->regions, copy_region(in, region, b->location));
    FOR_EACH (result, source->results) {
        if (flattens)
            add_leaves(in->module, NULL, node, result->type);
        else
            node_add_result(in->module, node, result->type);
    }
    if (node->op == OP_IF)
        turn_if_into_case(b, node);
    bind_packed(in, b, source->results, build_node(b, node));
}

static void copy_nodes(Inliner *in, Builder *b, const Region *region)
{
    Frames frames = {0};
    const Location outer = b->location, *outer_call = in->call;
    vec_push(in->scratch, &frames, (Frame){.region = region, .location = &outer});
    while (frames.count) {
        Frame *frame = &vec_last(frames);
        if (frame->next == frame->region->nodes.count) {
            if (frame->call)
                bind(in, frame->call->results, leaves_of(in, in->scratch, frame->region->results));
            frames.count--;
            continue;
        }
        const Node *node = frame->region->nodes.items[frame->next++];
        const Region *body = callee_body(in, node);
        in->call = frame->call ? frame->location : outer_call;
        b->location = node->location.file ? node->location : *frame->location;
        if (node->location.file && in->call)
            b->location.inlined_at = in->call;
        if (body) {
            bind(in, body->parameters, leaves_of(in, in->scratch, node->operands));
            vec_push(in->scratch, &frames,
                     (Frame){body, node, COPY_ARRAY(in->module->arena, &b->location, 1), 0});
        } else if (node->op == OP_TUPLE) {
            bind(in, node->results, leaves_of(in, in->scratch, node->operands));
        } else if (node->op == OP_GET_TUPLE_ELEMENT) {
            select_member(in, node);
        } else {
            copy_node(in, b, node);
        }
    }
    in->call = outer_call;
}

static void replace_body(Inliner *in, Function *entry)
{
    const Region *source = entry->body;
    Builder b = {in->module, NEW(in->module->arena, Region), entry->location, NULL};
    in->leaves = NEW_ARRAY(in->scratch, Values, in->module->value_count);
    FOR_EACH (parameter, source->parameters)
        region_add_parameter(in->module, b.region, parameter->type);
    bind_packed(in, &b, source->parameters, b.region->parameters);
    copy_nodes(in, &b, source);
    b.region->results = packed_values(in, &b, source->results);
    entry->body = b.region;
}

Status inline_calls(Module *module, Function *entry, Error *error)
{
    Inliner in = {module, arena_child(module->arena), .error = error};
    FOR_EACH (function, module->functions)
        table_add(in.scratch, &in.functions, name_hash(function->name), function);
    Status status = check_nesting(&in, entry->body, 0, &(Frames){0});
    if (status == OK)
        replace_body(&in, entry);
    arena_destroy(in.scratch);
    return status;
}

static bool names_functions(const Region *region)
{
    FOR_EACH (node, region->nodes) {
        const Attr *called = attrs_find(node->attrs, KEY_CALLED_COMPUTATIONS);
        if (called && called->members.count)
            return true;
        FOR_EACH (inner, node->regions)
            if (names_functions(inner))
                return true;
    }
    return false;
}

void drop_callees(Module *module, Function *entry)
{
    if (names_functions(entry->body))
        return;
    module->functions.items[0] = entry;
    module->functions.count = 1;
}
