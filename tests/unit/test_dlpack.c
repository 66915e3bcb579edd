/* DLPack tensors through plait.h, as DLPack's own header describes them. NumPy's turn is in
 * tests/python/test_dlpack.py. */
#include "plait.h"
#include "support/runtime_rig.h"

#include <dlpack/dlpack.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

/* Debian 12 has DLPack 0.6, whose tensor is today's but lacks this wrapper. */
#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
enum { DLPACK_FLAG_BITMASK_READ_ONLY = 1, DLPACK_FLAG_BITMASK_IS_COPIED = 2 };
#endif

typedef struct DLManagedTensorVersioned Managed;

static plait_error error;

#define assert_fine(call) assert_ok((Status)(call), error)

static void assert_fails(plait_status status, plait_status expected, const char *words)
{
    assert_int_equal(status, expected);
    if (!strstr(error.message, words))
        fail_msg("'%s' is not in: %s", words, error.message);
}

static plait_client *open_with(const char *devices, WatchedAllocator *watched)
{
    watch_allocator(watched);
    plait_allocator allocator = {watched->allocator.allocate, watched->allocator.release,
                                 watched->allocator.user};
    plait_client_options options = {sizeof options, &allocator, devices, .engine = "compiled"};
    plait_client *client;
    assert_fine(plait_client_create(&options, &client, &error));
    return client;
}

static void close_without_leaks(plait_client *client, const WatchedAllocator *watched)
{
    plait_client_destroy(client);
    assert_int_equal(watched->live, 0);
}

/* A 2 x 3 matrix of 1 to 6, with room to start later. */
typedef struct Producer {
    alignas(64) int32_t values[32];
    int64_t shape[2], strides[2];
    Managed managed;
    atomic_int deletions;
} Producer;

static void count_deletion(Managed *managed)
{
    ((Producer *)managed->manager_ctx)->deletions++;
}

static DLTensor *produce(Producer *p)
{
    *p = (Producer){{1, 2, 3, 4, 5, 6, 7}, .shape = {2, 3}, .strides = {3, 1}};
    p->managed = (Managed){{1, 0}, p, count_deletion, .flags = DLPACK_FLAG_BITMASK_READ_ONLY};
    p->managed.dl_tensor =
        (DLTensor){p->values, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, p->shape, p->strides, 0};
    return &p->managed.dl_tensor;
}

static plait_buffer *take(plait_client *client, Managed *managed, plait_sharing sharing)
{
    plait_buffer *buffer;
    assert_fine(plait_buffer_from_dlpack(client, 0, managed, sharing, &buffer, &error));
    return buffer;
}

static Managed *give(plait_buffer *buffer, plait_sharing sharing)
{
    Managed *managed;
    assert_fine(plait_buffer_to_dlpack(buffer, sharing, &managed, &error));
    return managed;
}

static const void *address_of(plait_buffer *buffer)
{
    const void *address;
    assert_fine(plait_buffer_map(buffer, &address, &error));
    assert_fine(plait_buffer_unmap(buffer, &error));
    return address;
}

#define assert_holds(buffer, ...) assert_ints((Buffer *)(buffer), INTS(__VA_ARGS__))
#define assert_shows(data, ...) assert_memory_equal((data), ((int32_t[]){__VA_ARGS__}), 24)

static plait_executable *compile(plait_client *client, const char *text)
{
    plait_executable *executable;
    assert_fine(plait_compile(client, text, strlen(text), NULL, &executable, &error));
    return executable;
}

static const char doubling_in_place[] =
    "func.func @main(%x: tensor<2x3xi32> {tf.aliasing_output = 0 : i32}) -> tensor<2x3xi32> {\n"
    "  %y = stablehlo.add %x, %x : tensor<2x3xi32>\n  return %y : tensor<2x3xi32>\n}";

/* Destroys the argument. */
static plait_buffer *consume(plait_executable *executable, plait_buffer *argument)
{
    plait_buffer *result;
    assert_fine(plait_run(executable, &argument, 1, &result, 1, NULL, NULL, &error));
    plait_buffer_destroy(argument);
    return result;
}

static void an_aligned_dense_tensor_is_shared(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    for (int variant = 0; variant < 4; variant++) {
        Producer p;
        DLTensor *tensor = produce(&p);
        tensor->strides = variant == 1 ? NULL : p.strides;
        tensor->byte_offset = variant == 2 ? 64 : 0;
        if (variant == 3) { /* an axis of one element may have any stride */
            memcpy(p.shape, (int64_t[]){1, 6}, sizeof p.shape);
            p.strides[0] = INT64_MIN;
        }
        plait_buffer *buffer = take(client, &p.managed, variant % 2 ? PLAIT_SHARE : 0);
        assert_ptr_equal(address_of(buffer), (char *)p.values + tensor->byte_offset);
        assert_int_equal(p.deletions, 0);
        plait_buffer_destroy(buffer);
        assert_int_equal(p.deletions, 1);
    }
    close_without_leaks(client, &watched);
}

static void any_other_is_copied_or_refused(Arena *arena)
{
    (void)arena;
    static const struct {
        int64_t strides[2], first;
        int32_t values[6];
        const char *obstacle;
    } cases[] = {
        {{3, 1}, 1, {2, 3, 4, 5, 6, 7}, "64-byte boundary"},
        {{1, 2}, 0, {1, 3, 5, 2, 4, 6}, "row-major"},
        {{4, 1}, 0, {1, 2, 3, 5, 6, 7}, "row-major"},
        {{0, 1}, 0, {1, 2, 3, 1, 2, 3}, "row-major"},
        {{-3, -1}, 5, {6, 5, 4, 3, 2, 1}, "row-major"},
        {{3, 1}, 0, {1, 2, 3, 4, 5, 6}, NULL},
    };
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Producer p;
        produce(&p)->byte_offset = 4 * (uint64_t)cases[at].first;
        memcpy(p.strides, cases[at].strides, sizeof p.strides);
        plait_buffer *buffer;
        if (cases[at].obstacle)
            assert_fails(
                plait_buffer_from_dlpack(client, 0, &p.managed, PLAIT_SHARE, &buffer, &error),
                PLAIT_UNSUPPORTED, cases[at].obstacle);
        buffer = take(client, &p.managed, cases[at].obstacle ? PLAIT_SHARE_OR_COPY : PLAIT_COPY);
        assert_int_equal(p.deletions, 1);
        memset(p.values, 0, sizeof p.values);
        assert_ints((Buffer *)buffer, cases[at].values, 6);
        plait_buffer_destroy(buffer);
        assert_int_equal(p.deletions, 1);
    }
    close_without_leaks(client, &watched);
}

static void a_refused_tensor_is_still_the_callers(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    Producer p;
    plait_buffer *buffer;
#define REFUSED(change, device, sharing, status, words)                                            \
    do {                                                                                           \
        produce(&p);                                                                               \
        (void)(change);                                                                            \
        assert_fails(                                                                              \
            plait_buffer_from_dlpack(client, device, &p.managed, sharing, &buffer, &error),        \
            status, words);                                                                        \
        assert_true(!buffer && !p.deletions);                                                      \
    } while (0)
    DLTensor *tensor = &p.managed.dl_tensor;
    REFUSED(p.managed.version.major = 2, 0, 0, PLAIT_UNSUPPORTED, "DLPack 2.0");
    REFUSED(tensor->device.device_type = kDLCUDA, 0, 0, PLAIT_UNSUPPORTED, "device type 2");
    REFUSED(tensor->dtype.lanes = 4, 0, 0, PLAIT_UNSUPPORTED, "4 lanes");
    REFUSED(tensor->dtype.bits = 4, 0, 0, PLAIT_UNSUPPORTED, "4 bits");
    REFUSED(tensor->dtype.code = kDLOpaqueHandle, 0, 0, PLAIT_UNSUPPORTED, "code 3");
    REFUSED(tensor->ndim = 33, 0, 0, PLAIT_INVALID, "rank 33");
    REFUSED(tensor->shape = NULL, 0, 0, PLAIT_INVALID, "no dimensions");
    REFUSED(tensor->data = NULL, 0, 0, PLAIT_INVALID, "data is NULL");
    REFUSED(p.shape[1] = -3, 0, 0, PLAIT_INVALID, "size -3");
    REFUSED(p.strides[0] = INT64_MAX, 0, 0, PLAIT_INVALID, "stride");
    REFUSED(0, 1, PLAIT_SHARE, PLAIT_INVALID, "no device 1");
    REFUSED(0, 0, (plait_sharing)3, PLAIT_INVALID, "sharing 3");
    REFUSED(watched.fail_at = watched.requests + 1, 0, 0, PLAIT_NO_MEMORY, "out of memory");
    REFUSED(watched.fail_at = watched.requests + 2, 0, 0, PLAIT_NO_MEMORY, "out of memory");
#undef REFUSED
    close_without_leaks(client, &watched);
}

static void donation_spares_shared_memory(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    plait_executable *doubling = compile(client, doubling_in_place);
    Producer p;
    produce(&p);
    plait_buffer *twice = consume(doubling, take(client, &p.managed, PLAIT_SHARE));
    assert_holds(twice, 2, 4, 6, 8, 10, 12);
    assert_shows(p.values, 1, 2, 3, 4, 5, 6);

    Managed *view = give(twice, PLAIT_SHARE);
    assert_ptr_equal(view->dl_tensor.data, address_of(twice));
    assert_int_equal(view->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    plait_buffer *four_times = consume(doubling, twice);
    assert_holds(four_times, 4, 8, 12, 16, 20, 24);
    assert_shows(view->dl_tensor.data, 2, 4, 6, 8, 10, 12);
    view->deleter(view);

    view = give(four_times, PLAIT_SHARE);
    const void *address = view->dl_tensor.data;
    view->deleter(view);
    plait_buffer *in_place = consume(doubling, four_times);
    assert_ptr_equal(address_of(in_place), address);
    plait_buffer_destroy(in_place);
    plait_executable_destroy(doubling);
    close_without_leaks(client, &watched);
    assert_int_equal(p.deletions, 1);
}

static void queued_work_keeps_the_tensor_until_it_ends(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    plait_executable *doubling = compile(client, doubling_in_place);
    Executable *endless = load_sketch((Client *)client, sketch_endless((Client *)client));
    buffer_destroy(run_for_result(endless, NULL, 0));
    Producer p;
    produce(&p);
    plait_buffer *result = consume(doubling, take(client, &p.managed, PLAIT_SHARE));
    assert_int_equal(p.deletions, 0);
    plait_client_cancel(client);
    /* The stream's thread must give it back unasked. */
    for (int tries = 0; !p.deletions && tries < 60000; tries++)
        usleep(1000);
    assert_int_equal(p.deletions, 1);
    Managed *none;
    assert_fails(plait_buffer_to_dlpack(result, 0, &none, &error), PLAIT_CANCELLED, "cancelled");
    plait_buffer_destroy(result);
    executable_release(endless);
    plait_executable_destroy(doubling);
    close_without_leaks(client, &watched);
}

/* The deleter that the client calls is then its own, which needs its lock. */
static void a_tensor_can_return_to_its_client(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    Producer p;
    produce(&p);
    plait_buffer *first = take(client, &p.managed, PLAIT_SHARE);
    plait_buffer *second = take(client, give(first, PLAIT_SHARE), PLAIT_SHARE);
    plait_buffer_destroy(first);
    assert_ptr_equal(address_of(second), p.values);
    assert_int_equal(p.deletions, 0);
    plait_buffer_destroy(second);
    assert_int_equal(p.deletions, 1);
    close_without_leaks(client, &watched);
}

static void an_export_describes_itself(Arena *arena)
{
    (void)arena;
    static const struct {
        plait_element element;
        DLDataType type;
    } cases[] = {
        {PLAIT_I8, {kDLInt, 8, 1}},
        {PLAIT_U64, {kDLUInt, 64, 1}},
        {PLAIT_F16, {kDLFloat, 16, 1}},
        {PLAIT_BF16, {kDLBfloat, 16, 1}},
        {PLAIT_C128, {kDLComplex, 128, 1}},
#if DLPACK_MAJOR_VERSION * 100 + DLPACK_MINOR_VERSION >= 101
        {PLAIT_BOOL, {kDLBool, 8, 1}},
        {PLAIT_F8E3M4, {kDLFloat8_e3m4, 8, 1}},
        {PLAIT_F8E4M3, {kDLFloat8_e4m3, 8, 1}},
        {PLAIT_F8E4M3B11FNUZ, {kDLFloat8_e4m3b11fnuz, 8, 1}},
        {PLAIT_F8E4M3FN, {kDLFloat8_e4m3fn, 8, 1}},
        {PLAIT_F8E4M3FNUZ, {kDLFloat8_e4m3fnuz, 8, 1}},
        {PLAIT_F8E5M2, {kDLFloat8_e5m2, 8, 1}},
        {PLAIT_F8E5M2FNUZ, {kDLFloat8_e5m2fnuz, 8, 1}},
        {PLAIT_F8E8M0FNU, {kDLFloat8_e8m0fnu, 8, 1}},
#endif
    };
    WatchedAllocator watched;
    plait_client *client = open_with("cpu", &watched);
    const int64_t dims[] = {2, 1, 3};
    const char data[96] = "\1\0\1\1";
    plait_buffer *buffer;
    for (int at = 0; at < COUNT_OF(cases); at++) {
        plait_type type = {cases[at].element, 3, dims};
        assert_fine(plait_buffer_upload(client, 0, type, data, NULL, &buffer, &error));
        Managed *copy = give(buffer, PLAIT_COPY);
        assert_ptr_not_equal(copy->dl_tensor.data, address_of(buffer));
        plait_buffer_destroy(buffer);
        const DLTensor *tensor = &copy->dl_tensor;
        assert_true(copy->version.major == 1 && copy->flags == DLPACK_FLAG_BITMASK_IS_COPIED);
        assert_true(tensor->device.device_type == kDLCPU && tensor->ndim == 3);
        assert_memory_equal(&tensor->dtype, &cases[at].type, sizeof tensor->dtype);
        assert_memory_equal(tensor->shape, dims, sizeof dims);
        assert_memory_equal(tensor->strides, ((int64_t[]){3, 3, 1}), sizeof dims);
        assert_memory_equal((char *)tensor->data + tensor->byte_offset, data,
                            plait_type_bytes(type));
        buffer = take(client, copy, PLAIT_SHARE);
        assert_int_equal(plait_buffer_type(buffer).element, type.element);
        plait_buffer_destroy(buffer);
    }
    assert_fine(plait_buffer_upload(client, 0, (plait_type){.element = PLAIT_I4}, data, NULL,
                                    &buffer, &error));
    Managed *none;
    assert_fails(plait_buffer_to_dlpack(buffer, 0, &none, &error), PLAIT_UNSUPPORTED, "i4");
    plait_buffer_destroy(buffer);
    close_without_leaks(client, &watched);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(an_aligned_dense_tensor_is_shared),
        arena_test(any_other_is_copied_or_refused),
        arena_test(a_refused_tensor_is_still_the_callers),
        arena_test(donation_spares_shared_memory),
        arena_test(queued_work_keeps_the_tensor_until_it_ends),
        arena_test(a_tensor_can_return_to_its_client),
        arena_test(an_export_describes_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
