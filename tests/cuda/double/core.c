/* Rules, injected failures, objects, devices and contexts. */
#include "double.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_CALL_NAMES = 128, DEEPEST_CONTEXT_STACK = 8 };

struct CUctx_st {
    int references;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *present_call = "";
static struct {
    const char *name;
    long count;
} calls[MOST_CALL_NAMES];
static struct {
    char prefix[64];
    int countdown, code;
} failure;
static Object *objects;
static bool is_initialized;
static struct CUctx_st contexts[MOST_DEVICES];
static _Thread_local CUcontext context_stack[DEEPEST_CONTEXT_STACK];
static _Thread_local int context_depth;

void broken_rule(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "CUDA's double, in %s: ", present_call);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

long setting(const char *name, long usual)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

void *fresh(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    RULE(memory, "the host is out of memory");
    return memory;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int enter_call(const char *name, bool may_fail)
{
    pthread_mutex_lock(&lock);
    present_call = name;
    int at = 0;
    while (calls[at].name && calls[at].name != name)
        at++;
    calls[at].name = name;
    calls[at].count++;
    bool counts = may_fail && failure.countdown && starts_with(name, failure.prefix);
    return counts && --failure.countdown == 0 ? failure.code : 0;
}

void leave_call(const int *code)
{
    (void)code;
    pthread_mutex_unlock(&lock);
}

void pause_unlocked(void)
{
    pthread_mutex_unlock(&lock);
    usleep(100);
    pthread_mutex_lock(&lock);
}

void double_fail(const char *prefix, int nth, int code)
{
    ENTER_SURELY();
    snprintf(failure.prefix, sizeof failure.prefix, "%s", prefix);
    failure.countdown = nth;
    failure.code = code;
}

int double_disarm(void)
{
    ENTER_SURELY();
    bool was_armed = failure.countdown;
    failure.countdown = 0;
    return was_armed;
}

long double_calls(const char *name)
{
    ENTER_SURELY();
    long count = 0;
    for (int at = 0; calls[at].name; at++)
        count += strcmp(calls[at].name, name) == 0 ? calls[at].count : 0;
    return count;
}

long double_objects(void)
{
    ENTER_SURELY();
    long count = context_depth;
    for (const Object *object = objects; object; object = object->next)
        count += object->is_live;
    for (int device = 0; device < MOST_DEVICES; device++)
        count += contexts[device].references;
    return count;
}

void *make_object(const char *kind, size_t bytes, int device)
{
    Object *object = fresh(bytes);
    *object = (Object){kind, device, true, objects};
    return objects = object;
}

bool is_live(const Object *object, const char *kind)
{
    return object && object->is_live && strcmp(object->kind, kind) == 0;
}

void *live(const void *handle, const char *kind)
{
    RULE(is_live(handle, kind), "the %s is null, destroyed, or something else", kind);
    return (void *)handle;
}

void *in_context(const void *handle, const char *kind)
{
    Object *object = live(handle, kind);
    RULE(object->device == current_device(), "the %s is not the current context's", kind);
    return object;
}

void end_object(void *object)
{
    ((Object *)object)->is_live = false;
}

Object *all_objects(void)
{
    return objects;
}

int device_of(CUcontext context)
{
    RULE(context >= contexts && context < contexts + MOST_DEVICES && context->references,
         "the context is not retained");
    return (int)(context - contexts);
}

int current_device(void)
{
    RULE(context_depth, "no context is current");
    return device_of(context_stack[context_depth - 1]);
}

static int count_devices(void)
{
    return (int)setting("CUDA_DOUBLE_DEVICES", 4);
}

static void check_device(CUdevice device)
{
    RULE(is_initialized, "cuInit has not been called");
    RULE(device >= 0 && device < count_devices(), "there is no device %d", device);
}

CUresult cuInit(unsigned flags)
{
    ENTER();
    RULE(!flags, "the flags must be zero");
    is_initialized = true;
    return count_devices() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = (int)setting("CUDA_DOUBLE_DRIVER", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult result, const char **name)
{
    *name = result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_INJECTED";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **meaning)
{
    *meaning = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "an injected failure";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    check_device(0);
    *count = count_devices();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    check_device(*device = ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER();
    check_device(device);
    snprintf(name, (size_t)length, "Double of a GPU");
    return CUDA_SUCCESS;
}

static long attribute_of(CUdevice_attribute attribute)
{
    long capability = setting("CUDA_DOUBLE_CAPABILITY", 90);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return setting("CUDA_DOUBLE_PROCESSORS", 132);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return MOST_SHARED_BYTES;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 50 << 20;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    default: broken_rule("the double lacks attribute %d", attribute);
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    check_device(device);
    *value = (int)attribute_of(attribute);
    return CUDA_SUCCESS;
}

/* Devices are linked in pairs. */
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER_SURELY();
    check_device(device);
    check_device(peer);
    *can = (device ^ peer) == 1;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER();
    check_device(device);
    contexts[device].references++;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER_SURELY();
    contexts[device_of(&contexts[device])].references--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER_SURELY();
    device_of(context);
    RULE(context_depth < DEEPEST_CONTEXT_STACK, "contexts are pushed and not popped");
    context_stack[context_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER_SURELY();
    RULE(context_depth, "no context is current");
    *context = context_stack[--context_depth];
    return CUDA_SUCCESS;
}
