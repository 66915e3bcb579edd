/* The cache of plans. `make sanitize` runs these under ThreadSanitizer too. */
#include "base/vec.h"
#include "matmul/cache.h"
#include "support/mock_library.h"
#include "support/unit.h"

#include <pthread.h>
#include <sched.h>

enum { MOST_THREADS = 30 };

typedef struct Executor {
    MockLibrary mock;
    MatmulCache *cache;
} Executor;

static void open_executor(Executor *executor, int capacity)
{
    mock_library_init(&executor->mock);
    MatmulContext context = {.target = {.isa = ISA_AVX2,
                                        .vector_bytes = 32,
                                        .vector_registers = 16,
                                        .l1_bytes = 32 << 10,
                                        .l2_bytes = 512 << 10},
                             .library = &executor->mock.library};
    Error error;
    assert_ok(matmul_cache_create(&system_allocator, &context, capacity, &executor->cache, &error),
              error);
}

static void close_executor(Executor *executor)
{
    matmul_cache_destroy(executor->cache);
    assert_int_equal(executor->mock.live, 0);
}

static MatmulDescriptor product(int64_t rows, int64_t depth, int64_t columns)
{
    return (MatmulDescriptor){
        .batch = 1,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .left = {ELEMENT_F32, OPERAND_STORED, ORDER_ALONG_DEPTH, 64, depth, {rows * depth}},
        .right = {ELEMENT_F32, OPERAND_STORED, ORDER_ACROSS, 64, columns, {depth * columns}},
        .accumulator = ELEMENT_F32,
        .result = ELEMENT_F32,
        .lanes = 8,
        .workspace_limit = 1 << 20};
}

static const MatmulPlan *get(Executor *executor, MatmulDescriptor descriptor)
{
    const MatmulPlan *plan;
    Error error;
    assert_ok(matmul_cache_get(executor->cache, &descriptor, &plan, NULL, &error), error);
    return plan;
}

static int64_t built(Executor *executor)
{
    return matmul_cache_counts(executor->cache).built;
}

/* A thread that gets a plan for each descriptor. Only the main thread may assert. */
typedef struct Worker {
    pthread_t thread;
    Executor *executor;
    MatmulDescriptor wanted[3];
    const MatmulPlan *plans[3];
    int number, count, wrong_elements;
    Status status;
    Error error;
} Worker;

static void *get_plans(void *context)
{
    Worker *w = context;
    for (int at = 0; at < w->count && w->status == OK; at++)
        w->status =
            matmul_cache_get(w->executor->cache, &w->wanted[at], &w->plans[at], NULL, &w->error);
    return NULL;
}

static void start(Worker *workers, int count, Worker model, void *(*work)(void *))
{
    for (int at = 0; at < count; at++) {
        workers[at] = model;
        workers[at].number = at;
        assert_int_equal(pthread_create(&workers[at].thread, NULL, work, &workers[at]), 0);
    }
}

static void join(Worker *workers, int count, Status expected)
{
    for (int at = 0; at < count; at++) {
        pthread_join(workers[at].thread, NULL);
        assert_int_equal(workers[at].status, expected);
        assert_int_equal(workers[at].wrong_elements, 0);
        for (int plan = 0; plan < workers[at].count; plan++)
            matmul_plan_release(workers[at].plans[plan]);
    }
}

static void wait_for_waiters(Executor *executor, int count)
{
    while (matmul_cache_counts(executor->cache).waiting < count || !executor->mock.attempts)
        sched_yield();
}

static void three_products_on_ten_streams_share_a_plan(void **state)
{
    (void)state;
    for (int relu = 0; relu < 2; relu++) {
        Executor executor;
        open_executor(&executor, MATMUL_CACHE_CAPACITY);
        MatmulDescriptor plain = product(101, 407, 400);
        Worker workers[10],
            model = {.executor = &executor, .wanted = {plain, plain, plain}, .count = 3};
        model.wanted[2].activation = relu ? ACTIVATION_RELU : ACTIVATION_NONE;
        executor.mock.held_rows = 101;
        start(workers, 10, model, get_plans);
        wait_for_waiters(&executor, 9);
        /* A build holds no lock, so other plans can be had meanwhile. */
        matmul_plan_release(get(&executor, product(5, 6, 7)));
        executor.mock.held_rows = 0;
        join(workers, 10, OK);
        assert_int_equal(built(&executor) - 1, 1 + relu);
        assert_int_equal(executor.mock.attempts - 1, 1 + relu);
        for (int at = 0; at < 10; at++) {
            assert_ptr_equal(workers[at].plans[1], workers[0].plans[0]);
            assert_int_equal(workers[at].plans[2] != workers[0].plans[0], relu);
        }
        close_executor(&executor);
    }
}

static void thirty_executors_of_thirty_threads_stay_separate(void **state)
{
    (void)state;
    enum { EXECUTORS = 30 };
    Executor executors[EXECUTORS];
    Worker(*workers)[MOST_THREADS] = test_calloc(EXECUTORS, sizeof *workers);
    MatmulDescriptor descriptor = product(101, 407, 400);
    for (int at = 0; at < EXECUTORS; at++) {
        open_executor(&executors[at], MATMUL_CACHE_CAPACITY);
        start(workers[at], MOST_THREADS,
              (Worker){.executor = &executors[at], .wanted = {descriptor}, .count = 1}, get_plans);
    }
    for (int at = 0; at < EXECUTORS; at++) {
        join(workers[at], MOST_THREADS, OK);
        assert_int_equal(executors[at].mock.attempts, 1);
        for (int thread = 0; thread < MOST_THREADS; thread++)
            assert_ptr_equal(mock_owner(workers[at][thread].plans[0]->prepared),
                             &executors[at].mock);
        close_executor(&executors[at]);
    }
    test_free(workers);
}

static void a_failure_reaches_every_waiter_and_is_not_kept(void **state)
{
    (void)state;
    Executor executor;
    open_executor(&executor, MATMUL_CACHE_CAPACITY);
    executor.mock.failures_left = 1;
    executor.mock.held_rows = 8;
    Worker workers[6];
    start(workers, 6, (Worker){.executor = &executor, .wanted = {product(8, 8, 8)}, .count = 1},
          get_plans);
    wait_for_waiters(&executor, 5);
    executor.mock.held_rows = 0;
    join(workers, 6, ERR_SYSTEM);
    for (int at = 0; at < 6; at++)
        assert_string_equal(workers[at].error.message, "the library is busy");
    assert_int_equal(matmul_cache_counts(executor.cache).cached, 0);

    const MatmulPlan *plan = get(&executor, product(8, 8, 8));
    assert_non_null(plan->prepared);
    assert_int_equal(executor.mock.attempts, 2);
    matmul_plan_release(plan);
    close_executor(&executor);
}

/* Multiplies ones by twos, with the worker's own number as the bias, and asks for other plans
 * between its calls. */
static void *multiply_with_own_bias(void *context)
{
    enum { SIDE = 4, ROUNDS = 200 };
    Worker *w = context;
    get_plans(w);
    _Alignas(WORKSPACE_ALIGNMENT) float workspace[SIDE];
    float left[SIDE * SIDE], right[SIDE * SIDE], result[SIDE * SIDE], bias[SIDE];
    for (int at = 0; at < SIDE * SIDE; at++)
        left[at] = 1, right[at] = 2, bias[at % SIDE] = (float)w->number;
    MatmulCall call = {left, right, bias, NULL, result, workspace};
    for (int round = 0; round < ROUNDS && w->status == OK; round++) {
        w->status = matmul_plan_call(w->plans[0], &call, &w->error);
        for (int at = 0; at < SIDE * SIDE; at++)
            w->wrong_elements += result[at] != (float)(2 * SIDE + w->number);
        Worker other = {
            .executor = w->executor, .wanted = {product(5 + round % 7, 5, 5)}, .count = 1};
        get_plans(&other);
        matmul_plan_release(other.plans[0]);
    }
    return NULL;
}

static void calls_with_different_biases_outlive_eviction(void **state)
{
    (void)state;
    const int capacities[] = {MATMUL_CACHE_CAPACITY, 2};
    for (int at = 0; at < COUNT_OF(capacities); at++) {
        Executor executor;
        open_executor(&executor, capacities[at]);
        Worker workers[8],
            model = {.executor = &executor, .wanted = {product(4, 4, 4)}, .count = 1};
        model.wanted[0].has_bias = true;
        start(workers, 8, model, multiply_with_own_bias);
        join(workers, 8, OK);
        assert_int_equal(executor.mock.live, at ? 2 : 8);
        assert_int_equal(built(&executor) > 8, at);
        close_executor(&executor);
    }
}

static void the_plan_asked_for_longest_ago_goes_first(void **state)
{
    (void)state;
    Executor executor;
    open_executor(&executor, 2);
    const MatmulPlan *held = get(&executor, product(2, 8, 8));
    const int rows[] = {1, 2, 3, 2, 1, 3, 1}, builds[] = {2, 2, 3, 3, 4, 5, 5};
    for (int at = 0; at < COUNT_OF(rows); at++) {
        matmul_plan_release(get(&executor, product(rows[at], 8, 8)));
        assert_int_equal(built(&executor), builds[at]);
    }
    assert_int_equal(executor.mock.live, 3);
    assert_int_equal(held->descriptor.rows, 2);
    matmul_plan_release(held);
    assert_int_equal(executor.mock.live, 2);
    close_executor(&executor);
}

static void any_one_field_tells_plans_apart(void **state)
{
    (void)state;
    MatmulDescriptor base = product(64, 64, 64), variants[MATMUL_KEY_WORDS + 1];
    base.batch = 2;
    int count = 0;
#define VARY(field, value) (variants[count] = base, variants[count++].field = (value))
    VARY(batch, 2), VARY(batch, 3), VARY(rows, 65), VARY(columns, 63), VARY(depth, 63);
    VARY(left.element, ELEMENT_BF16), VARY(left.source, OPERAND_VIEWED), VARY(left.alignment, 4);
    VARY(left.order, !base.left.order), VARY(left.pitch, 65), VARY(left.batch_stride, 0);
    VARY(right.element, ELEMENT_BF16), VARY(right.source, OPERAND_VIEWED), VARY(right.alignment, 4);
    VARY(right.order, !base.right.order), VARY(right.pitch, 65), VARY(right.batch_stride, 0);
    VARY(accumulator, ELEMENT_F64), VARY(result, ELEMENT_F16), VARY(activation, ACTIVATION_RELU);
    VARY(has_bias, true), VARY(has_addend, true), VARY(may_round_operands, true), VARY(lanes, 4);
    VARY(policy, POLICY_GENERATED), VARY(workspace_limit, 1 << 21);
    assert_int_equal(count, COUNT_OF(variants));

    Executor executor;
    open_executor(&executor, MATMUL_CACHE_CAPACITY);
    for (int at = 0; at < 2 * count; at++) {
        matmul_plan_release(get(&executor, variants[at % count]));
        assert_int_equal(built(&executor), at < count ? at + 1 : count);
    }
    close_executor(&executor);
}

static void padding_and_unused_strides_do_not(void **state)
{
    (void)state;
    MatmulDescriptor first = product(8, 8, 8), second = first;
    second.left.batch_stride = 12345;
    ((unsigned char *)&second)[offsetof(MatmulDescriptor, lanes) - 1] ^= 0xff;
    Executor executor;
    open_executor(&executor, MATMUL_CACHE_CAPACITY);
    const MatmulPlan *plan = get(&executor, first), *again;
    bool is_new;
    Error error;
    assert_ok(matmul_cache_get(executor.cache, &second, &again, &is_new, &error), error);
    assert_ptr_equal(again, plan);
    assert_false(is_new);
    matmul_plan_release(plan);
    matmul_plan_release(again);
    close_executor(&executor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_products_on_ten_streams_share_a_plan),
        cmocka_unit_test(thirty_executors_of_thirty_threads_stay_separate),
        cmocka_unit_test(a_failure_reaches_every_waiter_and_is_not_kept),
        cmocka_unit_test(calls_with_different_biases_outlive_eviction),
        cmocka_unit_test(the_plan_asked_for_longest_ago_goes_first),
        cmocka_unit_test(any_one_field_tells_plans_apart),
        cmocka_unit_test(padding_and_unused_strides_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
