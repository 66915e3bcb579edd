#include "shard/sharding.h"

#include "base/arith.h"

DigitSet sharding_digits(const Sharding *sharding)
{
    DigitSet digits = 0;
    for (int at = 0; at < sharding->count; at++)
        digits |= 1U << sharding->splits[at].digit;
    return digits;
}

int sharding_parts(const Sharding *sharding, int axis)
{
    int parts = 1;
    for (int at = 0; at < sharding->count; at++)
        if (sharding->splits[at].axis == axis)
            parts *= sharding->mesh->radices[sharding->splits[at].digit];
    return parts;
}

int sharding_part_on(const Sharding *sharding, int axis, int device)
{
    const Mesh *mesh = sharding->mesh;
    if (!mesh)
        return 0;
    int position = mesh->positions[device], part = 0;
    if (position < 0)
        return -1;
    for (int at = 0; at < sharding->count; at++) {
        int digit = sharding->splits[at].digit;
        if (sharding->splits[at].axis == axis)
            part = part * mesh->radices[digit] + mesh_coordinate(mesh, position, digit);
    }
    return part;
}

Dims sharding_local_shape(const Sharding *sharding, Type global)
{
    Dims shape = {0};
    for (int d = 0; d < global.rank; d++)
        dims_push(&shape, ceil_div(global.dims[d], sharding_parts(sharding, d)));
    return shape;
}
