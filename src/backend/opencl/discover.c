#include "backend/opencl/discover.h"

#include "base/arith.h"
#include "base/vec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_PLATFORMS = 16,
    NAME_BYTES = sizeof(((OpenClDevice *)0)->name),
    /* Some drivers keep a few bytes of each block's memory for themselves. */
    RESERVED_SHARED_BYTES = 256,
};

/* What the GPUs of the last ten years all offer, or nearly. */
const Target typical_opencl_target = {
    .isa = ISA_OPENCL,
    .vector_bytes = 16,
    .vector_registers = 64,
    .has_fma = true,
    .l1_bytes = 16 << 10,
    .l2_bytes = 2 << 20,
    .l3_bytes = 2 << 20,
    .gpu = {.processors = 32,
            .warp = 32,
            .block_threads = 256,
            .threads = {256, 256, 64},
            .blocks = {INT32_MAX, 65535, 65535},
            .shared_bytes = (32 << 10) - RESERVED_SHARED_BYTES,
            .has_f64 = true},
};

/* Zero if the device does not know the question. The host is little-endian. */
static int64_t number_of(const OpenCl *cl, ClDevice id, uint32_t question)
{
    uint64_t answer = 0;
    return cl->GetDeviceInfo(id, question, sizeof answer, &answer, NULL) ? 0 : (int64_t)answer;
}

typedef struct Words {
    char chars[NAME_BYTES];
} Words;

static Words words_of(const OpenCl *cl, ClDevice id, uint32_t question)
{
    Words answer = {{0}};
    return cl->GetDeviceInfo(id, question, NAME_BYTES - 1, answer.chars, NULL) ? (Words){{0}}
                                                                               : answer;
}

/* Only the full profile is sure to have 64-bit integers. */
static bool is_usable(const OpenCl *cl, ClDevice id)
{
    return number_of(cl, id, OPENCL_DEVICE_AVAILABLE) &&
           number_of(cl, id, OPENCL_DEVICE_COMPILER_AVAILABLE) &&
           number_of(cl, id, OPENCL_DEVICE_ENDIAN_LITTLE) &&
           strcmp(words_of(cl, id, OPENCL_DEVICE_PROFILE).chars, "FULL_PROFILE") == 0 &&
           strcmp(words_of(cl, id, OPENCL_DEVICE_OPENCL_C_VERSION).chars, "OpenCL C 1.2") >= 0;
}

static Target target_of(const OpenCl *cl, ClDevice id)
{
    Target target = typical_opencl_target;
    GpuLimits *gpu = &target.gpu;
    target.has_fma = number_of(cl, id, OPENCL_DEVICE_SINGLE_FP_CONFIG) & OPENCL_FP_FMA;
    int64_t cache_bytes = number_of(cl, id, OPENCL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    if (cache_bytes)
        target.l2_bytes = target.l3_bytes = cache_bytes;
    gpu->has_f64 = number_of(cl, id, OPENCL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    gpu->processors = (int)max_i64(number_of(cl, id, OPENCL_DEVICE_MAX_COMPUTE_UNITS), 1);
    gpu->block_threads =
        (int)clamp_i64(number_of(cl, id, OPENCL_DEVICE_MAX_WORK_GROUP_SIZE), 1, 1 << 15);
    gpu->warp = (int)min_i64(gpu->warp, gpu->block_threads);
    gpu->shared_bytes =
        max_i64(number_of(cl, id, OPENCL_DEVICE_LOCAL_MEM_SIZE) - RESERVED_SHARED_BYTES, 0);
    size_t threads[8] = {0};
    cl->GetDeviceInfo(id, OPENCL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof threads, threads, NULL);
    for (int axis = 0; axis < 3; axis++)
        gpu->threads[axis] = clamp_i64((int64_t)threads[axis], 1, gpu->block_threads);
    return target;
}

static OpenClDevice describe(const OpenCl *cl, ClPlatform platform, ClDevice id)
{
    const Words names[] = {words_of(cl, id, OPENCL_DEVICE_NAME),
                           words_of(cl, id, OPENCL_DEVICE_VERSION),
                           words_of(cl, id, OPENCL_DRIVER_VERSION)};
    int64_t floats = number_of(cl, id, OPENCL_DEVICE_SINGLE_FP_CONFIG);
    OpenClDevice device = {.platform = platform,
                           .id = id,
                           .identity = digest_bytes(names, sizeof names),
                           .target = target_of(cl, id),
                           .memory_bytes = number_of(cl, id, OPENCL_DEVICE_GLOBAL_MEM_SIZE),
                           .largest_allocation =
                               number_of(cl, id, OPENCL_DEVICE_MAX_MEM_ALLOC_SIZE),
                           .keeps_subnormals = floats & OPENCL_FP_DENORM,
                           .divides_exactly = floats & OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
    memcpy(device.name, names[0].chars, NAME_BYTES);
    return device;
}

typedef struct Search {
    const OpenCl *cl;
    const char *wanted;
    ClPlatform platform;
    ClDevice found[MOST_OPENCL_DEVICES];
    int count;
    char passed_over[2 * NAME_BYTES];
} Search;

static void search_platform(Search *search, ClPlatform platform, uint64_t kinds)
{
    const OpenCl *cl = search->cl;
    ClDevice ids[MOST_OPENCL_DEVICES];
    uint32_t count = 0;
    Words platform_name = {{0}};
    if (cl->GetDeviceIDs(platform, kinds, MOST_OPENCL_DEVICES, ids, &count))
        return;
    cl->GetPlatformInfo(platform, OPENCL_PLATFORM_NAME, NAME_BYTES - 1, platform_name.chars, NULL);
    search->platform = platform;
    for (int at = 0; at < min_i64(count, MOST_OPENCL_DEVICES); at++) {
        Words name = words_of(cl, ids[at], OPENCL_DEVICE_NAME);
        bool is_wanted =
            search->count
                ? !strcmp(name.chars, words_of(cl, search->found[0], OPENCL_DEVICE_NAME).chars)
                : strcasestr(name.chars, search->wanted) ||
                      strcasestr(platform_name.chars, search->wanted);
        size_t used = strlen(search->passed_over);
        if (is_wanted && is_usable(cl, ids[at]))
            search->found[search->count++] = ids[at];
        else
            snprintf(search->passed_over + used, sizeof search->passed_over - used,
                     "%s%.80s (%.80s)", used ? ", " : "", name.chars, platform_name.chars);
    }
}

static Status search_platforms(Search *search, Error *error)
{
    static const uint64_t kinds[] = {OPENCL_DEVICE_TYPE_GPU, OPENCL_DEVICE_TYPE_ACCELERATOR,
                                     OPENCL_DEVICE_TYPE_CPU};
    ClPlatform platforms[MOST_PLATFORMS];
    uint32_t count = 0;
    if (search->cl->GetPlatformIDs(MOST_PLATFORMS, platforms, &count) || !count)
        return fail(error, ERR_UNSUPPORTED,
                    "the OpenCL loader finds no platform. Install the device's driver, or to run "
                    "on the CPU, PoCL (on Debian, pocl-opencl-icd)");
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int at = 0; at < min_i64(count, MOST_PLATFORMS) && !search->count; at++)
            search_platform(search, platforms[at], kinds[kind]);
    if (search->count)
        return OK;
    const char *others = search->passed_over[0] ? search->passed_over : "none";
    if (*search->wanted)
        return fail(error, ERR_UNSUPPORTED,
                    "PLAIT_OPENCL_DEVICE: no usable device has '%.80s' in its name; found: %s",
                    search->wanted, others);
    return fail(error, ERR_UNSUPPORTED,
                "there is no device with the full profile of OpenCL 1.2 and a compiler; found: %s",
                others);
}

Status opencl_find_device(const OpenCl *cl, int index, OpenClDevice *device, Error *error)
{
    const char *wanted = secure_getenv("PLAIT_OPENCL_DEVICE");
    Search search = {.cl = cl, .wanted = wanted ? wanted : ""};
    TRY(search_platforms(&search, error));
    *device = describe(cl, search.platform, search.found[index < search.count ? index : 0]);
    if (index >= search.count)
        return fail(error, ERR_INVALID, "PLAIT_DEVICES: OpenCL has only %d of %s", search.count,
                    device->name);
    return OK;
}

static void limit_to_typical(GpuLimits *gpu)
{
    const GpuLimits *typical = &typical_opencl_target.gpu;
    gpu->processors = typical->processors;
    gpu->block_threads = (int)min_i64(gpu->block_threads, typical->block_threads);
    gpu->shared_bytes = min_i64(gpu->shared_bytes, typical->shared_bytes);
    for (int axis = 0; axis < 3; axis++)
        gpu->threads[axis] = min_i64(gpu->threads[axis], typical->threads[axis]);
}

Status opencl_find_target(const char *isa, Target *target, Error *error)
{
    bool is_generic = isa && strcmp(isa, "generic") == 0;
    bool masks_f64 = isa && strcmp(isa, "no-f64") == 0;
    if (isa && !is_generic && !masks_f64)
        return fail(error, ERR_INVALID, "for OpenCL, PLAIT_ISA must be generic or no-f64, not '%s'",
                    isa);
    OpenCl cl;
    OpenClDevice device;
    TRY(opencl_load(&cl, error));
    TRY(opencl_find_device(&cl, 0, &device, error));
    *target = device.target;
    target->gpu.has_f64 &= !masks_f64;
    if (is_generic)
        limit_to_typical(&target->gpu);
    return OK;
}
