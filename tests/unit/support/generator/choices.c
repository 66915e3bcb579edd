#include "support/generator/builder.h"

/* SplitMix64 */
uint64_t next_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return bits ^ bits >> 31;
}

int64_t between(Builder *builder, int64_t low, int64_t high)
{
    ENSURE(builder->arena, low <= high);
    return low + (int64_t)(next_bits(&builder->state) % (uint64_t)(high - low + 1));
}

int below(Builder *builder, int count)
{
    return (int)between(builder, 0, count - 1);
}

bool one_in(Builder *builder, int count)
{
    return below(builder, count) == 0;
}

List shuffled_axes(Builder *builder, int rank)
{
    List axes = {.count = rank};
    for (int d = 0; d < rank; d++) {
        int other = below(builder, d + 1);
        axes.at[d] = axes.at[other];
        axes.at[other] = d;
    }
    return axes;
}

List some_axes(Builder *builder, int rank, int count)
{
    List axes = {0};
    for (int d = 0; d < rank; d++)
        if (below(builder, rank - d) < count - axes.count)
            list_add(&axes, d);
    return axes;
}

bool list_has(List list, int64_t item)
{
    for (int at = 0; at < list.count; at++)
        if (list.at[at] == item)
            return true;
    return false;
}

/* Zeros count as ones, so that an empty tensor cannot hide huge extents. */
int64_t list_product(List list)
{
    int64_t product = 1;
    for (int at = 0; at < list.count; at++)
        product = min_i64(product * max_i64(list.at[at], 1), INT32_MAX);
    return product;
}

List dims_of(const Tensor *tensor)
{
    List dims = {0};
    for (int d = 0; d < tensor->type.rank; d++)
        list_add(&dims, tensor->type.dims[d]);
    return dims;
}

/* Small, or on either side of a likely vector, tile or block size. */
int64_t random_extent(Builder *builder, int64_t limit)
{
    static const int64_t edges[] = {8, 8, 16, 32, 32, 64, 64, 128, 256, 256, 512, 1024, 2048, 4096};
    if (builder->allows_empty && one_in(builder, 8))
        return 0;
    for (int tries = builder->is_large ? 4 : below(builder, 3); tries > 0; tries--) {
        int64_t edge = ANY_OF(builder, edges);
        int64_t extent = edge + between(builder, -1, 1);
        if (extent <= limit)
            return extent;
    }
    return between(builder, 1, clamp_i64(limit, 1, 7));
}

List random_dims(Builder *builder)
{
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5};
    int rank = ANY_OF(builder, ranks);
    List order = shuffled_axes(builder, rank + (builder->is_large && !rank));
    List dims = {.count = order.count};
    int64_t room = builder->size_limit / (builder->is_large ? 2 : 1);
    for (int d = 0; d < order.count; d++) {
        bool fills = builder->is_large && d == order.count - 1;
        int64_t extent = fills ? room : random_extent(builder, room);
        if (d && !fills && dims.at[order.at[d - 1]] <= room && one_in(builder, 6))
            extent = dims.at[order.at[d - 1]];
        dims.at[order.at[d]] = extent;
        room /= max_i64(extent, 1);
    }
    return dims;
}

Element random_element(Builder *builder)
{
    return builder->palette[one_in(builder, 2) ? 0 : below(builder, COUNT_OF(builder->palette))];
}

Element element_in(Builder *builder, unsigned classes)
{
    Element element = random_element(builder);
    /* Only a wild graph has 8-bit floats, whose range is too short for any other. */
    while (!element_is(element, classes) ||
           (!builder->is_wild && element_is(element, CLASS_FLOAT) && !is_usual_float(element)))
        element = (Element)below(builder, ELEMENT_COUNT);
    return element;
}
