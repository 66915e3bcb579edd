/* Inside the simplifier: tensors whose axes have labels, so that code need not follow layouts. */
#ifndef PLAIT_SIMPLIFY_LABELLED_H
#define PLAIT_SIMPLIFY_LABELLED_H

#include "ir/build.h"

typedef struct Labelled {
    Value *value;
    Dims labels; /* distinct, one for each axis */
} Labelled;

/* The position of `label` in `labels`, or -1. */
int label_find(Dims labels, int64_t label);

/* 1 for an axis that it lacks. */
int64_t label_extent(Labelled x, int64_t label);

/* Puts `outer` just before `label`. */
Dims labels_insert(Dims labels, int64_t label, int64_t outer);

/* Cuts an axis in two. The inner part has `extent` elements. */
Labelled labelled_split(Builder *b, Labelled x, int64_t label, int64_t outer, int64_t inner,
                        int64_t extent);

/* `count` elements from `start` along one axis, with zeros past either end. */
Labelled labelled_range(Builder *b, Labelled x, int64_t label, int64_t start, int64_t count);

/* Transposes and broadcasts `x` to have these axes. */
Value *labelled_spread(Builder *b, Labelled x, Dims labels, Dims shape);

/* The sum over the axes that are not among `kept`. */
Labelled labelled_sum(Builder *b, Labelled x, Dims kept);

/* The sum of products over `summed`, in that order. Other shared labels are a batch. */
Labelled labelled_dot(Builder *b, Labelled lhs, Labelled rhs, Dims summed, Element element,
                      Ints precision);

#endif
