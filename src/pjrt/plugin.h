/* The PJRT plugin: a front that translates between jaxlib's records and the runtime. */
#ifndef PLAIT_PJRT_PLUGIN_H
#define PLAIT_PJRT_PLUGIN_H

#include "pjrt/abi.h"
#include "runtime/executable.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* On a CPU all are the same memory, and a buffer only remembers which was asked for. Other devices
 * have just the first. */
typedef enum MemoryKind { MEMORY_DEVICE, MEMORY_PINNED, MEMORY_UNPINNED, MEMORY_KINDS } MemoryKind;

const char *pjrt_memory_kind_name(MemoryKind kind);

struct PjrtMemory {
    const void *methods; /* always NULL: jaxlib reads this word, and then uses the table */
    PjrtDevice *device;
    MemoryKind kind;
};

struct PjrtDevice {
    PjrtClient *client;
    int id; /* the runtime's number, and the position in the client's list */
    const char *short_name, *name;
    PjrtMemory **memories; /* by kind */
};

struct PjrtClient {
    Arena *arena; /* holds this object too */
    Client *runtime;
    const Topology *topology;
    int own_device_count, memory_kind_count;
    PjrtDevice **devices;  /* of all processes */
    PjrtMemory **memories; /* device after device */

    /* Under the roster's lock. */
    PjrtProfiler *profiler; /* that is listening, or NULL */
    int64_t profiled_since;
};

/* What jaxlib asks about the arguments, or the results, of an executable. */
typedef struct Signature {
    const MemoryKind *kinds;
    Strings memory_kinds, shardings;
    CountedList layouts;
} Signature;

struct PjrtExecutable {
    Arena *arena; /* holds this object too */
    atomic_int references;
    atomic_bool is_deleted;
    Executable *runtime;
    const PjrtClient *client;
    List devices, logical_ids; /* of this process: each PjrtDevice, and its replica and partition */
    List device_assignment;    /* the bytes that came in the compile options */
    Signature arguments, results;

    pthread_mutex_t lock; /* for the arena and what follows, which is made on first use */
    char *explanation;
    CountedList properties;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `Record` is a type. */
#define CALL(slot, function, Record) PjrtError *function(Record *record);
#define ABSENT(slot, name)
#include "pjrt/calls.def"
#undef CALL
#undef ABSENT

/* The head of the chain of extensions. */
extern const LayoutsExtension pjrt_layouts_extension;
extern const ProfilerExtension pjrt_profiler_extension;

/* These never give NULL. */
PjrtError *pjrt_error_from(const Error *error) NEVER_NULL;
PjrtError *pjrt_fail(Status status, const char *format, ...) NEVER_NULL PRINTF_LIKE(2, 3);

/* What a call returns for the runtime's verdict. */
static inline PjrtError *pjrt_outcome(Status status, const Error *error)
{
    return status == OK ? NULL : pjrt_error_from(error);
}

/* For data that needs no release. */
Loan pjrt_standing_loan(void);

/* For memory from the system's allocator, which the borrower frees. */
Loan pjrt_heap_loan(void *memory);

static inline String pjrt_string(const char *chars)
{
    return (String){chars, strlen(chars)};
}

static inline bool pjrt_string_is(String string, const char *chars)
{
    return string.length == strlen(chars) && memcmp(string.chars, chars, string.length) == 0;
}

/* Zeroes a record from `field` to the end that its caller gave, later versions' fields included. */
static inline void pjrt_clear_from(Head *head, void *field)
{
    memset(field, 0, (size_t)((char *)head + head->size - (char *)field));
}

/* Fills in all that an executable says of itself once it is built, under its arena's guard. */
Status pjrt_describe_executable(PjrtExecutable *executable, Error *error);

/* For a program of several partitions. */
String pjrt_encode_sharding(Arena *arena, const ShardedType *type);

/* Plait has one layout for each rank: row-major. `rank` is at most MAX_RANK. */
const PjrtLayout *pjrt_layout(int rank);

Status pjrt_check_rank(size_t rank, Error *error);

/* Accepts NULL, which asks for the default. */
Status pjrt_check_layout(const LayoutRecord *layout, Type type, Error *error);

/* Fails if whoever asked for this compile was interrupted while it was on its way. */
Status pjrt_admit_compile(Error *error);

#endif
