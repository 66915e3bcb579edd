/* The little of MPI that Plait calls, in the binary interface of Open MPI 3 to 5 (libmpi.so.40).
 * It is loaded and initialised once for the process, and finalised when the process ends well. */
#ifndef PLAIT_COMM_MPI_LIBRARY_H
#define PLAIT_COMM_MPI_LIBRARY_H

#include "base/status.h"

#include <stddef.h>

/* Communicators, types, requests and error handlers are all addresses. */
typedef void *MpiHandle;

typedef struct MpiStatus {
    int source, tag, error, is_cancelled;
    size_t bytes;
} MpiStatus;

enum {
    OPEN_MPI_ANY_SOURCE = -1,
    OPEN_MPI_TAG_UB = 0,
    OPEN_MPI_THREAD_MULTIPLE = 3,
    OPEN_MPI_ERR_TRUNCATE = 15,
    OPEN_MPI_MAX_ERROR_STRING = 256,
    OPEN_MPI_MAX_VERSION_STRING = 256,
};

/* Each function has MPI's name without the prefix, and gives 0 or an error's code. */
typedef struct MpiLibrary {
    MpiHandle world, byte, errors_return;
    int (*Get_library_version)(char *text, int *length);
    int (*Initialized)(int *flag);
    int (*Finalized)(int *flag);
    int (*Init_thread)(int *count, char ***words, int required, int *provided);
    int (*Query_thread)(int *provided);
    int (*Finalize)(void);
    int (*Error_string)(int code, char *text, int *length);
    int (*Comm_rank)(MpiHandle comm, int *rank);
    int (*Comm_size)(MpiHandle comm, int *size);
    int (*Comm_get_attr)(MpiHandle comm, int key, void *value, int *flag);
    int (*Comm_idup)(MpiHandle comm, MpiHandle *copy, MpiHandle *request);
    int (*Comm_set_errhandler)(MpiHandle comm, MpiHandle handler);
    int (*Comm_free)(MpiHandle *comm);
    int (*Iallgather)(const void *mine, int count, MpiHandle type, void *all, int count_each,
                      MpiHandle type_each, MpiHandle comm, MpiHandle *request);
    int (*Isend)(const void *data, int count, MpiHandle type, int rank, int tag, MpiHandle comm,
                 MpiHandle *request);
    int (*Irecv)(void *data, int count, MpiHandle type, int rank, int tag, MpiHandle comm,
                 MpiHandle *request);
    int (*Test)(MpiHandle *request, int *flag, MpiStatus *status);
    int (*Testany)(int count, MpiHandle *requests, int *index, int *flag, MpiStatus *status);
    int (*Cancel)(MpiHandle *request);
    int (*Type_create_hindexed)(int count, const int *lengths, const ptrdiff_t *addresses,
                                MpiHandle element, MpiHandle *type);
    int (*Type_commit)(MpiHandle *type);
    int (*Type_free)(MpiHandle *type);
} MpiLibrary;

/* The first call waits for every other process to make it too. */
Status mpi_library(int timeout_seconds, const MpiLibrary **library, Error *error);

/* Loads the library without initialising it. */
Status mpi_library_version(char text[OPEN_MPI_MAX_VERSION_STRING], Error *error);

/* Counts the reasons not to finalise MPI at exit: a thread that is using it, or a failure after
 * which the others might never finalise. The launcher then ends the whole job. */
void mpi_library_hold(int change);

/* OK for the code 0, and otherwise a failure in MPI's own words. */
Status mpi_outcome(const MpiLibrary *library, int code, Error *error);

#endif
