/* From a stage's own numbering of its devices to the program's. */
#include "pipeline/pipeline.h"

typedef struct Mover {
    Module *module;
    const Mesh *home;
    Literal positions; /* by device */
} Mover;

static void renumber(const Mover *m, Builder *b, Node *node, Key key)
{
    const Attr *attr = attrs_find(node->attrs, key);
    if (!attr)
        return;
    Type type = attr->literal.type;
    int64_t *devices = NEW_ARRAY(m->module->arena, int64_t, type_count(type));
    for (int64_t at = 0; at < type_count(type); at++) {
        int64_t position = load_integer(type.element, literal_at(&attr->literal, at));
        /* A later check refuses what is no device of the program. */
        devices[at] =
            position >= 0 && position < m->home->size ? m->home->devices[position] : MAX_DEVICES;
    }
    draft_attr(b, node,
               attr_literal(key, literal_of(type_with_element(type, ELEMENT_I64), devices)));
}

/* The node becomes the last step of a look-up, so that its uses stand. */
static void look_up_position(const Mover *m, Builder *b, Node *node)
{
    Value *device =
        build_result(b, draft_node(b, OP_PARTITION_ID, NULL, 0), ELEMENT_U32, (Dims){0});
    Value *entry =
        build_dynamic_slice(b, build_constant(b, m->positions), &device, dims_filled(1, 1));
    node->op = OP_RESHAPE;
    vec_push(m->module->arena, &node->operands, entry);
}

static void move_region(const Mover *m, Region *region)
{
    Region source = *region;
    region->nodes = (Region){0}.nodes;
    FOR_EACH (node, source.nodes) {
        Builder b = {m->module, region, node->location, NULL};
        FOR_EACH (inner, node->regions)
            move_region(m, inner);
        if (node->op == OP_PARTITION_ID)
            look_up_position(m, &b, node);
        renumber(m, &b, node, KEY_REPLICA_GROUPS);
        renumber(m, &b, node, KEY_SOURCE_TARGET_PAIRS);
        build_node(&b, node);
    }
}

void move_to_home(Module *module, const Mesh *home, int device_count)
{
    if (home->is_plain)
        return;
    Type table = type_tensor(module->arena, ELEMENT_U32, 1, &(int64_t){device_count});
    Mover m = {module, home, literal_of(table, home->positions)};
    move_region(&m, module_function(module, "main")->body);
}
