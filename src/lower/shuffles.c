#include "lower/shuffles.h"

#include "base/arith.h"

#include <string.h>

/* Row `row` of a square after its blocks of `size` lanes and up have changed places. The columns of
 * one square share these steps, so turning it takes lanes * log2(lanes) shuffles in all. */
static const Instr *turned(KernelBuilder *builder, const Instr *const *rows, int row, int size)
{
    int lanes = builder->kernel->lanes, pattern[MOST_LANES];
    if (size >= lanes)
        return rows[row];
    for (int k = 0; k < lanes; k++)
        pattern[k] = (k & size ? lanes : 0) + (k & ~size) + (row & size);
    const Instr *upper = turned(builder, rows, row & ~size, 2 * size);
    return instr_shuffle(builder, upper, turned(builder, rows, row | size, 2 * size), pattern);
}

/* One shuffle for each source after the first. */
static const Instr *merged(KernelBuilder *builder, LaneSources wanted)
{
    int lanes = builder->kernel->lanes, pattern[MOST_LANES];
    for (;;) {
        const Instr *first = wanted.sources[0], *second = first;
        ENSURE(builder->arena, first);
        bool is_in_place = true;
        for (int k = 0; k < lanes; k++) {
            second = second == first ? wanted.sources[k] : second;
            is_in_place &= wanted.places[k] == k;
        }
        if (second == first && (is_in_place || !first->is_vector))
            return first;
        for (int k = 0; k < lanes; k++)
            pattern[k] = wanted.sources[k] == first    ? wanted.places[k]
                         : wanted.sources[k] == second ? lanes + wanted.places[k]
                                                       : k;
        const Instr *both = instr_shuffle(builder, first, second, pattern);
        for (int k = 0; k < lanes; k++) {
            if (wanted.sources[k] == first || wanted.sources[k] == second) {
                wanted.sources[k] = both;
                wanted.places[k] = k;
            }
        }
    }
}

const Instr *instr_from_lanes(KernelBuilder *builder, const LaneSources *lanes)
{
    bool is_column = lanes->sources[0] != lanes->sources[1];
    for (int k = 0; k < builder->kernel->lanes; k++)
        is_column &= lanes->places[k] == lanes->places[0];
    return is_column ? turned(builder, lanes->sources, lanes->places[0], 1)
                     : merged(builder, *lanes);
}

const Instr *instr_load_nearby(KernelBuilder *builder, Instr load, int64_t count, Scope *floor)
{
    IndexPool *pool = builder->indices;
    const Index *lane = builder->kernel->lane;
    int lanes = builder->kernel->lanes;
    const Index *first = index_replace(pool, load.index, lane, index_constant(pool, 0));
    if (!load.is_vector || load.is_contiguous || load.mask || index_varies_by_lane(builder, first))
        return NULL;
    int64_t steps[MOST_LANES] = {0}, least = 0, most = 0;
    for (int k = 1; k < lanes; k++) {
        const Index *step = index_subtract(
            pool, index_replace(pool, load.index, lane, index_constant(pool, k)), first);
        if (!index_is_constant(step))
            return NULL;
        steps[k] = step->constant;
        least = min_i64(least, steps[k]);
        most = max_i64(most, steps[k]);
    }
    if (most - least >= (int64_t)lanes * lanes / 2)
        return NULL;
    /* Loads on a fixed grid are shared by the components of an interleaved array. Where the grid
     * might overhang the buffer, they stay between the lanes' own elements. */
    int64_t origin = first->kind == INDEX_SUM ? first->constant : 0;
    int64_t start = least - floor_mod(origin + least, lanes);
    int64_t last = start + floor_div(most - start, lanes) * lanes;
    if (first->min + start < 0 || first->max + last + lanes > count) {
        start = least;
        last = most + 1 - lanes;
        if (last < start)
            return NULL;
    }
    LaneSources wanted = {{0}, {0}};
    load.is_contiguous = true;
    for (int k = 0; k < lanes; k++) {
        int64_t window = min_i64(start + floor_div(steps[k] - start, lanes) * lanes, last);
        load.index = index_affine(pool, first, 1, window);
        wanted.sources[k] = instr_pure(builder, load, floor);
        wanted.places[k] = (int)(steps[k] - window);
    }
    return merged(builder, wanted);
}

enum { MOST_INTERLEAVED = 4 };

/* The stores of `block`, from `first` on, that fill the gaps between that store's lanes, in order
 * of address. Gives their number with `first` itself, or 0 unless they leave no gap and are all
 * that touch the buffer. */
static int find_interleaved(KernelBuilder *builder, Block block, int first, int *found)
{
    const Instr *lead = block.items[first];
    int64_t stride;
    if (lead->kind != INSTR_STORE || !lead->is_vector || lead->is_contiguous ||
        !index_stride(lead->index, builder->kernel->lane, &stride) || stride < 2 ||
        stride > MOST_INTERLEAVED)
        return 0;
    int count = 0;
    for (int at = first; at < block.count; at++) {
        const Instr *instr = block.items[at];
        if (instr->body.count || instr->otherwise.count)
            return 0;
        if (instr->buffer != lead->buffer)
            continue;
        if (instr->kind != INSTR_STORE || instr->mask || count == stride ||
            instr->index != index_affine(builder->indices, lead->index, 1, count))
            return 0;
        found[count++] = at;
    }
    const Index *start =
        index_scale_add(builder->indices, builder->kernel->lane, -stride, lead->index);
    return count == stride && !index_varies_by_lane(builder, start) ? count : 0;
}

void join_interleaved_stores(KernelBuilder *builder, int from)
{
    Block *block = builder->current->block;
    int lanes = builder->kernel->lanes, found[MOST_INTERLEAVED];
    for (int at = from; at < block->count; at++) {
        int count = find_interleaved(builder, *block, at, found);
        if (!count)
            continue;
        Instr store = *block->items[at];
        const Instr *values[MOST_INTERLEAVED];
        for (int c = count - 1; c >= 0; c--) {
            values[c] = block->items[found[c]]->args[0];
            size_t following = (size_t)(--block->count - found[c]);
            memmove(block->items + found[c], block->items + found[c] + 1,
                    following * sizeof *block->items);
        }
        const Index *start =
            index_scale_add(builder->indices, builder->kernel->lane, -count, store.index);
        store.is_contiguous = true;
        for (int v = 0; v < count; v++) {
            LaneSources wanted = {{0}, {0}};
            for (int k = 0; k < lanes; k++) {
                wanted.sources[k] = values[(v * lanes + k) % count];
                wanted.places[k] = (v * lanes + k) / count;
            }
            store.args[0] = instr_vector(builder, merged(builder, wanted));
            store.index = index_affine(builder->indices, start, 1, v * lanes);
            instr_in_place(builder, store);
        }
        at--;
    }
}
