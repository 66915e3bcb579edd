#include "shard/sharding.h"

#include "base/arith.h"

#include <string.h>

DigitSet digits_set(Digits digits)
{
    DigitSet set = 0;
    FOR_EACH (digit, digits)
        set |= 1U << digit;
    return set;
}

Digits digits_in(DigitSet set)
{
    Digits digits = {0};
    for (int digit = 0; set >> digit; digit++)
        if (has_digit(set, digit))
            digits_push(&digits, digit);
    return digits;
}

Digits digits_from(Digits digits, int first)
{
    Digits rest = {0};
    for (int at = first; at < digits.count; at++)
        digits_push(&rest, digits.items[at]);
    return rest;
}

Digits digits_joined(Digits a, Digits b)
{
    FOR_EACH (digit, b)
        digits_push(&a, digit);
    return a;
}

int digits_in_common(Digits a, Digits b)
{
    int count = 0;
    while (count < a.count && count < b.count && a.items[count] == b.items[count])
        count++;
    return count;
}

int digits_product(const Mesh *mesh, Digits digits)
{
    int product = 1;
    FOR_EACH (digit, digits)
        product *= mesh->radices[digit];
    return product;
}

int digits_read(const Mesh *mesh, Digits digits, int position)
{
    int number = 0;
    FOR_EACH (digit, digits)
        number = number * mesh->radices[digit] + mesh_coordinate(mesh, position, digit);
    return number;
}

int digits_write(const Mesh *mesh, Digits digits, int position, int number)
{
    for (int at = digits.count - 1; at >= 0; at--) {
        int digit = digits.items[at], radix = mesh->radices[digit];
        position +=
            (number % radix - mesh_coordinate(mesh, position, digit)) * mesh->strides[digit];
        number /= radix;
    }
    return position;
}

Digits sharding_on(const Sharding *sharding, int axis)
{
    Digits digits = {0};
    for (int at = 0; at < sharding->count; at++)
        if (sharding->splits[at].axis == axis)
            digits_push(&digits, sharding->splits[at].digit);
    return digits;
}

void sharding_set(Sharding *sharding, int axis, Digits digits)
{
    Sharding old = *sharding;
    int at = 0;
    sharding->count = 0;
    while (at < old.count && old.splits[at].axis < axis)
        sharding->splits[sharding->count++] = old.splits[at++];
    FOR_EACH (digit, digits)
        sharding->splits[sharding->count++] = (Split){(uint8_t)axis, digit};
    for (; at < old.count; at++)
        if (old.splits[at].axis > axis)
            sharding->splits[sharding->count++] = old.splits[at];
}

bool is_replicated(const Sharding *sharding)
{
    return !sharding->mesh || (sharding->mesh->has_all && !sharding->count && !sharding->pending);
}

bool sharding_equal(const Sharding *a, const Sharding *b)
{
    if (a->mesh != b->mesh)
        return is_replicated(a) && is_replicated(b);
    return a->pending == b->pending && a->count == b->count &&
           memcmp(a->splits, b->splits, (size_t)a->count * sizeof *a->splits) == 0;
}

DigitSet sharding_digits(const Sharding *sharding)
{
    DigitSet digits = 0;
    for (int at = 0; at < sharding->count; at++)
        digits |= 1U << sharding->splits[at].digit;
    return digits;
}

int sharding_parts(const Sharding *sharding, int axis)
{
    return digits_product(sharding->mesh, sharding_on(sharding, axis));
}

int sharding_part_on(const Sharding *sharding, int axis, int device)
{
    const Mesh *mesh = sharding->mesh;
    if (!mesh)
        return 0;
    int position = mesh->positions[device];
    return position < 0 ? -1 : digits_read(mesh, sharding_on(sharding, axis), position);
}

Dims sharding_local_shape(const Sharding *sharding, Type global)
{
    Dims shape = {0};
    for (int d = 0; d < global.rank; d++)
        dims_push(&shape, ceil_div(global.dims[d], sharding_parts(sharding, d)));
    return shape;
}

int64_t sharding_local_count(const Sharding *sharding, Type global)
{
    int64_t count = 1;
    for (int d = 0; d < global.rank; d++)
        count *= ceil_div(global.dims[d], sharding_parts(sharding, d));
    return count;
}
