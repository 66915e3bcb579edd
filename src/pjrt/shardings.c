/* Shardings as XLA's OpSharding, a protocol buffer. */
#include "pjrt/plugin.h"
#include "pjrt/protobuf.h"

enum { FIELD_TYPE = 1, FIELD_TILES = 3, FIELD_DEVICES = 4, FIELD_HAS_COPIES = 6, FIELD_EXTRAS = 8 };
enum { TYPE_REPLICATED = 0, TYPE_MAXIMAL = 1, TYPE_TILED = 3, TYPE_UNREDUCED = 6 };

/* Appends the digits of a set to `order`, and gives the number of devices that they tell apart. */
static int list_digits(const Mesh *mesh, DigitSet digits, Dims *order)
{
    int size = 1;
    for (int digit = 0; digit < mesh->digit_count; digit++) {
        if (has_digit(digits, digit)) {
            dims_push(order, digit);
            size *= mesh->radices[digit];
        }
    }
    return size;
}

/* The mesh's devices, counting through its digits in this order. */
static void put_devices(Text *text, const Mesh *mesh, Dims order)
{
    for (int tile = 0; tile < mesh->size; tile++) {
        int position = 0;
        for (int at = order.count - 1, rest = tile; at >= 0; at--) {
            position += rest % mesh->radices[order.items[at]] * mesh->strides[order.items[at]];
            rest /= mesh->radices[order.items[at]];
        }
        put_field(text, FIELD_DEVICES, mesh->devices[position]);
    }
}

/* Further tile dimensions count the copies, and then the terms of a sum. */
static void put_tiles(Text *text, const Sharding *sharding, int rank)
{
    const Mesh *mesh = sharding->mesh;
    put_field(text, FIELD_TYPE, TYPE_TILED);
    Dims order = {0};
    DigitSet named = sharding->pending;
    for (int axis = 0, at = 0; axis < rank; axis++) {
        int parts = 1;
        for (; at < sharding->count && sharding->splits[at].axis == axis; at++) {
            DigitSet digit = (DigitSet)1 << sharding->splits[at].digit;
            parts *= list_digits(mesh, digit, &order);
            named |= digit;
        }
        put_field(text, FIELD_TILES, parts);
    }
    int copies = list_digits(mesh, ~named, &order);
    int terms = list_digits(mesh, sharding->pending, &order);
    if (copies > 1) {
        put_field(text, FIELD_TILES, copies);
        put_field(text, terms > 1 ? FIELD_EXTRAS : FIELD_HAS_COPIES,
                  terms > 1 ? TYPE_REPLICATED : 1);
    }
    if (terms > 1) {
        put_field(text, FIELD_TILES, terms);
        put_field(text, FIELD_EXTRAS, TYPE_UNREDUCED);
    }
    put_devices(text, mesh, order);
}

String pjrt_encode_sharding(Arena *arena, const ShardedType *type)
{
    Text text = {.arena = arena};
    const Sharding *sharding = &type->sharding;
    if (sharding->mesh && sharding->mesh->size == 1) {
        put_field(&text, FIELD_TYPE, TYPE_MAXIMAL);
        put_field(&text, FIELD_TILES, 1);
        put_field(&text, FIELD_DEVICES, sharding->mesh->devices[0]);
    } else if (sharding->mesh && (sharding->count || sharding->pending)) {
        put_tiles(&text, sharding, type->global.rank);
    }
    return (String){text_string(&text), text.length};
}
