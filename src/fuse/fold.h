/* Inside the fuser: folding integer arithmetic into indices. */
#ifndef PLAIT_FUSE_FOLD_H
#define PLAIT_FUSE_FOLD_H

#include "fuse/expr.h"

/* The index that an integer expression equals, or NULL if it depends on more than coordinates. */
const Index *index_of_expr(ExprPool *pool, const Expr *expr);

/* A simpler equal of op(args), or NULL. */
const Expr *fold_apply(ExprPool *pool, ScalarOp op, Element element, const Expr *const *args);

#endif
