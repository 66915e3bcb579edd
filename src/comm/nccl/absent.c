/* Stands for NCCL in a build without its header. */
#include "comm/nccl/nccl.h"

static Status refuse(Comm *comm, Post *post, Error *error)
{
    (void)comm;
    error_set(error, ERR_UNSUPPORTED,
              "this Plait was built without NCCL's header; install that, and build again");
    return blame_collective(error, post);
}

const CommBackend nccl_comm = {refuse, refuse, refuse};

Status nccl_open(Comm *comm, Error *error)
{
    (void)comm, (void)error;
    return OK;
}

void nccl_close(Comm *comm)
{
    (void)comm;
}
