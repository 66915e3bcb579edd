/* Between plait_graph.h and manual scheduling. */
#ifndef PLAIT_API_GRAPH_H
#define PLAIT_API_GRAPH_H

#include "api/handles.h"
#include "manual/graph.h"

struct plait_graph {
    Graph *graph;
    Client *client;
    Error last_failure; /* of a call that gave no tensor; OK if there has been none */
};

/* The arguments of one call. */
typedef struct Call {
    plait_graph *handle;
    plait_tensor tensors[3];
    int tensor_count;
    plait_list others; /* further tensors */
    plait_list lists[3];
    int64_t number;
    const char *word;
    plait_type type;
    const void *data;
    void *results[2];
    IntVec ids; /* of `tensors` and then `others`, once checked */
    int made;   /* the id of the tensor to give */
    Status (*work)(Graph *graph, struct Call *call);
} Call;

/* Checks the call's tensors and lists, and runs its work as one edit. */
plait_status api_edit(plait_graph *handle, Call *call, plait_error *error);

/* The same for a call that gives a tensor. */
plait_tensor api_make(plait_graph *handle, Call *call, plait_error *error);

#endif
