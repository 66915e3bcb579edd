// Two exported models in one C++ program, and every way in which a call is refused.
// `scale` gives x * w for the 64 x 1,024 weights w = 0, 1, 2 and so on, which are in a file.
// `spin` halves x, which it may replace, until it is below 1.
#include "scale.h"
#include "spin.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <thread>
#include <vector>

#define EXPECT(claim) ((claim) ? (void)0 : (std::fprintf(stderr, "not %s\n", #claim), std::exit(1)))

enum { COUNT = 64 * 1024 };

struct Call {
    std::vector<char> workspace = std::vector<char>(SCALE_WORKSPACE_BYTES(2));
    std::vector<float> x = std::vector<float>(COUNT + 1, 2), y = std::vector<float>(COUNT, -1);
    const void *arguments[SCALE_ARGUMENT_COUNT] = {x.data()};
    void *results[SCALE_RESULT_COUNT] = {y.data()};
    plait_model_context context = {};

    explicit Call(const std::vector<char> &weights)
    {
        context.workspace = workspace.data();
        context.workspace_bytes = workspace.size();
        context.weights = weights.data();
        context.weights_bytes = weights.size();
    }

    plait_model_status run()
    {
        return scale_run(&context, arguments, results);
    }
};

template <typename Change>
static plait_model_status refusal(const std::vector<char> &weights, Change change)
{
    Call call(weights);
    change(call);
    plait_model_status status = call.run();
    EXPECT(call.y == std::vector<float>(COUNT, -1));
    return status;
}

static void check_weights(const std::vector<char> &weights)
{
    auto flipped = [&](size_t at) {
        std::vector<char> copy = weights;
        copy[at] ^= 1;
        return copy;
    };
    auto nothing = [](Call &) {};
    EXPECT(scale_check_weights(weights.data(), weights.size()) == PLAIT_MODEL_OK);
    EXPECT(refusal({}, nothing) == PLAIT_MODEL_NO_WEIGHTS);
    EXPECT(refusal(flipped(0), nothing) == PLAIT_MODEL_NO_WEIGHTS);
    EXPECT(refusal(flipped(8), nothing) == PLAIT_MODEL_WEIGHTS_VERSION);
    EXPECT(refusal(flipped(16), nothing) == PLAIT_MODEL_OTHER_WEIGHTS);
    EXPECT(refusal(flipped(24), nothing) == PLAIT_MODEL_OTHER_WEIGHTS);
    EXPECT(refusal({weights.begin(), weights.end() - 1}, nothing) == PLAIT_MODEL_DAMAGED_WEIGHTS);
    for (size_t at : {size_t(64), size_t(1001), weights.size() - 1})
        EXPECT(scale_check_weights(flipped(at).data(), weights.size()) ==
               PLAIT_MODEL_DAMAGED_WEIGHTS);
}

static void check_memory(const std::vector<char> &weights)
{
#define REFUSED(change, status) EXPECT(refusal(weights, [](Call &c) { change; }) == (status))
    REFUSED(c.context.workspace = nullptr, PLAIT_MODEL_NULL_POINTER);
    REFUSED(c.arguments[SCALE_IN_X] = nullptr, PLAIT_MODEL_NULL_POINTER);
    REFUSED(c.context.workspace_bytes = SCALE_WORKSPACE_BYTES(1) - 1, PLAIT_MODEL_SMALL_WORKSPACE);
    REFUSED(c.arguments[SCALE_IN_X] = (char *)c.x.data() + 2, PLAIT_MODEL_MISALIGNED);
    REFUSED(c.arguments[SCALE_IN_X] = c.y.data(), PLAIT_MODEL_OVERLAP);
    REFUSED(c.results[SCALE_OUT_0] = c.x.data() + 1, PLAIT_MODEL_OVERLAP);
    REFUSED(c.context.workspace = c.y.data() + 5, PLAIT_MODEL_OVERLAP);
    REFUSED(c.context.threads = -1, PLAIT_MODEL_BAD_THREAD);
    EXPECT(scale_run(nullptr, nullptr, nullptr) == PLAIT_MODEL_NULL_POINTER);
    auto beyond = [](Call &call) {
        call.context.threads = 2;
        call.context.parallel_for = [](void *, int64_t count, int, plait_model_tasks *tasks,
                                       void *job) { tasks(job, 2, 0, count); };
    };
    EXPECT(refusal(weights, beyond) == PLAIT_MODEL_BAD_THREAD);
}

static void run_often(const std::vector<char> &weights, float factor)
{
    Call call(weights);
    call.x.assign(COUNT, factor);
    call.context.threads = 2;
    call.context.parallel_for = [](void *, int64_t count, int, plait_model_tasks *tasks,
                                   void *job) {
        std::thread other(tasks, job, 1, count / 2, count);
        tasks(job, 0, 0, count / 2);
        other.join();
    };
    for (int round = 0; round < 20; round++) {
        EXPECT(call.run() == PLAIT_MODEL_OK);
        for (int at = 0; at < COUNT; at++)
            EXPECT(call.y[at] == factor * at);
    }
}

static plait_model_status halve(float *x, const volatile unsigned *cancel)
{
    char workspace[SPIN_WORKSPACE_BYTES(1)];
    plait_model_context context = {};
    context.workspace = workspace;
    context.workspace_bytes = sizeof workspace;
    context.cancel = cancel;
    const void *argument = x;
    void *result = x;
    return spin_run(&context, &argument, &result);
}

int main()
{
    std::vector<char> weights(SCALE_WEIGHTS_BYTES);
    EXPECT(std::ifstream("scale.weights", std::ios::binary).read(weights.data(), weights.size()));
    check_weights(weights);
    check_memory(weights);
    std::thread other(run_often, weights, 3);
    run_often(weights, 5);
    other.join();

    float x = 12;
    EXPECT(halve(&x, nullptr) == PLAIT_MODEL_OK && x == 0.75f);
    static volatile unsigned cancel;
    std::thread canceller([] {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        __atomic_store_n(&cancel, 1, __ATOMIC_RELAXED);
    });
    x = std::numeric_limits<float>::infinity();
    plait_model_status status = halve(&x, &cancel);
    canceller.join();
    std::puts(plait_model_status_text(status));
}
