/* One flat function, in which annotations stand only on constraints, edges and the signature. */
#include "ir/annotate.h"
#include "ir/foreign.h"
#include "shard/global.h"
#include "simplify/passes.h"

typedef struct Splicer {
    Global *g;
    Builder builder;
    PointerMap replacements;
    bool is_manual; /* in the older notation, from the first edge on */
    bool is_scalar; /* inside a combiner or comparator, where constraints mean nothing */
} Splicer;

void substitute_values(const PointerMap *replacements, Values values)
{
    for (int at = 0; at < values.count; at++) {
        Value *replacement = map_get(replacements, values.items[at]);
        if (replacement)
            values.items[at] = replacement;
    }
}

static void give(Global *g, const void *subject, Annotation annotation)
{
    map_set(g->scratch, &g->given, subject, COPY_ARRAY(g->scratch, &annotation, 1));
}

static Value *constrain(Splicer *s, Value *value, Annotation annotation)
{
    Value *result = build_sharding_constraint(&s->builder, value, "");
    give(s->g, result, annotation);
    return result;
}

static void replace(Splicer *s, const Value *old, const Value *replacement)
{
    map_set(s->g->scratch, &s->replacements, old, replacement);
}

/* Checks that the manual digits, which must be outermost, turn `outer` into `inner`. */
static Status check_edge(Global *g, const Node *node, const Annotation *a, Type outer, Type inner)
{
    bool fits = outer.element == inner.element && outer.rank == inner.rank &&
                outer.element != ELEMENT_TUPLE;
    for (int d = 0; fits && d < outer.rank; d++) {
        Digits digits = sharding_on(&a->sharding, d), manual = digits;
        manual.count = __builtin_popcount(digits_set(digits) & a->manual);
        fits = !(digits_set(manual) & ~a->manual) &&
               outer.dims[d] == inner.dims[d] * digits_product(a->sharding.mesh, manual);
    }
    if (fits)
        return OK;
    return fail_at(g->error, ERR_INVALID, node,
                   "the manual axes of its sharding, which must come first, do not cut %s into %s",
                   type_string(g->scratch, outer), type_string(g->scratch, inner));
}

static Value *build_edge(Builder *b, const char *target, Value *value, Type type)
{
    Node *node = draft_node(b, OP_CUSTOM_CALL, &value, 1);
    draft_attr(b, node, attr_string(b->module->arena, KEY_CALL_TARGET_NAME, target));
    node_add_result(b->module, node, type);
    return build_node(b, node).items[0];
}

static Status enter_manual(Splicer *s, const Node *node, Value *outer, Annotation a, Value *inner)
{
    TRY(check_edge(s->g, node, &a, outer->type, inner->type));
    replace(s, inner, build_edge(&s->builder, ENTER_MANUAL, constrain(s, outer, a), inner->type));
    return OK;
}

static Status leave_manual(Splicer *s, const Node *node, Value *inner, Annotation a, Value *outer)
{
    TRY(check_edge(s->g, node, &a, outer->type, inner->type));
    Value *result = build_edge(&s->builder, LEAVE_MANUAL, inner, outer->type);
    give(s->g, result, a);
    replace(s, outer, result);
    return OK;
}

static Status splice_nodes(Splicer *s, const Region *source);

static Status splice_manual(Splicer *s, const Node *node)
{
    Annotations ins, outs;
    TRY(read_edge_annotations(s->g, node, KEY_IN_SHARDINGS, &ins));
    TRY(read_edge_annotations(s->g, node, KEY_OUT_SHARDINGS, &outs));
    const Region *body = node->regions.items[0];
    FOR_EACH (in, ins)
        TRY(enter_manual(s, node, node_operand(node, in_at), in, body->parameters.items[in_at]));
    bool was_manual = s->is_manual;
    s->is_manual = true;
    TRY(splice_nodes(s, body));
    s->is_manual = was_manual;
    FOR_EACH (out, outs)
        TRY(leave_manual(s, node, body->results.items[out_at], out, node_result(node, out_at)));
    return OK;
}

/* In the older notation, an edge and the constraint before it say one half each. */
static Status splice_older_edge(Splicer *s, const Node *node, Annotation own)
{
    Value *operand = node_operand(node, 0), *result = node_result(node, 0);
    const Annotation *before = map_get(&s->g->given, operand);
    if (!before || !own.is_given || !operand->node || operand->node->op != OP_SHARDING_CONSTRAINT)
        return fail_at(s->g->error, ERR_INVALID, node, "it and its operand need shardings");
    bool enters = is_marker(node, ENTER_MANUAL);
    s->is_manual = true;
    Annotation outer = enters ? *before : own;
    outer.manual = (enters ? own : *before).manual & ~outer.manual;
    return (enters ? enter_manual : leave_manual)(s, node, node_operand(operand->node, 0), outer,
                                                  result);
}

/* Its uses then see one sharding on every trip, and are resharded once, outside the loop. */
static void capture_unchanged_carries(Splicer *s, const Node *loop)
{
    const Region *body = loop->regions.items[1];
    FOR_EACH (first, loop->operands) {
        if (body->results.items[first_at] != body->parameters.items[first_at])
            continue;
        FOR_EACH (region, loop->regions)
            replace(s, region->parameters.items[first_at], first);
        replace(s, node_result(loop, first_at), first);
    }
}

static Status splice_region(Splicer *s, Region *region, bool is_scalar)
{
    Splicer outer = *s;
    Region source = *region;
    region->nodes = (Region){0}.nodes;
    s->builder.region = region;
    s->is_scalar |= is_scalar;
    TRY(splice_nodes(s, &source));
    s->builder = outer.builder;
    s->is_scalar = outer.is_scalar;
    return OK;
}

static bool only_annotates(const Node *node)
{
    return node->op == OP_SHARDING_CONSTRAINT ||
           (is_annotation(node) && is_marker(node, node_string(node, KEY_CALL_TARGET_NAME)) &&
            type_equal(node_operand(node, 0)->type, node_result(node, 0)->type));
}

static void place_results(Splicer *s, const Node *node, Annotations list)
{
    const Mesh *mesh = list.count ? list.items[0].sharding.mesh : NULL;
    /* Each device would draw numbers of its own. */
    if (node->op == OP_RNG && !s->is_manual && !s->is_scalar)
        mesh = fleet_mesh(&s->g->fleet, NULL, 1, (IntVec){0});
    if (mesh && mesh->size == 1 && !holds_code(node)) {
        give(s->g, node, (Annotation){.sharding.mesh = mesh});
        return;
    }
    FOR_EACH (result, node->results)
        if (list.count && !map_get(&s->replacements, result))
            replace(s, result, constrain(s, result, list.items[result_at]));
}

static Status splice_node(Splicer *s, Node *node)
{
    if (node->op == OP_MANUAL_COMPUTATION)
        return s->is_scalar ? fail_at(s->g->error, ERR_INVALID, node, "it is inside a combiner")
                            : splice_manual(s, node);
    Annotations list = {0};
    if (!s->is_scalar)
        TRY(read_node_annotations(s->g, node, &list));
    if (is_edge(node))
        return splice_older_edge(s, node, list.count ? list.items[0] : (Annotation){0});
    if (only_annotates(node)) {
        Value *operand = node_operand(node, 0);
        replace(s, node_result(node, 0),
                list.count ? constrain(s, operand, list.items[0]) : operand);
        return OK;
    }
    if (node->op == OP_WHILE)
        capture_unchanged_carries(s, node);
    FOR_EACH (region, node->regions)
        TRY(splice_region(s, region, !holds_code(node)));
    build_node(&s->builder, node);
    place_results(s, node, list);
    return OK;
}

static Status splice_nodes(Splicer *s, const Region *source)
{
    FOR_EACH (node, source->nodes) {
        s->builder.location = node->location;
        substitute_values(&s->replacements, node->operands);
        TRY(splice_node(s, node));
    }
    substitute_values(&s->replacements, source->results);
    return OK;
}

static Status read_signature(Global *g, const Attrs *each, Value *value, const char *what, int at,
                             Annotation *annotation)
{
    Status status = read_annotation(g, each ? each[at] : (Attrs){0}, value->type, annotation);
    if (status != OK)
        error_prefix(g->error, "%s %d of main: ", what, at);
    return status;
}

static Status annotate_signature(Splicer *s)
{
    const Function *entry = s->g->entry;
    Annotation annotation;
    FOR_EACH (value, entry->body->parameters) {
        TRY(read_signature(s->g, entry->parameter_attrs, value, "argument", value_at, &annotation));
        /* Newer releases of JAX pass large constants as arguments. Like any other constant, one is
         * whole on every device, so that each user can take its part with no communication. */
        if (!annotation.is_given && entry->parameter_attrs &&
            attrs_named(entry->parameter_attrs[value_at], "jax.const"))
            annotation.closed = ~UINT64_C(0);
        give(s->g, value, annotation);
    }
    FOR_EACH (value, entry->body->results) {
        TRY(read_signature(s->g, entry->result_attrs, value, "result", value_at, &annotation));
        s->builder.location = value->node ? value->node->location : entry->location;
        entry->body->results.items[value_at] = constrain(s, value, annotation);
    }
    return OK;
}

static const char *shardy_text(const Attrs *each, int at)
{
    const Attr *attr = each ? attrs_named(each[at], SHARDING_ATTRIBUTE) : NULL;
    return attr && attr->kind == ATTR_STRING ? attr->string.chars : NULL;
}

/* Inlining forgets a callee's signature, so its shardings become constraints in its body. */
static void lower_signature(Module *module, Function *callee)
{
    Region *body = callee->body, source = *body;
    Builder b = {module, body, callee->location, NULL};
    body->nodes = (Region){0}.nodes;
    body->parameters = (Values){0};
    FOR_EACH (old, source.parameters) {
        const char *sharding = shardy_text(callee->parameter_attrs, old_at);
        if (!sharding) {
            vec_push(module->arena, &body->parameters, old);
            continue;
        }
        Value *fresh = region_add_parameter(module, body, old->type);
        old->node = build_sharding_constraint(&b, fresh, sharding)->node;
        old->index = 0;
        old->node->results.items[0] = old;
    }
    FOR_EACH (node, source.nodes)
        build_node(&b, node);
    FOR_EACH (result, body->results) {
        const char *sharding = shardy_text(callee->result_attrs, result_at);
        if (sharding)
            body->results.items[result_at] = build_sharding_constraint(&b, result, sharding);
    }
}

Status splice_program(Global *g)
{
    FOR_EACH (function, g->module->functions)
        if (function != g->entry)
            lower_signature(g->module, function);
    TRY(inline_calls(g->module, g->entry, g->error));
    Splicer s = {g, .builder = {g->module, g->entry->body, g->entry->location, NULL}};
    TRY(splice_region(&s, g->entry->body, false));
    TRY(annotate_signature(&s));
    prune(g->module, g->entry->body);
    drop_callees(g->module, g->entry);
    return OK;
}
