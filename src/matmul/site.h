/* One use of a contraction in a program: its descriptor, and what its plan is applied to. */
#ifndef PLAIT_MATMUL_SITE_H
#define PLAIT_MATMUL_SITE_H

#include "matmul/descriptor.h"
#include "schedule/schedule.h"

typedef struct SiteOperand {
    const Expr *value;
    /* If it is stored: where, and from which byte. */
    const Tensor *tensor;
    int64_t offset;
} SiteOperand;

typedef struct MatmulSite {
    MatmulDescriptor descriptor; /* normalized */
    Schedule *schedule;
    const Axis *batch, *rows, *columns, *depth;
    Stage *product;
    Stages epilogues;
    SiteOperand left, right;
    const Tensor *result, *bias, *addend; /* for a library; the last two may be NULL */
    bool has_heavy_epilogue;              /* not worth repeating for each register of a tile */
} MatmulSite;

/* From a fresh schedule of a matmul fusion. Gives false if index maps have proved the product
 * unread, or folded its integer factors. */
bool matmul_site_of(Schedule *schedule, MatmulPolicy policy, MatmulSite *site);

#endif
