/* A mask that many heads share is worth storing, as the chooser counts. In attention it would be
 * the only matrix in memory, so it is recomputed if that is cheap. */
#include "fuse/attention.h"

/* In expression nodes, with the cost of their arithmetic. */
enum { MOST_RECOMPUTED_COST = 40 };

typedef struct Masks {
    Fuser *fuser;
    Expander *expander;
    const Attention *attention;
} Masks;

static bool is_matrix(const Masks *masks, const Expr *read)
{
    return read->tensor && expr_varies_along(masks->fuser->arena, read, masks->attention->rows) &&
           expr_varies_along(masks->fuser->arena, read, masks->attention->keys);
}

/* Whether the matrix that is read can be made from lines of data, within `budget`. An array that is
 * updated in place must not be read any later than the chooser has settled. */
static bool is_cheap(const Masks *masks, const Expr *read, int *budget, Values *matrices)
{
    Fuser *fuser = masks->fuser;
    const Value *value = read->tensor->value;
    if (!value->node || node_role(fuser, value->node) != ROLE_INLINE)
        return false;
    vec_push(fuser->arena, matrices, (Value *)value);
    Exprs parts = expr_parts(fuser->arena, expand_read(masks->expander, read));
    FOR_EACH (part, parts) {
        *budget -= part->kind == EXPR_APPLY ? op_cost(part->op.op, part->element) : 1;
        if (*budget < 0 || (part->tensor && fuser->values[part->tensor->value->id].is_updated) ||
            (is_matrix(masks, part) && !is_cheap(masks, part, budget, matrices)))
            return false;
    }
    return true;
}

bool dissolve_masks(Expander *expander, const Attention *attention)
{
    const Masks *masks = &(Masks){expander->fuser, expander, attention};
    bool changed = false;
    FOR_EACH (link, masks->attention->links) {
        FOR_EACH (read, link->reads) {
            Values matrices = {0};
            if (link->depth || !is_matrix(masks, read) ||
                !is_cheap(masks, read, &(int){MOST_RECOMPUTED_COST}, &matrices))
                continue;
            FOR_EACH (matrix, matrices)
                masks->fuser->values[matrix->id].is_boundary = false;
            changed = true;
        }
    }
    return changed;
}
