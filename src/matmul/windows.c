#include "matmul/windows.h"

#include "base/arith.h"
#include "schedule/survey.h"

enum { SHORTEST_RUN = 2 };

void describe_windows(Schedule *schedule, const Index *index, const Axis *depth,
                      MatmulOperand *operand)
{
    ExprPool *pool = schedule->fusion->pool;
    if (stride_along(schedule, index, depth) != STRIDE_IRREGULAR || index_has_data(index))
        return;
    for (int64_t run = min_i64(depth->extent / 2, MATMUL_LONGEST_CHAIN); run >= SHORTEST_RUN;
         run--) {
        if (depth->extent % run)
            continue;
        const Axis *step = axis_create(pool, run), *runs = axis_create(pool, depth->extent / run);
        const Index *split = index_scale_add(&pool->indices, runs->variable, run, step->variable);
        int64_t stride = stride_along(
            schedule, index_replace(&pool->indices, index, depth->variable, split), step);
        if (stride > 0) {
            operand->source = OPERAND_WINDOWED;
            operand->pitch = stride;
            operand->run = run;
        }
        if (stride != STRIDE_IRREGULAR)
            return;
    }
}
