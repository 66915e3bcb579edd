/* Inside the double. One lock guards all of it.
 *
 * Work on a stream happens only when something waits for it, and only as much as that wait needs,
 * so a missing dependency gives a wrong number. The host cannot follow a device address. */
#ifndef PLAIT_TESTS_CUDA_DOUBLE_H
#define PLAIT_TESTS_CUDA_DOUBLE_H

#include "control.h"
#include "machine.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 8, MOST_SHARED_BYTES = 227 << 10 };

/* core.c */

_Noreturn void broken_rule(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define RULE(holds, ...) ((holds) ? (void)0 : broken_rule(__VA_ARGS__))

long setting(const char *name, long usual);
void *fresh(size_t bytes);

int enter_call(const char *name, bool may_fail);
void leave_call(const int *code);
void pause_unlocked(void);

/* Each starts a call, and holds the lock until it returns. Only the first can be made to fail. */
#define ENTER()                                                                                    \
    __attribute__((cleanup(leave_call))) int injected = enter_call(__func__, true);                \
    if (injected)                                                                                  \
    return injected
#define ENTER_SURELY()                                                                             \
    __attribute__((cleanup(leave_call))) int injected = enter_call(__func__, false);               \
    (void)injected

/* The start of whatever a handle points to. It is never freed, so a stale handle can be told. */
typedef struct Object {
    const char *kind;
    int device;
    bool is_live;
    struct Object *next;
} Object;

void *make_object(const char *kind, size_t bytes, int device);
void *live(const void *handle, const char *kind);
void *in_context(const void *handle, const char *kind); /* it must be the current device's too */
void end_object(void *object);
Object *all_objects(void);
bool is_live(const Object *object, const char *kind);

int current_device(void);
int device_of(CUcontext context);

/* streams.c */

/* Says whether it has finished; if not, it is called again later. */
typedef bool Work(void *details);

/* Keeps a copy of the details. */
void enqueue(CUstream stream, Work *work, const void *details, size_t bytes);

/* For work that can finish only together with other streams'. */
void mark_communicating(CUstream stream);

/* memory.c */

/* Device memory and shared memory lie within this. */
Range device_region(void);
char *shared_windows(size_t bytes);

/* Where the host finds device memory that work on `device` may use now. */
void *reach(const void *address, size_t bytes, int device);

/* The same for a kernel's argument, which may also be pinned memory or a small number. */
void *admit_argument(void *argument, int device, Range *allocation);

/* grid.c */

typedef struct GridLaunch {
    const KernelRecord *kernel;
    Machine *machine;
    Triple blocks, threads;
    unsigned shared_bytes;
    bool is_cooperative;
    int device;
    void *arguments[MOST_PARAMETERS];
} GridLaunch;

void run_grid(const GridLaunch *launch);

/* nvrtc.c */

/* What the double of NVRTC gives for a cubin: this, and then a shared object for the host. */
typedef struct HostImage {
    char magic[8];
    int capability;
    size_t bytes;
} HostImage;

#define HOST_IMAGE_MAGIC "HOSTBIN"

void scratch_path(char *path, size_t size, const char *name);

/* numbers.c */

typedef enum Number { F16, BF16, F32, F64 } Number;

size_t number_bytes(Number type);
double load_number(Number type, const void *items, int64_t at);
void store_number(Number type, void *items, int64_t at, double value);

#endif
