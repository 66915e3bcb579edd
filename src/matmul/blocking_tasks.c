/* Cutting a product into tasks. Each cut repeats some work: on an operand, or on the sums. */
#include "matmul/choice.h"

#include <math.h>

enum { WANTED_TASKS = 64, LEAST_TASK_CYCLES = 20000, LAUNCH_CYCLES = 8000 };

static double pack_cycles(const Choice *c, const Extent *side)
{
    return lies_wrong(c, side) ? TURN_CYCLES : COPY_CYCLES;
}

/* Of bringing an operand to each block of the other side, packed in one way or the other. */
static double supply_cycles(const Choice *c, const Extent *side, const Extent *other, bool is_whole)
{
    double vectors = vectors_in(c, side), batch = (double)c->descriptor->batch,
           blocks = (double)block_count(other);
    if (!side->blocking->packing)
        return READ_CYCLES * vectors * blocks;
    bool is_costly = side->operand.source == OPERAND_COSTLY;
    double each = pack_cycles(c, side) + (is_costly ? COMPUTE_CYCLES : 0);
    if (!is_whole)
        return each * vectors * blocks;
    if (!is_costly &&
        batch * vectors * c->target->vector_bytes > (double)c->descriptor->workspace_limit)
        return INFINITY;
    return (each + SHARE_CYCLES + READ_CYCLES * (blocks - 1)) * vectors + LAUNCH_CYCLES / batch;
}

static double least_supply_cycles(const Choice *c, const Extent *side, const Extent *other)
{
    return fmin(supply_cycles(c, side, other, false), supply_cycles(c, side, other, true));
}

/* Two threads that write one line of the result pass it back and forth. */
static double contention_cycles(const Choice *c)
{
    const Extent *across = c->blocking->is_turned ? &c->rows : &c->columns;
    int64_t line = 64 / c->bytes;
    bool is_aligned =
        across->length % line == 0 && across->blocking->tiles * tile_length(across) % line == 0;
    return block_count(across) > 1 ? (double)c->descriptor->rows * (is_aligned ? 10 : 200) : 0;
}

static double overhead_cycles(const Choice *c)
{
    double sums = (double)(c->rows.length * c->columns.length) / c->descriptor->lanes;
    double parts = (double)part_count(c),
           each = c->blocking->is_turned ? 2 * SHARE_CYCLES : SHARE_CYCLES;
    /* Short runs are slow to fetch: each costs about as much as a few more lines. */
    double runs = c->columns.operand.order == ORDER_ACROSS ? (double)c->descriptor->depth : 0;
    return contention_cycles(c) + least_supply_cycles(c, &c->rows, &c->columns) +
           least_supply_cycles(c, &c->columns, &c->rows) +
           (c->blocking->sweeps_rows ? 32 : 4) * runs * (double)block_count(&c->columns) +
           (parts > 1 ? parts * sums * each + LAUNCH_CYCLES / (double)c->descriptor->batch : 0);
}

static int64_t task_count(const Choice *c)
{
    return c->descriptor->batch * block_count(&c->rows) * block_count(&c->columns) * part_count(c);
}

void limit_block(const Choice *c, Extent *side, int64_t most_elements)
{
    int64_t lanes = c->descriptor->lanes, period = lanes / gcd_i64(tile_length(side), lanes);
    int64_t tiles = even_part(tile_count(side), most_elements / tile_length(side));
    /* Whole vectors, for the packing and the epilogue that run along this side. */
    bool wants_vectors = c->blocking->is_turned || side->operand.order == ORDER_ACROSS;
    side->blocking->tiles =
        min_i64(wants_vectors ? round_up(tiles, period) : tiles, tile_count(side));
}

/* Halves the rows, the columns or the depth of a task. */
static void cut(Choice *c, int way)
{
    MatmulBlocking *b = c->blocking;
    Extent *side = way ? &c->columns : &c->rows;
    if (way < 2)
        limit_block(c, side, ceil_div(side->blocking->tiles, 2) * tile_length(side));
    else
        b->blocks = ceil_div(b->blocks, 2);
}

/* Takes the cheapest cut each time. The more tasks there are, the less the next cut may cost. */
static void cut_into_tasks(Choice *c)
{
    double wanted =
        fmin(WANTED_TASKS, c->cycles * (double)c->descriptor->batch / LEAST_TASK_CYCLES);
    while (1.5 * (double)task_count(c) <= wanted) {
        MatmulBlocking before = *c->blocking, best = before;
        int64_t tasks = task_count(c);
        double allowed = 0.4 / ((double)tasks * sqrt((double)tasks));
        double least = overhead_cycles(c) + allowed * c->cycles;
        for (int way = 0; way < 3; way++) {
            *c->blocking = before;
            cut(c, way);
            if (task_count(c) > tasks && overhead_cycles(c) < least) {
                least = overhead_cycles(c);
                best = *c->blocking;
            }
        }
        *c->blocking = best;
        if (task_count(c) == tasks)
            return;
    }
}

static void pack_whole_if_cheaper(const Choice *c, const Extent *side, const Extent *other)
{
    if (supply_cycles(c, side, other, true) < supply_cycles(c, side, other, false)) {
        side->blocking->packing = PACK_WHOLE;
        side->blocking->prefetches = false;
    }
}

void share_out(Choice *c)
{
    cut_into_tasks(c);
    pack_whole_if_cheaper(c, &c->rows, &c->columns);
    pack_whole_if_cheaper(c, &c->columns, &c->rows);
}
