/* Choosing a blocking, by rough counts of cycles: first the form and the register tile, then the
 * blocks that fit the caches, then the cuts that give the threads enough tasks. */
#include "matmul/blocking.h"

#include "base/arith.h"

#include <math.h>

enum {
    LEAST_PAIRED_SIDE = 12,
    MOST_BLOCK_ROWS = 512,
    /* Rows of an operand that are read side by side, each a stream for the hardware to follow. */
    STREAMS = 8,
    /* Rows this short follow each other so closely that a block of them is as good as packed. */
    NARROW_BYTES = 512,
    MOST_UNPACKED_USES = 32,
    WANTED_TASKS = 16,
    LEAST_TASK_CYCLES = 20000,
    LAUNCH_CYCLES = 3000,
};

/* Cycles for a vector that is read, copied, transposed, or handed to other cores through memory. */
#define READ_CYCLES 0.5
#define COPY_CYCLES 1.5
#define TURN_CYCLES 4.0
#define SHARE_CYCLES 6.0

/* The rows or the columns of the product as it is blocked. */
typedef struct Extent {
    int64_t length;
    MatmulOperand operand;
    int64_t lanes; /* elements of it in one register */
    SideBlocking *blocking;
} Extent;

typedef struct Choice {
    const MatmulDescriptor *descriptor;
    const Target *target;
    int64_t bytes; /* of an accumulator */
    MatmulBlocking *blocking;
    Extent rows, columns;
    double cycles; /* for one product of the batch */
} Choice;

/* The equal parts, none longer than `most`, that cover `extent`. */
static int64_t even_part(int64_t extent, int64_t most)
{
    return ceil_div(extent, ceil_div(extent, max_i64(most, 1)));
}

static int64_t tile_length(const Extent *side)
{
    return side->blocking->tile * side->lanes;
}

static int64_t tile_count(const Extent *side)
{
    return ceil_div(side->length, tile_length(side));
}

static int64_t block_count(const Extent *side)
{
    return ceil_div(tile_count(side), side->blocking->tiles);
}

static int64_t part_count(const Choice *c)
{
    return ceil_div(c->descriptor->depth, c->blocking->depth * c->blocking->blocks);
}

static double vectors_in(const Choice *c, const Extent *side)
{
    return (double)side->length * (double)c->descriptor->depth / c->descriptor->lanes;
}

static double bytes_in(const Choice *c, const Extent *side)
{
    return (double)(side->length * c->descriptor->depth * element_bytes(side->operand.element));
}

static bool lies_wrong(const Choice *c, const Extent *side)
{
    bool has_lanes = side == &c->columns && c->blocking->form == FORM_OUTER;
    return (side->operand.order == ORDER_ACROSS) != has_lanes;
}

static double pack_cycles(const Choice *c, const Extent *side)
{
    return lies_wrong(c, side) ? TURN_CYCLES : COPY_CYCLES;
}

/* Two multiply-adds or two loads in each cycle, and four cycles of latency. */
static double step_cycles(const Choice *c, int64_t rows, int64_t columns)
{
    double busy = (double)max_i64(max_i64(rows * columns, rows + columns), 8) / 2;
    double row_load = c->blocking->form == FORM_OUTER ? 0.1 : 0.3;
    return rows && columns ? busy + row_load * (double)rows + 0.3 * (double)columns : 0;
}

/* One step of every tile, the smaller ones at the edges included. */
static double sweep_cycles(const Choice *c, int rows, int columns)
{
    int64_t height = c->rows.length, width = ceil_div(c->columns.length, c->columns.lanes);
    int64_t down = height / rows, across = width / columns;
    return (double)down * ((double)across * step_cycles(c, rows, columns) +
                           step_cycles(c, rows, width % columns)) +
           (double)across * step_cycles(c, height % rows, columns) +
           step_cycles(c, height % rows, width % columns);
}

/* Registers hold the sums, one operand's share of a step and one value of the other's. */
static double choose_tile(const Choice *c)
{
    bool fuses = c->target->has_fma && element_is(c->descriptor->accumulator, CLASS_FLOAT);
    bool is_outer = c->blocking->form == FORM_OUTER;
    double least = INFINITY;
    for (int columns = 1; columns <= (is_outer ? 4 : 6); columns++) {
        for (int rows = 1; rows <= 8; rows++) {
            int held = is_outer || columns < rows ? columns : rows;
            if (rows * columns + held + 1 + !fuses > c->target->vector_registers ||
                sweep_cycles(c, rows, columns) >= least)
                continue;
            least = sweep_cycles(c, rows, columns);
            c->rows.blocking->tile = rows;
            c->columns.blocking->tile = columns;
        }
    }
    return least;
}

/* Fills in `c` for the form and the turn that its blocking has. */
static void weigh_form(Choice *c)
{
    const MatmulDescriptor *d = c->descriptor;
    MatmulBlocking *b = c->blocking;
    bool is_outer = b->form == FORM_OUTER;
    c->rows = (Extent){b->is_turned ? d->columns : d->rows, b->is_turned ? d->right : d->left, 1,
                       &b->rows};
    c->columns = (Extent){b->is_turned ? d->rows : d->columns, b->is_turned ? d->left : d->right,
                          is_outer ? d->lanes : 1, &b->columns};
    /* Each sum of a turned tile is fetched alone, and each of an inner one is folded first. */
    double finishing = !is_outer ? 4 : b->is_turned ? 1.5 : 0;
    c->cycles = choose_tile(c) * (double)(is_outer ? d->depth : ceil_div(d->depth, d->lanes)) +
                finishing * (double)(d->rows * d->columns) +
                TURN_CYCLES * (lies_wrong(c, &c->rows) * vectors_in(c, &c->rows) +
                               lies_wrong(c, &c->columns) * vectors_in(c, &c->columns));
}

static bool is_narrow(const Choice *c, const Extent *side)
{
    return side->operand.source == OPERAND_STORED && side->operand.order == ORDER_ACROSS &&
           side->operand.pitch * c->bytes <= NARROW_BYTES;
}

/* An operand that few tiles read is not worth a copy, nor is one that lies well enough already. */
static bool reads_in_place(const Choice *c, const Extent *side, const Extent *other)
{
    MatmulOperand operand = side->operand;
    bool is_outer = c->blocking->form == FORM_OUTER, has_vectors = !is_outer || side == &c->columns;
    bool is_plain =
        operand.source <= OPERAND_VIEWED && operand.element == c->descriptor->accumulator;
    if (lies_wrong(c, side))
        return !has_vectors && is_plain && is_narrow(c, side);
    if (has_vectors && tile_count(other) <= (operand.source <= OPERAND_VIEWED ? 2 : 1))
        return true;
    return is_plain && (operand.order == ORDER_ALONG_DEPTH ||
                        (is_narrow(c, side) && tile_count(other) <= MOST_UNPACKED_USES));
}

static int64_t deepest_block(const Choice *c)
{
    const Extent *rows = &c->rows, *columns = &c->columns;
    if (c->blocking->form == FORM_INNER) {
        int64_t held = columns->length + min_i64(rows->length, 32);
        return clamp_i64(c->target->l2_bytes / 4 / c->bytes / held, MATMUL_LONGEST_CHAIN,
                         MATMUL_LONGEST_CHAIN * c->descriptor->lanes);
    }
    if (c->blocking->sweeps_rows)
        return STREAMS;
    if (!rows->blocking->packing && lies_wrong(c, rows))
        return clamp_i64(c->target->l1_bytes / 2 / c->bytes / rows->operand.pitch, 64,
                         MATMUL_LONGEST_CHAIN);
    if (!columns->blocking->packing)
        return min_i64(2 * c->target->l1_bytes / c->bytes / columns->length, MATMUL_LONGEST_CHAIN);
    /* Few rows wait for memory, which gives long runs soonest. */
    if (columns->blocking->prefetches && !lies_wrong(c, columns) && rows->length < columns->length)
        return clamp_i64(round_up(3 * rows->length, 32), 32, MATMUL_LONGEST_CHAIN / 2);
    return MATMUL_LONGEST_CHAIN;
}

/* Whole vectors of rows, where the tiles allow, for the packing and the epilogue that need them. */
static void limit_block(const Choice *c, Extent *side, int64_t most_elements)
{
    int64_t lanes = c->descriptor->lanes, period = lanes / gcd_i64(tile_length(side), lanes);
    int64_t tiles = even_part(tile_count(side), most_elements / tile_length(side));
    bool wants_vectors = c->blocking->is_turned || side->operand.order == ORDER_ACROSS;
    side->blocking->tiles =
        min_i64(wants_vectors ? round_up(tiles, period) : tiles, tile_count(side));
}

static void fit_caches(Choice *c)
{
    const MatmulDescriptor *d = c->descriptor;
    MatmulBlocking *b = c->blocking;
    int64_t l2_elements = c->target->l2_bytes / c->bytes;
    b->rows.packing = reads_in_place(c, &c->rows, &c->columns) ? PACK_NEVER : PACK_BLOCKS;
    b->columns.packing = reads_in_place(c, &c->columns, &c->rows) ? PACK_NEVER : PACK_BLOCKS;
    b->sweeps_rows = b->form == FORM_OUTER && !b->columns.packing && !is_narrow(c, &c->columns) &&
                     c->columns.length * c->bytes > NARROW_BYTES &&
                     bytes_in(c, &c->columns) > (double)c->target->l1_bytes;
    b->columns.prefetches = bytes_in(c, &c->columns) >= 2.0 * (double)c->target->l2_bytes &&
                            (b->columns.packing || (b->sweeps_rows && c->rows.length > 2));
    b->depth =
        round_up(even_part(d->depth, deepest_block(c)), b->sweeps_rows ? STREAMS : 2 * d->lanes);
    b->depth = min_i64(b->depth, d->depth);
    b->blocks = even_part(ceil_div(d->depth, b->depth), MATMUL_MOST_BLOCKS);

    /* The columns' block is swept once for each row tile, so it must stay in the second cache, and
     * leave room for the next if that is on its way. */
    int64_t columns = l2_elements / (b->columns.prefetches ? 4 : 2) / b->depth;
    if (b->depth < d->depth)
        columns =
            min_i64(columns, l2_elements / (b->sweeps_rows ? 8 : 2) / min_i64(c->rows.length, 64));
    limit_block(c, &c->columns, min_i64(columns, 2048));
    limit_block(c, &c->rows, b->rows.packing ? l2_elements / 2 / b->depth : MOST_BLOCK_ROWS);
}

static double whole_cycles(const Choice *c, const Extent *side)
{
    return (pack_cycles(c, side) + SHARE_CYCLES) * vectors_in(c, side) +
           LAUNCH_CYCLES / (double)c->descriptor->batch;
}

/* Of bringing an operand to each block of the other side. */
static double supply_cycles(const Choice *c, const Extent *side, int64_t blocks)
{
    double each = side->blocking->packing ? pack_cycles(c, side) : READ_CYCLES;
    if (side->operand.source == OPERAND_COSTLY)
        each += 4 * SHARE_CYCLES;
    return each * vectors_in(c, side) * (double)blocks;
}

static double overhead_cycles(const Choice *c)
{
    double sums = (double)(c->rows.length * c->columns.length) / c->descriptor->lanes;
    double parts = (double)part_count(c),
           each = c->blocking->is_turned ? 2 * SHARE_CYCLES : SHARE_CYCLES;
    /* Short runs are slow to fetch: each costs about as much as a few more lines. */
    double runs = c->columns.operand.order == ORDER_ACROSS ? (double)c->descriptor->depth : 0;
    return supply_cycles(c, &c->rows, block_count(&c->columns)) +
           supply_cycles(c, &c->columns, block_count(&c->rows)) +
           (c->blocking->sweeps_rows ? 32 : 4) * runs * (double)block_count(&c->columns) +
           (parts > 1 ? parts * sums * each + LAUNCH_CYCLES / (double)c->descriptor->batch : 0);
}

static int64_t task_count(const Choice *c)
{
    return c->descriptor->batch * block_count(&c->rows) * block_count(&c->columns) * part_count(c);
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

/* Takes the cheapest cut each time. Beyond a few tasks, only those that cost next to nothing. */
static void cut_into_tasks(Choice *c)
{
    double wanted =
        fmin(WANTED_TASKS, c->cycles * (double)c->descriptor->batch / LEAST_TASK_CYCLES);
    while (1.5 * (double)task_count(c) <= wanted) {
        MatmulBlocking before = *c->blocking, best = before;
        int64_t tasks = task_count(c);
        double allowed = tasks < 2 ? 0.4 : tasks < 4 ? 0.1 : tasks < 8 ? 0.04 : 0.02;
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
    double bytes = (double)c->descriptor->batch * vectors_in(c, side) * c->target->vector_bytes;
    bool is_costly = side->operand.source == OPERAND_COSTLY;
    if (!side->blocking->packing || block_count(other) == 1)
        return;
    if (is_costly || (bytes <= (double)c->descriptor->workspace_limit &&
                      whole_cycles(c, side) < supply_cycles(c, side, block_count(other))))
        *side->blocking =
            (SideBlocking){side->blocking->tile, side->blocking->tiles, PACK_WHOLE, false};
}

/* Once no task packs the columns, small blocks of rows cost nothing, and can be fetched ahead. */
static void stream_rows(Choice *c)
{
    MatmulBlocking *b = c->blocking;
    if (b->columns.packing == PACK_BLOCKS || b->rows.packing == PACK_WHOLE || b->sweeps_rows ||
        bytes_in(c, &c->rows) < 2.0 * (double)c->target->l2_bytes || is_narrow(c, &c->rows))
        return;
    int64_t rows = max_i64(c->target->l2_bytes / 8 / c->bytes / b->depth,
                           c->rows.operand.order == ORDER_ACROSS ? NARROW_BYTES / c->bytes : 1);
    if (rows < b->rows.tiles * tile_length(&c->rows) && part_count(c) == 1)
        limit_block(c, &c->rows, rows);
    b->rows.prefetches = c->columns.length > 4 && part_count(c) == 1;
}

/* Pairs must be packed, which pays if enough tiles read them. Only x86 multiplies them at once. */
static MatmulDescriptor pair_if_faster(MatmulDescriptor d, const Target *target, bool *pairs)
{
    *pairs = matmul_can_pair(&d) && min_i64(d.rows, d.columns) >= LEAST_PAIRED_SIDE &&
             (target->isa == ISA_SSE2 || target->isa == ISA_AVX2 || target->isa == ISA_AVX512);
    if (*pairs) {
        d.depth = ceil_div(d.depth, 2);
        d.left.source = d.right.source = OPERAND_COSTLY;
    }
    return d;
}

static MatmulBlocking block(const MatmulDescriptor *given, const Target *target, int form,
                            double *cycles)
{
    /* The inner form is the same either way, and keeps the longer side in its outer loop. */
    MatmulBlocking blocking = {.form = form < 2 ? FORM_OUTER : FORM_INNER,
                               .is_turned = form < 2 ? form : given->columns > given->rows};
    MatmulDescriptor descriptor = pair_if_faster(*given, target, &blocking.pairs_depth);
    Choice c = {&descriptor, target, element_bytes(descriptor.accumulator), &blocking, {0}, {0}, 0};
    weigh_form(&c);
    fit_caches(&c);
    cut_into_tasks(&c);
    pack_whole_if_cheaper(&c, &c.rows, &c.columns);
    pack_whole_if_cheaper(&c, &c.columns, &c.rows);
    stream_rows(&c);
    *cycles = c.cycles;
    return blocking;
}

MatmulBlocking blocking_in_form(const MatmulDescriptor *descriptor, const Target *target, int form)
{
    return block(descriptor, target, form, &(double){0});
}

MatmulBlocking choose_blocking(const MatmulDescriptor *descriptor, const Target *target)
{
    double least, cycles;
    MatmulBlocking best = block(descriptor, target, 0, &least);
    for (int form = 1; form < MATMUL_FORMS; form++) {
        MatmulBlocking other = block(descriptor, target, form, &cycles);
        best = cycles < least ? other : best;
        least = fmin(least, cycles);
    }
    return best;
}
