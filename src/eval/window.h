/* A window that slides over a padded and dilated tensor. */
#ifndef PLAIT_EVAL_WINDOW_H
#define PLAIT_EVAL_WINDOW_H

#include "ir/graph.h"

typedef struct WindowAxis {
    int64_t extent, base_dilation, low, high; /* of the tensor */
    int64_t stride, dilation;                 /* of the window */
} WindowAxis;

typedef struct Window {
    int rank;
    int64_t sizes[MAX_RANK];
    WindowAxis axes[MAX_RANK];
} Window;

/* From the attributes of reduce_window, any of which may be absent, and the tensor's extents. */
Window window_of(const Node *node, int rank, const int64_t *dims);

/* The row-major position in the tensor of element `within` of window `which`; -1 in the padding. */
int64_t window_locate(const Window *window, const int64_t *which, const int64_t *within);

#endif
