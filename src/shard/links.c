/* From the program to the graph that propagation works on. */
#include "base/arith.h"
#include "shard/propagator.h"

/* Bounds the recursion that makes a recipe, and how much work is repeated for each sharding. */
enum { DEEPEST_RECIPE = 8 };

Class *class_of(const Propagator *p, const Value *value)
{
    Class *class = &p->classes[value->id];
    for (; class->parent; class = class->parent)
        if (class->parent->parent)
            class->parent = class->parent->parent;
    return class;
}

/* Two that are both annotated stay apart: their constraints hold. */
static void unite(Propagator *p, const Value *a, const Value *b)
{
    Class *kept = class_of(p, a), *other = class_of(p, b);
    if (kept == other || !type_same_shape(a->type, b->type) ||
        (kept->annotation.is_given && other->annotation.is_given))
        return;
    if (other->annotation.is_given)
        kept->annotation = other->annotation;
    other->parent = kept;
}

typedef struct Group {
    int64_t id;
    const Value *first;
} Group;

static bool has_id(const void *group, const void *id)
{
    return ((const Group *)group)->id == *(const int64_t *)id;
}

static void join_group(Propagator *p, int64_t id, const Value *value)
{
    p->g->is_recipe[value->id] = false;
    const Group *group = table_find(&p->groups, (uint64_t)id, has_id, &id);
    if (group)
        unite(p, group->first, value);
    else
        table_add(p->g->scratch, &p->groups, (uint64_t)id,
                  COPY_ARRAY(p->g->scratch, (&(Group){id, value}), 1));
}

static void add_link(Propagator *p, Rule rule, Op op, Flow flow)
{
    Link link = {rule, op, .flow = flow};
    if (rule.factors.count || rule.term_count)
        vec_push(p->g->scratch, &p->links, COPY_ARRAY(p->g->scratch, &link, 1));
}

/* Result `at` of a loop, a case or a barrier is one of several values. */
static void link_choices(Propagator *p, const Node *node, int at)
{
    Arena *arena = p->g->scratch;
    Values tensors = {0};
    if (node->op != OP_CASE)
        vec_push(arena, &tensors, node_operand(node, at));
    FOR_EACH (region, node->regions) {
        if (node->op == OP_WHILE)
            unite(p, node_result(node, at), region->parameters.items[at]);
        if (node->op == OP_CASE || region_at == 1)
            vec_push(arena, &tensors, region->results.items[at]);
    }
    vec_push(arena, &tensors, node_result(node, at));
    add_link(p, rule_alike(arena, tensors, tensors.count - 1), node->op, FLOW_BOTH);
}

/* Constants, and what is cheaply made of them, would otherwise join their unrelated users. */
static bool note_recipe(Propagator *p, const Node *node)
{
    bool is_fill = node->op == OP_BROADCAST_IN_DIM && !node_operand(node, 0)->type.rank &&
                   !(class_of(p, node_operand(node, 0))->annotation.sharding.pending);
    bool is_cheap = node->op == OP_CONSTANT || node->op == OP_IOTA ||
                    node->op == OP_BROADCAST_IN_DIM || node->op == OP_RESHAPE ||
                    node->op == OP_TRANSPOSE || op_has(node->op, TRAIT_ELEMENTWISE);
    int depth = 1;
    FOR_EACH (operand, node->operands) {
        is_cheap &= is_fill || p->g->is_recipe[operand->id];
        depth = (int)max_i64(depth, 1 + p->classes[operand->id].recipe_depth);
    }
    if (!is_cheap || depth > DEEPEST_RECIPE || map_get(&p->g->given, node))
        return false;
    p->classes[node_result(node, 0)->id].recipe_depth = depth;
    return p->g->is_recipe[node_result(node, 0)->id] = true;
}

static bool is_closed(const Annotation *annotation, Type type)
{
    return annotation->is_given && !(~annotation->closed & ((UINT64_C(1) << type.rank) - 1));
}

static void note_annotation(Propagator *p, const Value *value)
{
    const Annotation *given = map_get(&p->g->given, value);
    if (!given)
        return;
    Annotation *own = &p->classes[value->id].annotation;
    *own = *given;
    own->barred |= own->manual;
    if (own->group)
        join_group(p, -own->group, value);
    if (!value->node || value->node->op != OP_SHARDING_CONSTRAINT || !given->is_given)
        return;
    Class *source = &p->classes[node_operand(value->node, 0)->id];
    source->is_disputed |=
        !is_closed(given, value->type) ||
        (source->asked && !sharding_equal(&source->asked->sharding, &given->sharding));
    source->asked = given;
}

static void link_region(Propagator *p, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        bool chooses = holds_code(node) || node->op == OP_OPTIMIZATION_BARRIER;
        FOR_EACH (result, node->results)
            note_annotation(p, result);
        if (holds_code(node))
            FOR_EACH (inner, node->regions)
                link_region(p, inner);
        for (int at = 0; chooses && at < node->results.count; at++)
            link_choices(p, node, at);
        if (node->op == OP_SHARDING_GROUP)
            join_group(p, node_int(node, KEY_GROUP_ID), node_operand(node, 0));
        else if (!chooses && !note_recipe(p, node) && !map_get(&p->g->given, node))
            add_link(p, rule_for(p->g->scratch, node), node->op,
                     node->op == OP_PROPAGATION_BARRIER
                         ? (Flow)(node_int(node, KEY_ALLOWED_DIRECTION) & FLOW_BOTH)
                         : FLOW_BOTH);
    }
}

/* A value that is only ever wanted in one sharding is made in it. */
static void apply_constraints(Propagator *p)
{
    for (int id = 0; id < p->g->module->value_count; id++) {
        const Class *member = &p->classes[id];
        Class *class = class_of(p, &(Value){.id = id});
        if (!member->asked || member->is_disputed || class->annotation.is_given ||
            p->g->is_recipe[id])
            continue;
        const Mesh *mesh = member->asked->sharding.mesh;
        if (mesh && !mesh->has_all)
            continue;
        class->annotation =
            (Annotation){member->asked->sharding, member->asked->closed, .is_given = true};
        if (class->is_argument)
            class->annotation.sharding.pending = 0;
    }
}

void link_program(Propagator *p)
{
    Global *g = p->g;
    FOR_EACH (parameter, g->entry->body->parameters) {
        p->classes[parameter->id].is_argument = true;
        note_annotation(p, parameter);
    }
    link_region(p, g->entry->body);
    apply_constraints(p);
    FOR_EACH (link, p->links)
        FOR_EACH (value, link->rule.tensors)
            vec_push(g->scratch, &class_of(p, value)->links, link);
}
