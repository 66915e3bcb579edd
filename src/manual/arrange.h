/* Inside manual scheduling: from the tensors as the commands left them to a Schedule. */
#ifndef PLAIT_MANUAL_ARRANGE_H
#define PLAIT_MANUAL_ARRANGE_H

#include "manual/manual.h"

/* A stage of the schedule that is being made. */
typedef struct Placed {
    const ManualTensor *tensor;
    Stage *stage;
    bool is_store; /* it only copies the tensor to its output */
    VEC(struct Placed *) producers;
    struct Placed *group; /* while it is being ordered */
} Placed;

typedef VEC(Placed *) Placeds;

/* Orders the stages so that each shares with its readers the loops that it was inlined at, sets
 * `inlined`, and gives shared loops one parallel type. */
Status order_stages(Manual *manual, Placeds placeds);

/* Which copy of an element `reader` wants, among those that `producer` gained by promotion. */
Status locate_copy(Manual *manual, const ManualTensor *producer, const ManualTensor *reader,
                   const Index **copy);

/* The result has copies of the stages, in the manual's arena. An input or output with an allocation
 * domain is accessed as an array with its axes in that order. */
Status manual_arrange(Manual *manual, Schedule **result);

/* Fails if the stages cannot share the loops that they were asked to, whatever their types. */
Status manual_prove(Manual *manual);

#endif
