/* One device's part in a run whose devices work together: its collectives, and the failure that
 * ends the run on all of them. */
#ifndef PLAIT_RUNTIME_MEMBER_H
#define PLAIT_RUNTIME_MEMBER_H

#include "comm/comm.h"
#include "runtime/loaded.h"

/* What the members of one run in this process share. Changed under the client's lock. */
typedef struct Ensemble {
    int references;
    atomic_bool has_failed;
    Error failure; /* fixed once it has */
} Ensemble;

typedef struct Flight Flight;

typedef struct Member {
    const Executable *executable;
    const Placement *placement;
    Ensemble *ensemble;
    Party party;
    unsigned cancellations; /* the device's, when the run was queued */
    char *flights;          /* room of the executable's flight_bytes */
    Flight *in_flight;
    bool has_stranded_memory; /* another process's library may still use the run's memory */
} Member;

/* Sets the executable's flight_offsets and flight_bytes. */
void lay_out_flights(Arena *arena, Executable *executable);

/* Fills in the party, once the fields before it are set. */
void member_begin(Member *member, int64_t run);

/* Given a member, fails once its run has been cancelled or has failed on another device. */
Status member_check(const void *context, Error *error);

/* A STEP_START and a STEP_WAIT, given the address of each slot. */
Status member_start(Member *member, const Step *step, void *const *addresses, Error *error);
Status member_wait(Member *member, const Step *step, Error *error);

/* A whole collective for the evaluator, on host memory. */
Status member_communicate(Member *member, const Collective *collective, const CommBuffer *inputs,
                          const CommBuffer *outputs, Error *error);

/* Ends the run on the other devices too, and gives up the collectives in flight. Called without the
 * client's lock. */
void member_fail(Member *member, const Error *failure);

#endif
