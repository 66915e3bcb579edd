#include "runtime/interpret.h"

#include "runtime/member.h"

#include "runtime/staging.h"
#include "runtime/transform.h"

static Status check_cancelled(const void *interpreter)
{
    const Interpreter *in = interpreter;
    if (in->member)
        return member_check(in->member, in->error);
    if (atomic_load_explicit(in->cancellations, memory_order_relaxed) != in->cancellations_at_start)
        return fail(in->error, ERR_CANCELLED, "the run was cancelled");
    return OK;
}

static void *const *gather_operands(const Interpreter *in, const Step *step)
{
    for (int at = 0; at < step->slots.count; at++)
        in->operands[at] = in->addresses[step->slots.items[at]];
    return in->operands;
}

static Launch request_for(const Interpreter *in, const Step *step, void **arguments)
{
    FOR_EACH (slot, step->slots)
        arguments[slot_at] = in->addresses[slot];
    return (Launch){.code = in->code[step->kernel],
                    .kernel = &in->program->kernels.items[step->kernel],
                    .arguments = arguments,
                    .scratch = in->scratch,
                    .scratch_stride = in->scratch_stride};
}

static void launch_abreast(const Interpreter *in, const Step *steps)
{
    Launch requests[MOST_ABREAST];
    void **arguments = in->operands;
    for (int at = 0; at < steps->abreast; arguments += steps[at++].slots.count)
        requests[at] = request_for(in, &steps[at], arguments);
    in->backend->launch_abreast(in->device, requests, steps->abreast);
}

static Status launch(const Interpreter *in, const Step *step)
{
    Launch request = request_for(in, step, in->operands);
    if (!request.kernel->is_unbounded)
        return in->backend->launch(in->device, &request, in->error);
    in->operands[step->slots.count] = (void *)in->cancellations;
    in->operands[step->slots.count + 1] = (void *)&in->cancellations_at_start;
    TRY(in->backend->launch(in->device, &request, in->error));
    return check_cancelled(in);
}

static Status multiply(const Interpreter *in, const Step *step)
{
    const MatmulPlan *plan = in->plans[step->plan->number];
    void *const *operands = gather_operands(in, step), *const *optional = operands + 3;
    MatmulCall request = {.left = (char *)operands[0] + step->offsets[0],
                          .right = (char *)operands[1] + step->offsets[1],
                          .result = operands[2]};
    request.bias = plan->descriptor.has_bias ? *optional++ : NULL;
    request.addend = plan->descriptor.has_addend ? *optional++ : NULL;
    if (plan->algorithm.library.workspace_bytes)
        request.workspace = (char *)*optional + -(uintptr_t)*optional % WORKSPACE_ALIGNMENT;
    return matmul_plan_call(plan, &request, in->error);
}

static Status copy_slot(const Interpreter *in, int from, int to)
{
    return in->backend->copy(in->device, in->addresses[to], in->addresses[from],
                             in->program->slots.items[from].bytes, in->error);
}

static Status call(const void *interpreter, const Node *node, void *const *buffers)
{
    const Interpreter *in = interpreter;
    return call_foreign(in->call_sites, node, buffers, &in->caller, in->error);
}

static Status communicate(const void *interpreter, const Collective *collective,
                          const CommBuffer *inputs, const CommBuffer *outputs)
{
    const Interpreter *in = interpreter;
    return member_communicate(in->member, collective, inputs, outputs, in->error);
}

static EvalHost host_for(const Interpreter *in)
{
    return (EvalHost){.call = call,
                      .check_cancelled = check_cancelled,
                      .context = in,
                      .device = in->member ? in->member->placement->place : 0,
                      .device_count = in->member ? program_device_count(in->program) : 1,
                      .communicate = communicate};
}

/* Needs no evaluator: the handler reads and writes the slots themselves. */
static Status call_directly(const Interpreter *in, const Step *step, const Node *node)
{
    const int *results = step->slots.items + step->function->body->parameters.count;
    FOR_EACH (operand, node->operands)
        in->operands[operand_at] = in->addresses[step->slots.items[operand->index]];
    for (int at = 0; at < node->results.count; at++)
        in->operands[node->operands.count + at] = in->addresses[results[at]];
    return call(in, node, in->operands);
}

const Node *only_foreign_call(const Step *step)
{
    const Region *body = step->function->body;
    const Node *node = body->nodes.count == 1 ? body->nodes.items[0] : NULL;
    if (!node || !is_foreign_call(node) || body->results.count != node->results.count)
        return NULL;
    FOR_EACH (result, body->results)
        if (result != node_result(node, result_at))
            return NULL;
    return node;
}

/* The step's slots must be in host memory. */
static Status evaluate(const Interpreter *in, const Step *step)
{
    if (in->tape) {
        tape_play(in->tape, gather_operands(in, step));
        return OK;
    }
    const Program *program = in->program;
    const Node *foreign = only_foreign_call(step);
    if (foreign)
        return call_directly(in, step, foreign);
    /* A tiny program's evaluator keeps its memory from run to run. */
    if (!program->is_reference && !in->spare_evaluations && is_lone_transform(step))
        return run_transform(in, step);
    EvalHost host = host_for(in);
    EvalOptions options = {.allocator = in->caller.allocator,
                           .host = &host,
                           .match_kernels = program->is_reference ? NULL : &program->target};
    void *const *operands = gather_operands(in, step);
    /* It is taken for the run, since a callback may start the same program again. */
    Evaluation *_Atomic *spare =
        in->spare_evaluations ? &in->spare_evaluations[step - program->steps.items] : NULL;
    Evaluation *evaluation = spare ? atomic_exchange(spare, NULL) : NULL;
    Status status = eval_again(&evaluation, &options, program->module, step->function,
                               (const void *const *)operands,
                               operands + step->function->body->parameters.count, in->error);
    evaluation_destroy(spare ? atomic_exchange(spare, evaluation) : evaluation);
    return status;
}

static void exchange_pairs(const Interpreter *in, const Step *step)
{
    for (int at = 1; at < step->slots.count; at += 2) {
        void **first = &in->addresses[step->slots.items[at]];
        void **second = &in->addresses[step->slots.items[at + 1]];
        void *address = *first;
        *first = *second;
        *second = address;
    }
}

static Status test_condition(const Interpreter *in, const Step *step, uint8_t *goes_on)
{
    TRY(interpret(in, &step->bodies.items[0]));
    return in->backend->read(in->device, goes_on, in->addresses[step->slots.items[0]], 1,
                             in->error);
}

static Status repeat(const Interpreter *in, const Step *step)
{
    bool is_exchanged = false;
    for (int64_t trip = 0;; trip++, is_exchanged = !is_exchanged) {
        uint8_t goes_on = trip < step->trips;
        if (!step->trips)
            TRY(test_condition(in, step, &goes_on));
        if (!goes_on)
            break;
        TRY(check_cancelled(in));
        TRY(interpret(in, &step->bodies.items[1]));
        exchange_pairs(in, step);
    }
    if (is_exchanged) {
        for (int at = 1; at < step->slots.count; at += 2)
            TRY(copy_slot(in, step->slots.items[at], step->slots.items[at + 1]));
        exchange_pairs(in, step);
    }
    return OK;
}

static Status branch(const Interpreter *in, const Step *step)
{
    int32_t index;
    TRY(in->backend->read(in->device, &index, in->addresses[step->slots.items[0]], sizeof index,
                          in->error));
    bool is_in_range = index >= 0 && index < step->bodies.count;
    return interpret(in, &step->bodies.items[is_in_range ? index : step->bodies.count - 1]);
}

/* A routine for one device was compiled as if there were no others. */
static Status run_routine(const Interpreter *in, const Step *step)
{
    const Routine *routine = &in->program->pipeline->routines.items[step->routine];
    for (int at = 0; at < routine->program->slots.count; at++) {
        const Slot *slot = &in->program->slots.items[routine->first_slot + at];
        if (slot->kind == SLOT_BOUND)
            in->addresses[routine->first_slot + at] =
                (char *)in->addresses[step->slots.items[slot->index]] + slot->offset;
    }
    Interpreter inside = *in;
    inside.member = routine->home->size > 1 ? in->member : NULL;
    Status status = interpret(&inside, &routine->steps);
    if (status != OK && status != ERR_CANCELLED && routine->stage)
        error_prefix(in->error, "in stage `%s`: ", routine->stage);
    return status;
}

static Status perform_step(const Interpreter *in, const Step *step)
{
    if (step->home && in->member && !is_at_home(step->home, in->member->placement->place))
        return OK;
    switch (step->kind) {
    case STEP_LAUNCH: return launch(in, step);
    case STEP_MATMUL: return multiply(in, step);
    case STEP_COPY: return copy_slot(in, step->slots.items[0], step->slots.items[1]);
    case STEP_EVALUATE: return on_host(in, step, step->function->body->parameters.count, evaluate);
    case STEP_WHILE: return repeat(in, step);
    case STEP_CASE: return branch(in, step);
    case STEP_RUN: return run_routine(in, step);
    case STEP_START: return member_start(in->member, step, in->addresses, in->error);
    case STEP_WAIT: return member_wait(in->member, step, in->error);
    }
    return OK;
}

static Status perform_stretch(const Stretch *stretch)
{
    for (int at = 0; at < stretch->count; at++)
        TRY(perform_step(stretch->context, &stretch->steps[at]));
    return OK;
}

static bool needs_no_answer(const Program *program, const Step *step)
{
    return step->kind == STEP_LAUNCH ? !program->kernels.items[step->kernel].is_unbounded
                                     : step->kind == STEP_MATMUL || step->kind == STEP_COPY;
}

/* How many steps from `first` on the host only enqueues. */
static int count_enqueued(const Program *program, const Steps *steps, int first)
{
    const Step *step = steps->items + first;
    while (step < steps->items + steps->count && needs_no_answer(program, step))
        step++;
    return (int)(step - steps->items) - first;
}

Status interpret(const Interpreter *in, const Steps *steps)
{
    enum { LEAST_REPLAYED_STEPS = 3 };
    for (int at = 0; at < steps->count;) {
        TRY(check_cancelled(in));
        if (in->observed) {
            TRY(observe_step(in, &steps->items[at++], perform_step));
            continue;
        }
        if (steps->items[at].abreast > 1 && in->backend->launch_abreast) {
            launch_abreast(in, &steps->items[at]);
            at += steps->items[at].abreast;
            continue;
        }
        int count = in->backend->replay ? count_enqueued(in->program, steps, at) : 0;
        if (count < LEAST_REPLAYED_STEPS) {
            TRY(perform_step(in, &steps->items[at++]));
            continue;
        }
        Stretch stretch = {in->program,   &steps->items[at], count,
                           in->addresses, perform_stretch,   in};
        TRY(in->backend->replay(in->device, &stretch, in->error));
        at += count;
    }
    return OK;
}
