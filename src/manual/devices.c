/* Meshes, and loops that are bound to their axes. A graph that has a mesh is not lowered as it
 * stands: its bindings become annotations for the shard pass, and each device's share is then
 * scheduled automatically. */
#include "manual/devices.h"

#include "shard/sharding.h"

#include <inttypes.h>

static Status check_mesh(Manual *manual, const HandMesh *mesh)
{
    int64_t size = 1;
    for (int a = 0; a < mesh->shape.count; a++) {
        int64_t extent = mesh->shape.items[a];
        if (extent < 1 || extent > MAX_DEVICES / size)
            return misuse(manual,
                          "a mesh has from 1 to %d devices, so axis %d cannot have %" PRId64,
                          MAX_DEVICES, a, extent);
        size *= extent;
    }
    if (mesh->devices.count && mesh->devices.count != size)
        return misuse(manual, "the mesh has %" PRId64 " places, but lists %d devices", size,
                      mesh->devices.count);
    bool *is_listed = NEW_ARRAY(manual->arena, bool, mesh->devices.count ? MAX_DEVICES : 0);
    for (int at = 0; at < mesh->devices.count; at++) {
        int64_t device = mesh->devices.items[at];
        if (device < 0 || device >= MAX_DEVICES || is_listed[device])
            return misuse(manual, "device %" PRId64 " is out of range, or twice in the mesh",
                          device);
        is_listed[device] = true;
        size = at == 0 || device >= size ? device + 1 : size;
    }
    manual->device_count = (int)size > manual->device_count ? (int)size : manual->device_count;
    return OK;
}

/* The numbers are the rank, the shape, and then perhaps the devices. */
Status run_mesh(Manual *manual, ManualTensor *tensor, const Command *command)
{
    Ints numbers = command->numbers;
    int64_t rank = numbers.count ? numbers.items[0] : 0;
    if (rank < 1 || rank > MOST_MESH_AXES || rank >= numbers.count)
        return misuse(manual, "a mesh has from 1 to %d axes", MOST_MESH_AXES);
    if (manual->is_by_hand)
        return misuse(manual, "a mesh must come before any command on loops");
    HandMesh *mesh = NEW(manual->arena, HandMesh);
    *mesh = (HandMesh){{numbers.items + 1, (int)rank},
                       {numbers.items + 1 + rank, numbers.count - 1 - (int)rank}};
    if (!tensor)
        manual->mesh = mesh;
    FOR_EACH (id, command->tensors)
        manual->tensors.items[id]->mesh = mesh;
    return check_mesh(manual, mesh);
}

typedef struct Cutter {
    Manual *manual;
    const ManualTensor *tensor;
    const HandMesh *mesh;
    Text *text;
    int64_t parts;
    bool has_rest; /* some part of the axis that stays on one device has been passed */
} Cutter;

static Status cut_by_loop(Cutter *c, int at)
{
    const Stage *stage = c->tensor->stage;
    Loop loop = stage->loops.items[at];
    if (!is_device(loop.parallel)) {
        c->has_rest |= loop.axis->extent > 1;
        return OK;
    }
    const char *phrase = loop_phrase(c->manual, stage, at);
    int axis = c->mesh ? c->mesh->shape.count - 1 - (int)(loop.parallel - PARALLEL_DEVICE_X) : -1;
    if (axis < 0)
        return misuse(c->manual, "%s needs a mesh that has such an axis", phrase);
    if (loop.axis->extent != c->mesh->shape.items[axis])
        return misuse(c->manual,
                      "%s must have a trip for each of the %" PRId64
                      " devices along axis %d of its mesh",
                      phrase, c->mesh->shape.items[axis], axis);
    if (c->has_rest)
        return misuse(c->manual, "%s must be the outer part of its axis", phrase);
    text_printf(c->text, "%s\"a%d\"", c->text->chars[c->text->length - 1] == '{' ? "" : ", ", axis);
    c->parts *= loop.axis->extent;
    return OK;
}

/* It recurses on a stage's splits, which MOST_LOOPS bounds. */
static Status cut_by_parts(Cutter *c, const Axis *axis)
{
    FOR_EACH (split, c->tensor->stage->transforms) {
        if (split->whole == axis) {
            TRY(cut_by_parts(c, split->outer));
            return cut_by_parts(c, split->inner);
        }
    }
    return cut_by_loop(c, stage_find(c->tensor->stage, axis));
}

static void print_mesh(Text *text, const HandMesh *mesh)
{
    for (int a = 0; a < mesh->shape.count; a++)
        text_printf(text, "%s\"a%d\"=%" PRId64, a ? ", " : "mesh<[", a, mesh->shape.items[a]);
    for (int at = 0; at < mesh->devices.count; at++)
        text_printf(text, "%s%" PRId64, at ? ", " : "], device_ids=[", mesh->devices.items[at]);
    text_add(text, "]>");
}

Status write_sharding(Manual *manual, const ManualTensor *tensor, Axes axes, const char **sharding)
{
    Text text = {.arena = manual->arena};
    Cutter c = {manual, tensor, tensor->mesh ? tensor->mesh : manual->mesh, &text, 1, false};
    text_add(&text, "<");
    if (c.mesh)
        print_mesh(&text, c.mesh);
    text_add(&text, c.mesh ? ", [" : "mesh<[]>, [");
    FOR_EACH (axis, axes) {
        c.parts = 1;
        c.has_rest = false;
        text_add(&text, axis_at ? ", {" : "{");
        TRY(cut_by_parts(&c, axis));
        text_add(&text, "}");
        int logical = axes_find(tensor->stage->logical, axis);
        if (is_interface(manual, tensor) && logical >= 0 && axis->extent % c.parts)
            return misuse(manual,
                          "%s is an input or output, so its axis %d, of extent %" PRId64
                          ", must divide among its %" PRId64 " devices",
                          tensor->name, logical, axis->extent, c.parts);
    }
    text_add(&text, "]>");
    *sharding = text_string(&text);
    return OK;
}

bool has_device_loop(const ManualTensor *tensor, LoopKind kind)
{
    FOR_EACH (loop, tensor->stage->loops)
        if (is_device(loop.parallel) && loop.kind == kind)
            return true;
    return false;
}

Status check_shardings(Manual *manual)
{
    const char *sharding;
    FOR_EACH (tensor, manual->tensors)
        TRY(write_sharding(manual, tensor, tensor->stage->definition.axes, &sharding));
    return OK;
}
