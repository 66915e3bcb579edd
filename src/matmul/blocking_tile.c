/* The register tile of one form, and the cycles that the form would take. */
#include "matmul/choice.h"

#include <math.h>

#define WINDOW_CYCLES 6.0 /* more, for a vector that is pieced together from windows */
#define RUN_CYCLES 6.0    /* for a tile to find a run of windows in place */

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

/* Each ragged edge is one more copy of the tile to compile, which a small product does not earn. */
static double tile_cycles(const Choice *c, int rows, int columns)
{
    double cycles = sweep_cycles(c, rows, columns);
    double whole = cycles * (double)c->descriptor->depth * (double)c->descriptor->batch;
    int edges =
        (c->rows.length % rows != 0) + (c->columns.length % (columns * c->columns.lanes) != 0);
    return cycles * (1 + edges * fmin(0.08, 100000 / whole));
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
                tile_cycles(c, rows, columns) >= least)
                continue;
            least = tile_cycles(c, rows, columns);
            c->rows.blocking->tile = rows;
            c->columns.blocking->tile = columns;
        }
    }
    return least;
}

bool reads_windows(const Choice *c, const Extent *side)
{
    MatmulOperand operand = side->operand;
    if (operand.source != OPERAND_WINDOWED || operand.element != c->descriptor->accumulator)
        return false;
    if (c->blocking->form == FORM_INNER)
        return operand.pitch == 1 && operand.run % c->descriptor->lanes == 0;
    return side == &c->rows && operand.pitch * c->bytes <= NARROW_BYTES;
}

/* What it costs to suit an operand to the form. */
static double adapting_cycles(const Choice *c, const Extent *side)
{
    double each = TURN_CYCLES * lies_wrong(c, side) +
                  WINDOW_CYCLES * (side->operand.source == OPERAND_WINDOWED);
    if (!reads_windows(c, side))
        return each * vectors_in(c, side);
    return RUN_CYCLES * (double)tile_count(&c->rows) * (double)tile_count(&c->columns) *
           (double)c->descriptor->depth / (double)side->operand.run;
}

void weigh_form(Choice *c)
{
    const MatmulDescriptor *d = c->descriptor;
    MatmulBlocking *b = c->blocking;
    bool is_outer = b->form == FORM_OUTER;
    c->rows = (Extent){b->is_turned ? d->columns : d->rows, b->is_turned ? d->right : d->left, 1,
                       &b->rows};
    c->columns = (Extent){b->is_turned ? d->rows : d->columns, b->is_turned ? d->left : d->right,
                          is_outer ? d->lanes : 1, &b->columns};
    /* Each sum of a turned tile is fetched alone, and each of an inner one is folded first. */
    double finishing = !is_outer ? 4 : b->is_turned ? 1 : 0;
    double step = choose_tile(c);
    c->cycles = step * (double)(is_outer ? d->depth : ceil_div(d->depth, d->lanes)) +
                finishing * (double)(d->rows * d->columns) + adapting_cycles(c, &c->rows) +
                adapting_cycles(c, &c->columns);
}
