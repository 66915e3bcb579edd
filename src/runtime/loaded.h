/* An executable, as loading leaves it for running. It all lives in the arena of the module. */
#ifndef PLAIT_RUNTIME_LOADED_H
#define PLAIT_RUNTIME_LOADED_H

#include "eval/eval.h"
#include "eval/tape.h"
#include "runtime/observe.h"
#include "runtime/state.h"

/* The program on one device. */
typedef struct Placement {
    Executor *executor;
    int place;                /* in the executable's list */
    LoadedKernel **code;      /* for each of the program's kernels */
    MatmulCache *matmuls;     /* where its plans come from */
    const MatmulPlan **plans; /* for each of the program's that calls a library */
    const Share *share;
    PoolBlock *constants;
    /* How long a run is expected to take: an estimate at first, then what the last one took. */
    _Atomic int64_t nanoseconds;
    _Atomic int64_t last_nanoseconds;       /* of the last timed run, with its waits; else 0 */
    Evaluation *_Atomic *spare_evaluations; /* as the interpreter has them */
    Job *job;                               /* being prepared, under the client's lock */
} Placement;

struct Executable {
    Client *client;
    Recipe recipe;
    const Program *program;
    atomic_int references;
    DeviceList devices;
    Placement *placements; /* for those of this process */
    int placement_count;
    int *own_devices; /* likewise */
    Digest fingerprint;
    Report report;
    CallSites call_sites;
    int64_t serial; /* among the client's */
    StepTimer timer;

    Share share; /* of every device, but in a pipeline */
    int64_t
        scratch_stride; /* a run's workspace holds its temporaries, then each thread's scratch */
    size_t *flight_offsets, flight_bytes; /* where a run keeps each collective in progress */
    int widest_step;                      /* in slots */
    const Tape *tape;                     /* of a tiny program's only step, if it can have one */
    bool meets_other_processes;
    bool can_take_turns;  /* one thread can run all of its devices */
    bool is_always_timed; /* otherwise only until a run proves too short to be worth the clock */
};

enum { UNTIMED_NANOSECONDS = 10000 };

/* Lists a placement for each device of this process, under the guard of `arena`. */
void add_placements(Arena *arena, Executable *executable);

/* The first placement is loaded first. Unloading is due whether or not loading was done. */
Status placement_load(const Executable *executable, Placement *placement, Error *error);
void placement_unload(const Executable *executable, const Placement *placement);

/* Sets the fields from `widest_step` on, and the placements' estimates and room for evaluations.
 * Needs the call sites. */
void survey_executable(Arena *arena, Executable *executable);

/* These take options in place of the client's, and plans in place of the first device's. */
Status executable_load_with(Client *client, const Program *program, Digest source,
                            DeviceList devices, MatmulCache *matmuls, Executable **executable,
                            Error *error);
Status executable_build_with(Client *client, const Recipe *recipe, CompileOptions options,
                             Cancellation cancellation, Executable **executable, Error *error);

#endif
