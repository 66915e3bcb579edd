/* Collectives between processes, as MPI's messages between pairs of them.
 *
 * MPI's own collectives would need a communicator for each team, could not say which rank is late
 * or has strayed, and know nothing of several devices in a process. */
#ifndef PLAIT_COMM_MPI_MPI_H
#define PLAIT_COMM_MPI_MPI_H

#include "comm/meeting.h"

typedef struct Mpi Mpi;

/* Sets the Comm's topology and its `mpi`, which is due to be closed after a failure too. */
Status mpi_open(Comm *comm, Error *error);

/* Accepts NULL. */
void mpi_close(Mpi *mpi);

void mpi_abort(Mpi *mpi, const Error *cause);

#endif
