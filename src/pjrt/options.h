/* The little that Plait needs from XLA's compile options, which come as a protocol buffer. */
#ifndef PLAIT_PJRT_OPTIONS_H
#define PLAIT_PJRT_OPTIONS_H

#include "base/status.h"
#include "pjrt/abi.h"

typedef struct Placement {
    uint64_t replicas, partitions;
    uint64_t first_device;
    String device_assignment; /* points into the options; empty if they have none */
} Placement;

Status pjrt_read_placement(String options, Placement *placement, Error *error);

#endif
