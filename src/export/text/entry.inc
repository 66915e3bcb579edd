typedef struct Model {
    const plait_model_signature *signature;
    const Slot *slots;
    void (*steps)(Run *run);
    uint64_t checksum; /* of its weights */
} Model;

static plait_model_status check_weights(const Model *model, const void *weights, size_t bytes,
                                        int reads_all)
{
    WeightsHeading heading;
    if (!model->signature->weights_bytes)
        return PLAIT_MODEL_OK;
    if (!weights || bytes < sizeof heading)
        return PLAIT_MODEL_NO_WEIGHTS;
    __builtin_memcpy(&heading, weights, sizeof heading);
    if (__builtin_memcmp(heading.magic, WEIGHTS_MAGIC, sizeof heading.magic) != 0)
        return PLAIT_MODEL_NO_WEIGHTS;
    if (heading.version != WEIGHTS_VERSION)
        return PLAIT_MODEL_WEIGHTS_VERSION;
    if (heading.bytes != model->signature->weights_bytes || heading.checksum != model->checksum)
        return PLAIT_MODEL_OTHER_WEIGHTS;
    const unsigned char *constants = (const unsigned char *)weights + sizeof heading;
    if (bytes < heading.bytes ||
        (reads_all &&
         checksum_of(constants, (size_t)heading.bytes - sizeof heading) != heading.checksum))
        return PLAIT_MODEL_DAMAGED_WEIGHTS;
    return IS_ALIGNED(weights, 8) ? PLAIT_MODEL_OK : PLAIT_MODEL_MISALIGNED;
}

static int overlap(const void *first, size_t first_bytes, const void *second, size_t second_bytes)
{
    uintptr_t a = (uintptr_t)first, b = (uintptr_t)second;
    return first_bytes && second_bytes && (a - b < second_bytes || b - a < first_bytes);
}

static plait_model_status check_arrays(const plait_model_array *arrays, int count,
                                       const void *const *addresses, const void *workspace,
                                       size_t workspace_bytes)
{
    for (int at = 0; at < count; at++) {
        if (!addresses || (arrays[at].bytes && !addresses[at]))
            return PLAIT_MODEL_NULL_POINTER;
        if (arrays[at].bytes && (uintptr_t)addresses[at] & (arrays[at].alignment - 1))
            return PLAIT_MODEL_MISALIGNED;
        if (overlap(addresses[at], arrays[at].bytes, workspace, workspace_bytes))
            return PLAIT_MODEL_OVERLAP;
    }
    return PLAIT_MODEL_OK;
}

static int results_are_apart(const plait_model_signature *signature, const void *weights,
                             const void *const *arguments, void *const *results)
{
    for (int r = 0; r < signature->result_count; r++) {
        const plait_model_array *result = &signature->results[r];
        int clashes = overlap(results[r], result->bytes, weights, signature->weights_bytes);
        for (int a = 0; a < signature->argument_count; a++)
            if (a != result->replaces || results[r] != arguments[a])
                clashes |=
                    overlap(results[r], result->bytes, arguments[a], signature->arguments[a].bytes);
        for (int other = 0; other < r; other++)
            clashes |=
                overlap(results[r], result->bytes, results[other], signature->results[other].bytes);
        if (clashes)
            return 0;
    }
    return 1;
}

static plait_model_status check_call(const Model *model, const plait_model_context *context,
                                     int threads, const void *const *arguments,
                                     void *const *results)
{
    const plait_model_signature *signature = model->signature;
    const void *workspace = context->workspace;
    size_t needed;
    if (!processor_will_do())
        return PLAIT_MODEL_WRONG_PROCESSOR;
    if (!keeps_to_the_standard())
        return PLAIT_MODEL_MISCOMPILED;
    if (!workspace)
        return PLAIT_MODEL_NULL_POINTER;
    if (context->threads < 0 || (context->parallel_for && !context->threads))
        return PLAIT_MODEL_BAD_THREAD;
    if (__builtin_mul_overflow((size_t)threads, signature->thread_bytes, &needed) ||
        __builtin_add_overflow(needed, signature->workspace_bytes, &needed) ||
        context->workspace_bytes < needed)
        return PLAIT_MODEL_SMALL_WORKSPACE;
    plait_model_status status = check_weights(model, context->weights, context->weights_bytes, 0);
    if (status == PLAIT_MODEL_OK)
        status = check_arrays(signature->arguments, signature->argument_count, arguments, workspace,
                              needed);
    if (status == PLAIT_MODEL_OK)
        status = check_arrays(signature->results, signature->result_count,
                              (const void *const *)results, workspace, needed);
    if (status == PLAIT_MODEL_OK &&
        (overlap(workspace, needed, context->weights, signature->weights_bytes) ||
         !results_are_apart(signature, context->weights, arguments, results)))
        return PLAIT_MODEL_OVERLAP;
    return status;
}

/* The workspace holds the slots' addresses, then the temporaries, then each thread's scratch. */
static void bind_slots(Run *run, const void *const *arguments, void *const *results)
{
    char *start = run->context->workspace;
    start += -(uintptr_t)start % 64;
    run->addresses = (void *)start;
    run->scratch = start + TABLE_BYTES + TEMPORARY_BYTES;
    for (int at = 0; at < SLOT_COUNT; at++) {
        const Slot *slot = &run->slots[at];
        const char *address = slot->data;
        switch (slot->home) {
        case ARGUMENT: address = arguments[slot->number]; break;
        case RESULT: address = results[slot->number]; break;
        case WORKSPACE: address = start + TABLE_BYTES; break;
        case WEIGHTS: address = run->context->weights; break;
        case SOURCE: break;
        }
        run->addresses[at] = (void *)((uintptr_t)address + slot->offset);
    }
}

static plait_model_status run_on(const Model *model, const plait_model_context *context,
                                 const void *const *arguments, void *const *results)
{
    if (!context)
        return PLAIT_MODEL_NULL_POINTER;
    Run run;
    run.context = context;
    run.slots = model->slots;
    run.threads = context->parallel_for ? context->threads : 1;
    run.queued_count = run.operand_count = 0;
    FloatMode mode = enter_float_mode();
    run.status = check_call(model, context, run.threads, arguments, results);
    if (run.status == PLAIT_MODEL_OK) {
        bind_slots(&run, arguments, results);
        model->steps(&run);
        goes_on(&run);
    }
    leave_float_mode(mode);
    return run.status;
}
