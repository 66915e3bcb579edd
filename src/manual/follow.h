/* Inside manual scheduling: transforming a stage as some moves transform other axes, the model's.
 */
#ifndef PLAIT_MANUAL_FOLLOW_H
#define PLAIT_MANUAL_FOLLOW_H

#include "manual/manual.h"

typedef enum Fidelity {
    FOLLOW_LOOSELY,   /* the same transforms, whatever the extents and offsets */
    FOLLOW_EXACTLY,   /* corresponding elements fall on the same trips */
    FOLLOW_PROMOTING, /* and the stage gains the axes that it lacks */
    FOLLOW_OWN,       /* the model is the stage itself, as it was before it was promoted */
} Fidelity;

typedef struct Follower {
    Manual *manual;
    ManualTensor *tensor;
    Fidelity fidelity;
    int shared;         /* leading loops that must stay as they are */
    PointerMap matches; /* from the model's axes */
} Follower;

/* Back to serial loops over the logical and reduced axes. */
void reset_loops(Manual *manual, ManualTensor *tensor);

/* Starts with each root and logical axis of the stage standing for itself. */
Follower follower_start(Manual *manual, ManualTensor *tensor, Fidelity fidelity);

/* Appends the stage's transforms to `moves`. */
void append_transforms(const Manual *manual, const Stage *stage, Moves *moves);

/* Applies each move, unless the stage has that transform already or lacks its axes. */
Status follow_moves(Follower *follower, Moves moves);

/* The stage's axis that stands for one of the model's; NULL if it has none. */
Status follow_axis(Follower *follower, const Axis *model, const Axis **axis);

#endif
