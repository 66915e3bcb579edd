/* Collectives between CUDA devices, through NCCL. Their buffers are in the devices' own memory. */
#ifndef PLAIT_COMM_NCCL_NCCL_H
#define PLAIT_COMM_NCCL_NCCL_H

#include "comm/meeting.h"

extern const CommBackend nccl_comm;

/* Sets the Comm's `nccl`. The library itself is loaded by the first collective. */
Status nccl_open(Comm *comm, Error *error);

/* Due after a failure too, and before the devices close. */
void nccl_close(Comm *comm);

#endif
