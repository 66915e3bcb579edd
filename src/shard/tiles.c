/* XLA's notation: {devices=[2,1,4]<=[4,2]T(1,0) last_tile_dim_replicate} cuts a matrix in two, and
 * lists the device of each copy of each tile. */
#include "base/arith.h"
#include "shard/syntax.h"

static int64_t product_of(IntVec sizes)
{
    int64_t product = 1;
    FOR_EACH (size, sizes)
        product = min_i64(product * size, INT32_MAX);
    return product;
}

static IntVec strides_of(Scanner *s, IntVec shape)
{
    IntVec strides = {0};
    int stride = (int)product_of(shape);
    FOR_EACH (size, shape)
        vec_push(s->scratch, &strides, stride /= size);
    return strides;
}

/* [shape]T(order): the devices from 0 up, in an array of that shape, transposed. */
static IntVec scan_counted_devices(Scanner *s)
{
    IntVec devices = {0}, shape = scan_integers(s, 1, "]"), order = {0};
    bool is_transposed = scan_accept(s, "T(");
    for (int d = 0; is_transposed ? scan_item(s, d, ")") : d < shape.count; d++) {
        vec_push(s->scratch, &order, is_transposed ? scan_integer(s, 0) : d);
        if (vec_last(order) >= shape.count)
            scan_fail(s, "its transposition names an axis that is not there");
    }
    check_devices(s, devices, product_of(shape));
    if (s->problem)
        return devices;
    IntVec strides = strides_of(s, shape);
    for (int place = 0, count = (int)product_of(shape); place < count; place++) {
        int device = 0;
        for (int d = order.count - 1, rest = place; d >= 0; rest /= shape.items[order.items[d--]])
            device += rest % shape.items[order.items[d]] * strides.items[order.items[d]];
        vec_push(s->scratch, &devices, device);
    }
    return devices;
}

static IntVec scan_devices(Scanner *s)
{
    if (scan_accept(s, "<=["))
        return scan_counted_devices(s);
    IntVec devices = {0};
    do
        vec_push(s->scratch, &devices, scan_integer(s, 0));
    while (scan_accept(s, ","));
    return devices;
}

/* Most lists only count the devices with the digits in another order. Then they are shardings on
 * one mesh, that of the devices in their own order, and can propagate into each other. */
static Mesh *plain_mesh_for(Scanner *s, Mesh *listed, int *plain_digits)
{
    IntVec cuts = {0};
    for (int digit = 0; digit < listed->digit_count; digit++)
        vec_push(s->scratch, &cuts, listed->devices[listed->strides[digit]]);
    for (int position = 0; position < listed->size; position++) {
        int64_t device = 0;
        FOR_EACH (cut, cuts)
            device += (int64_t)mesh_coordinate(listed, position, cut_at) * cut;
        if (device != listed->devices[position] || device >= listed->size)
            return NULL;
    }
    Mesh *plain = fleet_mesh(s->fleet, NULL, listed->size, cuts);
    FOR_EACH (cut, cuts)
        plain_digits[cut_at] = mesh_axis(plain, cut, listed->radices[cut_at]).items[0];
    return plain;
}

typedef enum Copies { COPIES_REPLICATED, COPIES_MANUAL, COPIES_UNREDUCED } Copies;

/* What each of the last axes of the tiling counts, if not tiles. */
static IntVec scan_copies(Scanner *s)
{
    IntVec kinds = {0};
    if (scan_accept(s, "last_tile_dim_replicate"))
        vec_push(s->scratch, &kinds, COPIES_REPLICATED);
    if (!scan_accept(s, "last_tile_dims={"))
        return kinds;
    while (scan_item(s, kinds.count, "}")) {
        Copies kind = scan_accept(s, "manual")      ? COPIES_MANUAL
                      : scan_accept(s, "unreduced") ? COPIES_UNREDUCED
                                                    : COPIES_REPLICATED;
        if (kind == COPIES_REPLICATED)
            scan_expect(s, "replicated");
        vec_push(s->scratch, &kinds, kind);
    }
    return kinds;
}

static void scan_tiling(Scanner *s, Annotation *annotation)
{
    IntVec tiles = scan_integers(s, 1, "]"), devices = scan_devices(s), copies = scan_copies(s);
    int rank = annotation->rank = tiles.count - copies.count, plain_digits[MAX_DIGITS];
    check_devices(s, devices, product_of(tiles));
    if (rank < 0 || rank > MAX_RANK)
        scan_fail(s, "it has %d dimensions", rank);
    if (s->problem)
        return;
    IntVec strides = strides_of(s, tiles);
    Mesh *listed = fleet_mesh(s->fleet, devices.items, devices.count, strides);
    Mesh *plain = plain_mesh_for(s, listed, plain_digits), *mesh = plain ? plain : listed;
    annotation->sharding.mesh = mesh;
    FOR_EACH (size, tiles) {
        Digits digits = mesh_axis(listed, strides.items[size_at], size);
        for (int at = 0; plain && at < digits.count; at++)
            digits.items[at] = (uint8_t)plain_digits[digits.items[at]];
        mesh_name_axis(mesh, digits);
        if (size_at < rank)
            sharding_set(&annotation->sharding, size_at, digits);
        else if (copies.items[size_at - rank] == COPIES_MANUAL)
            annotation->manual |= digits_set(digits);
        else if (copies.items[size_at - rank] == COPIES_UNREDUCED)
            annotation->sharding.pending |= digits_set(digits);
    }
}

/* After the opening brace. */
static Annotation scan_one(Scanner *s)
{
    Annotation annotation = {.closed = ~UINT64_C(0), .rank = -1, .is_given = true};
    if (scan_accept(s, "devices=[")) {
        scan_tiling(s, &annotation);
    } else if (scan_accept(s, "maximal device=")) {
        int device = scan_integer(s, 0);
        check_devices(s, (IntVec){&device, 1, 1}, 1);
        if (!s->problem)
            annotation.sharding.mesh = fleet_mesh(s->fleet, &device, 1, (IntVec){0});
    } else if (scan_accept(s, "manual")) {
        annotation.manual = ~(DigitSet)0;
    } else if (scan_accept(s, "unknown")) {
        annotation = (Annotation){.rank = -1};
    } else {
        scan_expect(s, "replicated");
    }
    if (scan_accept(s, "shard_as") || scan_accept(s, "shard_like"))
        annotation.group = 1 + scan_integer(s, 0);
    scan_expect(s, "}");
    return annotation;
}

Annotations scan_tiles(Scanner *s)
{
    Annotations list = {0};
    scan_expect(s, "{");
    if (*s->at != '{' && *s->at != '}') {
        vec_push(s->scratch, &list, scan_one(s));
        return list;
    }
    while (scan_item(s, list.count, "}")) {
        scan_expect(s, "{");
        vec_push(s->scratch, &list, scan_one(s));
    }
    return list;
}
