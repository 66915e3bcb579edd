/* Inside comm: copying and combining bytes in this process. */
#ifndef PLAIT_COMM_MOVE_H
#define PLAIT_COMM_MOVE_H

#include "ir/collective.h"

/* Every target receives the sources, combined from first to last. A target may be one of the
 * sources; otherwise nothing overlaps. */
typedef struct Move {
    Op combiner; /* unused with one source */
    Element element;
    int source_count, target_count;
    char *const *sources, *const *targets;
    int64_t bytes;
} Move;

void move_bytes(const Move *move);

#endif
