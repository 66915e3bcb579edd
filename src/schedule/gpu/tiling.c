/* The loop nest for one frame on a GPU.
 *
 * The kept axes merge into one loop and the reduced axes into another. Whichever holds the
 * contiguous axis gets the vector and thread.x, and the other thread.y:
 *
 *   block.x, rows, kept threads | block.y, trips, reducing threads, vector
 *
 * A pointwise fusion has only the first half. block.y is used when rows are too few. */
#include "schedule/gpu/gpu.h"

#include "base/arith.h"
#include "kernel/kernel.h"

enum {
    LONGEST_CHAIN = 256, /* as on a CPU */
    WIDEST_VECTOR = 8,
    MOST_VECTOR_SIZE = 384,
    USUAL_BLOCK = 256,
    SMALL_BLOCK = 128,
    PERSISTENT_BLOCK = 512,
    /* Vectors that a thread reads before it is worth adding another thread, or another block. */
    TRIPS_PER_THREAD = 4,
    TRIPS_PER_BLOCK = 8,
    LEAST_TRIPS_TO_SPREAD = 32,
    /* Spreading a persistent row costs a launch, and a second read, for each phase. */
    LEAST_PERSISTENT_TRIPS_TO_SPREAD = 128,
    BLOCKS_PER_PROCESSOR = 4,
    MOST_UNROLLED_TRIPS = 8,
    MOST_UNROLLED_SIZE = 1024,
    MOST_PRIVATE_ELEMENTS = 256,
    MOST_REGISTER_ELEMENTS = 32,
    SPARE_SHARED_BYTES = 16 << 10, /* for the reductions */
};

typedef struct Tiler {
    const Survey *survey;
    Schedule *schedule;
    const GpuLimits *limits;
    TilingNeeds needs;
    Tiling tiling;
    int64_t width, kept_threads, reducing_threads;
    bool spans_warps; /* a row's warps are then on thread.y, and the rows on thread.z */
    const Axis *vector;
    Axes order;
} Tiler;

static int64_t power_of_two_above(int64_t value)
{
    int64_t power = 1;
    while (power < value)
        power *= 2;
    return power;
}

static bool is_contiguous(const Survey *survey, Access access, const Axis *axis)
{
    int64_t stride = stride_along(survey->schedule, access.index, axis);
    return stride == 1 || stride == -1;
}

const Axis *choose_coalesced_axis(const Survey *survey)
{
    const Axis *best = NULL;
    double most = 0;
    FOR_EACH (axis, survey->frame) {
        double bytes = 0;
        FOR_EACH (access, survey->accesses)
            if (is_contiguous(survey, access, axis))
                bytes += (double)min_i64(access.index->max - access.index->min + 1,
                                         axes_product(survey->frame)) *
                         element_bytes(access.element) * (access.read ? 1 : 2);
        if (axis->extent > 1 && bytes >= most) {
            best = axis;
            most = bytes;
        }
    }
    return best;
}

/* It divides the axis, so that every vector is aligned and none is ragged. */
static int64_t choose_width(const Survey *survey, const Axis *along)
{
    int narrowest = WIDEST_ACCESS;
    FOR_EACH (access, survey->accesses)
        if (is_contiguous(survey, access, along) && access.element != ELEMENT_BOOL)
            narrowest = (int)min_i64(narrowest, element_bytes(access.element));
    int64_t width = gcd_i64(min_i64(WIDEST_ACCESS / narrowest, WIDEST_VECTOR), along->extent);
    while (width > 1 && width * survey->size > MOST_VECTOR_SIZE)
        width /= 2;
    return width;
}

const Axis *merge_axes(Schedule *schedule, Stage *stage, Axes axes)
{
    const Axis *whole = NULL;
    FOR_EACH (axis, axes)
        whole = whole ? schedule_merge(schedule, stage, whole, axis)->whole : axis;
    return whole;
}

void bind_blocks(Schedule *schedule, Stage *stage, const Axis *axis, int64_t most, Axes *order)
{
    most = min_i64(most, schedule->target->gpu.blocks[0]);
    const Transform *rows =
        axis->extent > most ? schedule_split(schedule, stage, axis, ceil_div(axis->extent, most))
                            : NULL;
    vec_push(schedule->arena, order, rows ? rows->outer : axis);
    schedule_parallelize(schedule, stage, vec_last(*order), PARALLEL_BLOCK_X);
    if (rows)
        vec_push(schedule->arena, order, rows->inner);
}

static const Axis *take(Tiler *tiler, const Axis **axis, int64_t extent, Parallel parallel)
{
    return take_inner(tiler->schedule, tiler->tiling.reference, axis, extent, parallel);
}

/* One loop for `axes`, less the vector if `along` is among them. */
static const Axis *flatten(Tiler *tiler, Axes axes, const Axis *along)
{
    Arena *arena = tiler->schedule->arena;
    Axes ordered = axes_without(arena, axes, AXES(along));
    bool has_vector = ordered.count < axes.count;
    if (has_vector)
        vec_push(arena, &ordered, along);
    const Axis *whole = merge_axes(tiler->schedule, tiler->tiling.reference, ordered);
    if (has_vector && tiler->width > 1)
        tiler->vector = take(tiler, &whole, tiler->width, PARALLEL_VECTOR);
    return whole;
}

static void choose_threads(Tiler *tiler, int64_t rows, int64_t steps)
{
    const GpuLimits *limits = tiler->limits;
    int64_t block =
        min_i64(tiler->needs.is_persistent ? PERSISTENT_BLOCK : USUAL_BLOCK, limits->block_threads);
    int64_t helpful = power_of_two_above(ceil_div(steps, TRIPS_PER_THREAD)), x, y;
    if (!tiler->tiling.is_outer) {
        x = min_i64(max_i64(helpful, min_i64(power_of_two_above(steps), limits->warp)), block);
        tiler->spans_warps = limits->has_exchange && x > limits->warp;
        y = min_i64(rows, max_i64(min_i64(SMALL_BLOCK, block) / x, 1));
    } else {
        if (rows >= saturating_threads(limits) && !tiler->needs.is_persistent)
            helpful = 1;
        y = min_i64(helpful, max_i64(block / min_i64(rows, limits->warp), 1));
        x = min_i64(rows, max_i64(min_i64(USUAL_BLOCK, block) / y, min_i64(limits->warp, block)));
        /* Rows that cannot be shared out go to as many processors as they can. */
        if (tiler->survey->is_ordered)
            x = min_i64(x, round_up(ceil_div(rows, limits->processors), limits->warp));
    }
    x = min_i64(x, limits->threads[0]);
    y = min_i64(y, limits->threads[1]);
    tiler->kept_threads = tiler->tiling.is_outer ? x : y;
    tiler->reducing_threads = tiler->tiling.is_outer ? y : x;
}

/* Gives the number of blocks. */
static int64_t tile_kept(Tiler *tiler, const Axis *rows)
{
    if (!rows)
        return 1;
    Parallel type = tiler->tiling.is_outer ? PARALLEL_THREAD_X
                    : tiler->spans_warps   ? PARALLEL_THREAD_Z
                                           : PARALLEL_THREAD_Y;
    const Axis *threads = take(tiler, &rows, tiler->kept_threads, type);
    /* Each block's column sums are written and read back, so it takes many rows. */
    int64_t most = INT64_MAX;
    if (tiler->needs.reduces_across)
        most = max_i64((int64_t)BLOCKS_PER_PROCESSOR * tiler->limits->processors,
                       ceil_div(rows->extent, LONGEST_CHAIN / tiler->width));
    bind_blocks(tiler->schedule, tiler->tiling.reference, rows, most, &tiler->order);
    vec_push(tiler->schedule->arena, &tiler->order, threads);
    return rows->extent;
}

/* Gives the trips that are left to each block. */
static const Axis *spread_over_blocks(Tiler *tiler, const Axis *trips, int64_t blocks)
{
    int64_t wanted = (int64_t)BLOCKS_PER_PROCESSOR * tiler->limits->processors / blocks;
    int64_t least =
        tiler->needs.is_persistent ? LEAST_PERSISTENT_TRIPS_TO_SPREAD : LEAST_TRIPS_TO_SPREAD;
    if (tiler->needs.keeps_rows_whole || trips->extent < least || wanted < 2)
        return trips;
    wanted = min_i64(min_i64(wanted, trips->extent / TRIPS_PER_BLOCK),
                     min_i64(LONGEST_CHAIN * tiler->reducing_threads, tiler->limits->blocks[1]));
    const Axis *own = take(tiler, &trips, ceil_div(trips->extent, wanted), PARALLEL_SERIAL);
    schedule_parallelize(tiler->schedule, tiler->tiling.reference, trips, PARALLEL_BLOCK_Y);
    vec_push(tiler->schedule->arena, &tiler->order, trips);
    return own;
}

int kept_row_bytes(const Stage *stage)
{
    int bytes = 0;
    FOR_EACH (result, stage->definition.results) {
        if (result->value || stage->definition.kind != DEFINE_MAP)
            return 0;
        bytes += element_bytes(result->element);
    }
    return bytes;
}

static bool rows_fit_block(const Tiler *tiler, int64_t elements)
{
    int64_t bytes = 0;
    FOR_EACH (stage, tiler->schedule->stages)
        if (stage->definition.axes.count == tiler->survey->frame.count)
            bytes += kept_row_bytes(stage);
    int64_t threads = tiler->kept_threads * round_up(tiler->reducing_threads, tiler->limits->warp);
    return bytes * elements * threads + SPARE_SHARED_BYTES <= tiler->limits->shared_bytes;
}

/* A row that is wanted again stays in registers if it can be unrolled, and otherwise in shared
 * memory, since a thread's own array that a loop indexes lives behind the caches. */
static void tile_trips(Tiler *tiler, const Axis *trips)
{
    Arena *arena = tiler->schedule->arena;
    int64_t elements = trips->extent * tiler->width;
    tiler->tiling.rows_outgrow_threads = elements > MOST_PRIVATE_ELEMENTS;
    tiler->tiling.rows_are_shared =
        tiler->needs.is_persistent && !tiler->needs.reduces_across && !tiler->tiling.is_outer &&
        !tiler->tiling.rows_outgrow_threads && elements > MOST_REGISTER_ELEMENTS &&
        rows_fit_block(tiler, elements);
    if ((tiler->needs.is_persistent || tiler->needs.reduces_across) &&
        trips->extent <= MOST_UNROLLED_TRIPS &&
        elements * tiler->survey->size <= MOST_UNROLLED_SIZE)
        schedule_parallelize(tiler->schedule, tiler->tiling.reference, trips, PARALLEL_UNROLL);
    Axes chains = {0}, level = {0};
    if (tiler->vector && !tiler->tiling.is_outer)
        vec_push(arena, &level, tiler->vector);
    while (tiler->survey->rounds && trips->extent * axes_product(level) > LONGEST_CHAIN) {
        int64_t parts = ceil_div(trips->extent, LONGEST_CHAIN / axes_product(level));
        vec_push(arena, &chains,
                 take(tiler, &trips, ceil_div(trips->extent, parts), PARALLEL_SERIAL));
        vec_push(arena, &level, vec_last(chains));
        vec_push(arena, &tiler->tiling.levels, level);
        level = (Axes){0};
    }
    vec_push(arena, &tiler->order, trips);
    while (chains.count)
        vec_push(arena, &tiler->order, chains.items[--chains.count]);
}

static void tile_reduced(Tiler *tiler, const Axis *steps, int64_t blocks)
{
    int64_t first = tiler->spans_warps ? tiler->limits->warp : tiler->reducing_threads;
    const Axis *threads[2] = {0};
    if (first > 1)
        threads[1] = take(tiler, &steps, first,
                          tiler->tiling.is_outer ? PARALLEL_THREAD_Y : PARALLEL_THREAD_X);
    if (tiler->spans_warps)
        threads[0] =
            take(tiler, &steps, ceil_div(tiler->reducing_threads, first), PARALLEL_THREAD_Y);
    tile_trips(tiler, spread_over_blocks(tiler, steps, blocks));
    for (int t = 0; t < COUNT_OF(threads); t++)
        if (threads[t])
            vec_push(tiler->schedule->arena, &tiler->order, threads[t]);
}

/* One thread takes a whole row, but may still read it in vectors. */
static void keep_order(Tiler *tiler, const Axis *along)
{
    FOR_EACH (axis, tiler->survey->reduced) {
        if (axis == along && axis == vec_last(tiler->survey->reduced) && tiler->width > 1)
            take(tiler, &axis, tiler->width, PARALLEL_VECTOR);
        vec_push(tiler->schedule->arena, &tiler->order, axis);
    }
}

Tiling choose_gpu_tiling(const Survey *survey, TilingNeeds needs)
{
    Schedule *schedule = survey->schedule;
    Arena *arena = schedule->arena;
    Tiler tiler = {
        .survey = survey, .schedule = schedule, .limits = &schedule->target->gpu, .needs = needs};
    tiler.tiling.reference =
        stage_create(schedule, (Definition){.axes = survey->frame, .reduced = survey->reduced});
    Axes kept = axes_without(arena, survey->frame, survey->reduced);
    const Axis *along = choose_coalesced_axis(survey);
    tiler.width = along ? choose_width(survey, along) : 1;
    tiler.tiling.is_outer = survey->is_ordered || axes_find(survey->reduced, along) < 0;
    if (survey->is_ordered && axes_find(survey->reduced, along) < 0 && survey->reduced.count &&
        axes_product(kept) < tiler.width * saturating_threads(tiler.limits))
        tiler.width = 1;

    const Axis *rows = flatten(&tiler, kept, along);
    const Axis *steps = survey->is_ordered ? NULL : flatten(&tiler, survey->reduced, along);
    choose_threads(&tiler, rows ? rows->extent : 1, steps ? steps->extent : 1);
    vec_push(arena, &tiler.order, schedule->unit);
    int64_t blocks = tile_kept(&tiler, rows);
    tiler.tiling.row_loops = tiler.order.count;
    if (steps)
        tile_reduced(&tiler, steps, blocks);
    else
        keep_order(&tiler, along);
    schedule_reorder(tiler.tiling.reference, tiler.order);
    return tiler.tiling;
}
