/* Inside the choice of a CPU's blocking. */
#ifndef PLAIT_MATMUL_CHOICE_H
#define PLAIT_MATMUL_CHOICE_H

#include "base/arith.h"
#include "matmul/blocking.h"

/* Cycles for a vector that is read, copied, transposed, handed to other cores, or computed. */
#define READ_CYCLES 0.5
#define COPY_CYCLES 1.5
#define TURN_CYCLES 4.0
#define SHARE_CYCLES 6.0
#define COMPUTE_CYCLES 24.0

/* Rows this short follow each other so closely that a block of them is as good as packed. */
enum { NARROW_BYTES = 512 };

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
static inline int64_t even_part(int64_t extent, int64_t most)
{
    return ceil_div(extent, ceil_div(extent, max_i64(most, 1)));
}

static inline int64_t tile_length(const Extent *side)
{
    return side->blocking->tile * side->lanes;
}

static inline int64_t tile_count(const Extent *side)
{
    return ceil_div(side->length, tile_length(side));
}

static inline int64_t block_count(const Extent *side)
{
    return ceil_div(tile_count(side), side->blocking->tiles);
}

static inline int64_t part_count(const Choice *c)
{
    return ceil_div(c->descriptor->depth, c->blocking->depth * c->blocking->blocks);
}

static inline double vectors_in(const Choice *c, const Extent *side)
{
    return (double)side->length * (double)c->descriptor->depth / c->descriptor->lanes;
}

static inline bool lies_wrong(const Choice *c, const Extent *side)
{
    bool has_lanes = side == &c->columns && c->blocking->form == FORM_OUTER;
    return (side->operand.order == ORDER_ACROSS) != has_lanes;
}

/* Fills in the rest of `c`, and the tile, for the form and the turn that its blocking has. */
void weigh_form(Choice *c);

/* Cuts a side into even blocks of about `most_elements` or fewer. */
void limit_block(const Choice *c, Extent *side, int64_t most_elements);

/* Makes blocks smaller until there are enough tasks, and then decides what is packed whole. */
void share_out(Choice *c);

/* Whether the side is windows that the form can read in place. */
bool reads_windows(const Choice *c, const Extent *side);

#endif
