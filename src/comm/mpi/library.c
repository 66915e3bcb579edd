#include "comm/mpi/library.h"

#include "backend/host.h"
#include "base/vec.h"
#include "comm/comm.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY_NAME "libmpi.so.40"
#define FUNCTION(name) "MPI_" #name, offsetof(MpiLibrary, name)

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {
    {"ompi_mpi_comm_world", offsetof(MpiLibrary, world)},
    {"ompi_mpi_byte", offsetof(MpiLibrary, byte)},
    {"ompi_mpi_errors_return", offsetof(MpiLibrary, errors_return)},
    {FUNCTION(Get_library_version)},
    {FUNCTION(Initialized)},
    {FUNCTION(Finalized)},
    {FUNCTION(Init_thread)},
    {FUNCTION(Query_thread)},
    {FUNCTION(Finalize)},
    {FUNCTION(Error_string)},
    {FUNCTION(Comm_rank)},
    {FUNCTION(Comm_size)},
    {FUNCTION(Comm_get_attr)},
    {FUNCTION(Comm_idup)},
    {FUNCTION(Comm_set_errhandler)},
    {FUNCTION(Comm_free)},
    {FUNCTION(Iallgather)},
    {FUNCTION(Isend)},
    {FUNCTION(Irecv)},
    {FUNCTION(Test)},
    {FUNCTION(Testany)},
    {FUNCTION(Cancel)},
    {FUNCTION(Type_create_hindexed)},
    {FUNCTION(Type_commit)},
    {FUNCTION(Type_free)},
};

_Static_assert(COUNT_OF(symbols) * sizeof(void *) == sizeof(MpiLibrary), "each has a name");

/* MPI is initialised once in a process's life, so this is the one state that clients share. */
static struct {
    pthread_mutex_t lock;
    MpiLibrary library;
    bool is_loaded, is_starting;
    pid_t process;
    pthread_t keeper;
    sem_t has_started, may_finalize;
    atomic_int holds;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text && !text[strspn(text, "0123456789")] && strlen(text) < 9
               ? (int)strtol(text, NULL, 10)
               : -1;
}

bool comm_find_launcher(int *process, int *process_count, int *processes_on_host)
{
    *process = number_in("OMPI_COMM_WORLD_RANK");
    *process_count = number_in("OMPI_COMM_WORLD_SIZE");
    *processes_on_host = number_in("OMPI_COMM_WORLD_LOCAL_SIZE");
    return *process >= 0 && *process < *process_count;
}

Status mpi_outcome(const MpiLibrary *library, int code, Error *error)
{
    if (!code)
        return OK;
    char text[OPEN_MPI_MAX_ERROR_STRING] = "";
    library->Error_string(code, text, &(int){0});
    return fail(error, ERR_SYSTEM, "MPI failed: %s", text);
}

void mpi_library_hold(int change)
{
    atomic_fetch_add(&shared.holds, change);
}

/* Open MPI's components look for its symbols among the process's. */
static Status load(Error *error)
{
    void *handle = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_GLOBAL);
    if (!handle)
        return fail(error, ERR_SYSTEM,
                    "several processes need Open MPI (Debian's openmpi-bin), which cannot be "
                    "loaded: %s",
                    dlerror());
    for (int at = 0; at < COUNT_OF(symbols); at++) {
        /* A host that is linked with MPI has copies of the handles, which the library then uses. */
        void *address =
            dlsym(handle, symbols[at].name) ? dlsym(RTLD_DEFAULT, symbols[at].name) : NULL;
        if (!address)
            return fail(error, ERR_SYSTEM, LIBRARY_NAME " has no %s", symbols[at].name);
        memcpy((char *)&shared.library + symbols[at].offset, &address, sizeof address);
    }
    shared.is_loaded = true;
    return OK;
}

Status mpi_library_version(char text[OPEN_MPI_MAX_VERSION_STRING], Error *error)
{
    pthread_mutex_lock(&shared.lock);
    Status status = shared.is_loaded ? OK : load(error);
    pthread_mutex_unlock(&shared.lock);
    TRY(status);
    return mpi_outcome(&shared.library, shared.library.Get_library_version(text, &(int){0}), error);
}

/* MPI wants one thread to both initialise and finalise it. That this is not the caller's thread
 * also lets the caller give up on a process that never starts. */
static void *keep(void *unused)
{
    const MpiLibrary *mpi = &shared.library;
    if (mpi->Init_thread(NULL, NULL, OPEN_MPI_THREAD_MULTIPLE, &(int){0}) == 0)
        mpi->Comm_set_errhandler(mpi->world, mpi->errors_return);
    sem_post(&shared.has_started);
    while (sem_wait(&shared.may_finalize) != 0)
        continue;
    int has_ended = 0;
    if (mpi->Finalized(&has_ended) == 0 && !has_ended)
        mpi->Finalize();
    return unused;
}

/* Finalising waits for the other processes, which a failing one must not do. */
static void finalize_at_exit(int exit_status, void *unused)
{
    (void)unused;
    if (exit_status || atomic_load(&shared.holds) || getpid() != shared.process)
        return;
    sem_post(&shared.may_finalize);
    pthread_join(shared.keeper, NULL);
}

static Status start_keeper(Error *error)
{
    Dl_info self;
    if (dladdr(&shared, &self)) /* the keeper and the handler must outlive a dlclose */
        dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    sem_init(&shared.has_started, 0, 0);
    sem_init(&shared.may_finalize, 0, 0);
    shared.process = getpid();
    TRY(host_start_thread(&shared.keeper, "plait-mpi-init", keep, NULL, error));
    shared.is_starting = true;
    return OK;
}

static Status await_keeper(int timeout_seconds, Error *error)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += timeout_seconds;
    while (sem_clockwait(&shared.has_started, CLOCK_MONOTONIC, &deadline) != 0)
        if (errno != EINTR)
            return fail(error, ERR_SYSTEM,
                        "not every process has started MPI after %d s; PLAIT_TIMEOUT sets how "
                        "long to wait",
                        timeout_seconds);
    shared.is_starting = false;
    on_exit(finalize_at_exit, NULL);
    return OK;
}

static Status initialize(int timeout_seconds, Error *error)
{
    const MpiLibrary *mpi = &shared.library;
    if (!shared.is_loaded)
        TRY(load(error));
    int has_begun = 0, has_ended = 0, level = 0;
    if (!shared.is_starting && mpi->Initialized(&has_begun) == 0 && !has_begun)
        TRY(start_keeper(error));
    if (shared.is_starting)
        TRY(await_keeper(timeout_seconds, error));
    if (mpi->Initialized(&has_begun) || mpi->Finalized(&has_ended) || !has_begun || has_ended)
        return fail(error, ERR_SYSTEM, "MPI did not start, or has been finalised");
    TRY(mpi_outcome(mpi, mpi->Query_thread(&level), error));
    if (level < OPEN_MPI_THREAD_MULTIPLE)
        return fail(error, ERR_UNSUPPORTED, "MPI must be initialised with MPI_THREAD_MULTIPLE");
    return OK;
}

Status mpi_library(int timeout_seconds, const MpiLibrary **library, Error *error)
{
    pthread_mutex_lock(&shared.lock);
    Status status = initialize(timeout_seconds, error);
    pthread_mutex_unlock(&shared.lock);
    *library = &shared.library;
    return status;
}
