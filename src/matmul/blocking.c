/* Choosing a blocking, by rough counts of cycles: first the form and the register tile, then the
 * blocks that fit the caches, then the cuts that give the threads enough tasks. */
#include "matmul/choice.h"

#include <math.h>

enum {
    LEAST_PAIRED_SIDE = 12,
    MOST_BLOCK_ROWS = 512,
    MOST_BLOCK_COLUMNS = 2048,
    /* Rows of an operand that are read side by side, each a stream for the hardware to follow. */
    STREAMS = 8,

    MOST_UNPACKED_USES = 32,
};

static double bytes_in(const Choice *c, const Extent *side)
{
    return (double)(side->length * c->descriptor->depth * element_bytes(side->operand.element));
}

static bool outgrows_cache(const Choice *c, const Extent *side)
{
    return bytes_in(c, side) >= 2.0 * (double)c->target->l2_bytes;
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
    if (operand.source == OPERAND_WINDOWED)
        return reads_windows(c, side);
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

static void choose_reading(Choice *c)
{
    MatmulBlocking *b = c->blocking;
    b->rows.packing = reads_in_place(c, &c->rows, &c->columns) ? PACK_NEVER : PACK_BLOCKS;
    b->columns.packing = reads_in_place(c, &c->columns, &c->rows) ? PACK_NEVER : PACK_BLOCKS;
    b->sweeps_rows = b->form == FORM_OUTER && !b->columns.packing && !is_narrow(c, &c->columns) &&
                     c->columns.length * c->bytes > NARROW_BYTES &&
                     bytes_in(c, &c->columns) > (double)c->target->l1_bytes;
    b->columns.prefetches = outgrows_cache(c, &c->columns) &&
                            (b->columns.packing || (b->sweeps_rows && c->rows.length > 2));
}

static int64_t run_in_place(const MatmulOperand *operand, const SideBlocking *side)
{
    return operand->source == OPERAND_WINDOWED && side->packing == PACK_NEVER ? operand->run : 0;
}

int64_t windowed_run(const MatmulDescriptor *d, const MatmulBlocking *b)
{
    return gcd_i64(run_in_place(&d->left, b->is_turned ? &b->columns : &b->rows),
                   run_in_place(&d->right, b->is_turned ? &b->rows : &b->columns));
}

/* A block's depth. Prefetching needs a block to be one run; packing is best in whole vectors. */
static int64_t whole_runs(const Choice *c, int64_t run, int64_t most)
{
    if (c->blocking->columns.prefetches && run >= MATMUL_LONGEST_CHAIN / 4)
        return run;
    for (int64_t part = most; run > most && 2 * part > most; part--)
        if (run % part == 0)
            return part;
    int64_t unit = run * c->descriptor->lanes / gcd_i64(run, c->descriptor->lanes);
    unit = max_i64(unit <= most ? unit : run, 1);
    return unit * even_part(ceil_div(c->descriptor->depth, unit), most / unit);
}

static void fit_caches(Choice *c)
{
    const MatmulDescriptor *d = c->descriptor;
    MatmulBlocking *b = c->blocking;
    int64_t l2_elements = c->target->l2_bytes / c->bytes;
    /* Shallow blocks must not leave the last launch too long a chain. */
    int64_t least = min_i64(ceil_div(d->depth, MATMUL_MOST_BLOCKS * MATMUL_LONGEST_CHAIN),
                            MATMUL_LONGEST_CHAIN);
    b->depth = round_up(even_part(d->depth, max_i64(deepest_block(c), least)),
                        b->sweeps_rows ? STREAMS : 2 * d->lanes);
    if (windowed_run(d, b))
        b->depth = whole_runs(c, windowed_run(d, b), max_i64(deepest_block(c), least));
    b->depth = min_i64(b->depth, d->depth);
    b->blocks = even_part(ceil_div(d->depth, b->depth), MATMUL_MOST_BLOCKS);

    /* The columns' block is swept once for each row tile, so it must stay in the second cache, and
     * leave room for the next if that is on its way. */
    int64_t columns = l2_elements / (b->columns.prefetches ? 4 : 2) / b->depth;
    /* So must the sums, if they are added to again: all of them, or those of a few row tiles. */
    if (b->depth < d->depth)
        columns =
            min_i64(columns, l2_elements / (b->sweeps_rows ? 8 : 2) / min_i64(c->rows.length, 64));
    limit_block(c, &c->columns, min_i64(columns, MOST_BLOCK_COLUMNS));
    limit_block(c, &c->rows,
                b->rows.packing
                    ? min_i64(l2_elements / 2 / b->depth + b->rows.tile, MOST_BLOCK_ROWS)
                    : MOST_BLOCK_ROWS + b->rows.tile);
}

/* Once no task packs the columns, small blocks of rows cost nothing, and can be fetched ahead. */
static void stream_rows(Choice *c)
{
    MatmulBlocking *b = c->blocking;
    if (b->columns.packing == PACK_BLOCKS || b->rows.packing == PACK_WHOLE || b->sweeps_rows ||
        !outgrows_cache(c, &c->rows))
        return;
    if (part_count(c) > 1) {
        /* With fewer columns there is too little work to hide the fetching behind. */
        b->rows.prefetches =
            b->form == FORM_OUTER && c->columns.length >= 32 && !reads_windows(c, &c->rows);
        b->columns.prefetches = b->rows.prefetches && !b->columns.packing;
        return;
    }
    int64_t rows = max_i64(c->target->l2_bytes / 8 / c->bytes / b->depth,
                           c->rows.operand.order == ORDER_ACROSS ? NARROW_BYTES / c->bytes : 1);
    if (rows < b->rows.tiles * tile_length(&c->rows))
        limit_block(c, &c->rows, rows);
    b->rows.prefetches = c->columns.length > 4 && !reads_windows(c, &c->rows);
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
    choose_reading(&c);
    fit_caches(&c);
    share_out(&c);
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
