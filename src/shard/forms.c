/* The shardings in which each value exists so far. */
#include "shard/partitioner.h"

#include <math.h>

static void add_form(Partitioner *p, const Value *value, Sharding sharding, Value *local)
{
    Form **end = &p->forms[value->id].first;
    while (*end) {
        if ((*end)->scope->is_finished)
            *end = (*end)->next;
        else
            end = &(*end)->next;
    }
    *end = COPY_ARRAY(p->g->scratch, (&(Form){sharding, local, p->scope, NULL}), 1);
}

void define(Partitioner *p, const Value *value, Sharding sharding, Value *local)
{
    p->forms[value->id] = (Forms){NULL, p->scope};
    if (local)
        add_form(p, value, sharding, local);
}

/* Gives NULL if there is none, and a cost below zero for one that is the sharding itself. */
static const Form *nearest_form(const Partitioner *p, const Value *value, const Sharding *sharding,
                                double *cost)
{
    const Form *nearest = NULL;
    *cost = INFINITY;
    for (const Form *form = p->forms[value->id].first; form && *cost >= 0; form = form->next) {
        if (form->scope->is_finished)
            continue;
        double own = sharding_equal(&form->sharding, sharding)
                         ? -1
                         : reshard_cost(value->type, form->sharding, *sharding);
        if (own < *cost) {
            nearest = form;
            *cost = own;
        }
    }
    return nearest;
}

double cost_to_obtain(const Partitioner *p, const Value *value, Sharding sharding)
{
    double cost = 0;
    if (!p->g->is_recipe[value->id])
        nearest_form(p, value, &sharding, &cost);
    return fmax(cost, 0);
}

static Value *make_form(Partitioner *p, const Value *value, Sharding sharding, const Form *nearest)
{
    Shard source = {NULL, value->type, sharding};
    if (p->g->is_recipe[value->id]) {
        Sharding summed = sharding;
        summed.pending = 0;
        p->builder.location = value->node->location;
        build_share(p, value->node, &summed, &source);
    } else {
        ENSURE(p->g->scratch, nearest);
        source = (Shard){nearest->local, value->type, nearest->sharding};
    }
    return reshard(&p->builder, &p->g->fleet, source, sharding, OP_ADD);
}

Value *obtain(Partitioner *p, const Value *value, Sharding sharding)
{
    double cost;
    const Form *nearest = nearest_form(p, value, &sharding, &cost);
    if (cost < 0)
        return nearest->local;
    /* A loop is added to its region only when finished, so this lands in front of it. */
    Scope *inner = p->scope;
    Builder builder = p->builder;
    while (p->scope != p->forms[value->id].home && !p->scope->is_branch)
        p->scope = p->scope->outer;
    p->builder.region = p->scope->region;
    Value *local = make_form(p, value, sharding, nearest);
    add_form(p, value, sharding, local);
    p->scope = inner;
    p->builder = builder;
    return local;
}
