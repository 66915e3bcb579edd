#include "ir/annotate.h"

#include <string.h>

/* Each mesh is an attribute of the module, under this and its name. */
#define MESH_PREFIX "sdy.mesh."

static void add_named(Arena *arena, Attrs *attrs, const char *name, Attr attr)
{
    attr.name = name;
    vec_push(arena, attrs, attr);
}

void module_add_mesh(Module *module, const char *name, const char *mesh)
{
    add_named(module->arena, &module->attrs, arena_printf(module->arena, MESH_PREFIX "%s", name),
              attr_string(module->arena, KEY_OTHER, mesh));
}

const char *module_mesh(const Module *module, const char *name)
{
    size_t length = strlen(MESH_PREFIX);
    FOR_EACH (attr, module->attrs)
        if (attr.kind == ATTR_STRING && strncmp(attr.name, MESH_PREFIX, length) == 0 &&
            strcmp(attr.name + length, name) == 0)
            return attr.string.chars;
    return NULL;
}

Value *build_sharding_constraint(Builder *b, Value *x, const char *sharding)
{
    Node *node = draft_node(b, OP_SHARDING_CONSTRAINT, &x, 1);
    draft_attr(b, node, attr_string(b->module->arena, KEY_SHARDING, sharding));
    node_add_result(b->module, node, x->type);
    return build_node(b, node).items[0];
}

static Attrs *attrs_at(Module *module, Function *function, int place)
{
    int parameters = function->body->parameters.count;
    bool is_result = place >= parameters;
    Attrs **each = is_result ? &function->result_attrs : &function->parameter_attrs;
    if (!*each)
        *each =
            NEW_ARRAY(module->arena, Attrs, is_result ? function->body->results.count : parameters);
    return &(*each)[is_result ? place - parameters : place];
}

void annotate_sharding(Module *module, Function *function, int place, const char *sharding)
{
    add_named(module->arena, attrs_at(module, function, place), SHARDING_ATTRIBUTE,
              attr_string(module->arena, KEY_OTHER, sharding));
}

void annotate_donation(Module *module, Function *function, int parameter)
{
    add_named(module->arena, attrs_at(module, function, parameter), "jax.buffer_donor",
              (Attr){KEY_OTHER, .kind = ATTR_INT, ELEMENT_BOOL, .integer = 1});
}

void annotate_axis_order(Module *module, Function *function, int place, Dims order)
{
    add_named(module->arena, attrs_at(module, function, place), AXIS_ORDER_ATTRIBUTE,
              attr_ints(module->arena, KEY_OTHER, order.items, order.count));
}
