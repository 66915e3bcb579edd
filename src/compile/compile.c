#include "compile/compile.h"

#include "compile/dump.h"
#include "compile/engine.h"
#include "ir/foreign.h"
#include "ir/verify.h"
#include "manual/program.h"
#include "pipeline/pipeline.h"
#include "plan/abreast.h"
#include "plan/defer.h"
#include "plan/plan.h"
#include "plan/resident.h"
#include "simplify/simplify.h"

typedef struct Compilation {
    Module *module;
    const CompileOptions *options;
    Error *error;
    Arena *scratch;
    const Function *entry;
    Partition *partition;
    Schedule *by_hand; /* if the program brings its own */
    Generator generator;
    Program *program;
    Distribution distribution;
    uint64_t signature;
    const Mesh *home; /* of a pipeline's task, among so many devices */
    int device_count;
    bool is_done;
} Compilation;

static Status start_program(Compilation *c)
{
    c->entry = module_function(c->module, "main");
    if (!c->entry)
        return fail(c->error, ERR_INVALID, "the program has no function named main");
    TRY(plan_interface(c->module, c->entry, &c->options->target, &c->program, c->error));
    c->program->distribution = c->distribution;
    c->program->transport =
        transport_between(c->options->processes, program_device_count(c->program));
    c->program->signature = c->signature;
    return OK;
}

static Status leave_to_evaluator(Compilation *c)
{
    TRY(check_evaluable(c->program, NULL, c->error));
    c->is_done = true;
    if (!c->program->is_reference && program_device_count(c->program) > 1 && is_tiny(c->entry))
        return plan_stretches(c->scratch, c->module, c->program, c->entry, c->options->processes,
                              c->error);
    plan_evaluation(c->program, c->entry);
    return OK;
}

static Status pass_read(Compilation *c)
{
    Processes processes = c->options->processes;
    if (transport_between(processes, processes.count) == TRANSPORT_MPI)
        c->signature = module_signature(c->module);
    c->distribution.replicas = c->options->replicas;
    c->distribution.partitions = c->options->partitions;
    return OK;
}

static Status pass_shard(Compilation *c)
{
    TRY(shard_module(c->module, &c->distribution, c->error));
    if (c->home && c->home->size > 1) {
        move_to_home(c->module, c->home, c->device_count);
        c->distribution.partitions = c->device_count;
    }
    TRY(flatten_foreign_calls(c->module, c->error));
    TRY(start_program(c));
    if (module_has_script(c->module)) {
        TRY(schedule_by_script(c->scratch, c->module, &c->options->target, &c->distribution,
                               &c->by_hand, &c->partition, c->error));
        TRY(start_program(c));
    }
    c->program->is_reference = c->options->engine == ENGINE_REFERENCE;
    bool lacks_compiler = c->options->engine == ENGINE_AUTO && c->options->lacks_compiler;
    return c->program->is_reference || (c->by_hand && lacks_compiler) ? leave_to_evaluator(c) : OK;
}

static Status pass_simplify(Compilation *c)
{
    SimplifyOptions options = {c->options->allocator, &c->options->target,
                               c->options->engine == ENGINE_AUTO};
    TRY(simplify_module(c->module, &options, c->error));
    combine_collectives(c->module);
    TRY(start_program(c));
    bool needs_kernels = c->options->is_standalone || c->options->engine != ENGINE_AUTO ||
                         !(c->options->lacks_compiler || is_tiny(c->entry));
    return needs_kernels ? OK : leave_to_evaluator(c);
}

static Status pass_contract(Compilation *c)
{
    arrange_for_library(c->module, &c->options->target);
    contract_multiply_add(c->module, &c->options->target);
    c->entry = module_function(c->module, "main");
    return OK;
}

static Status pass_fuse(Compilation *c)
{
    bool fuses_attention = !c->options->stores_scores && !target_is_gpu(&c->options->target);
    c->partition =
        fuse_function(c->scratch, c->module, c->entry, &c->options->target, fuses_attention);
    defer_results(c->scratch, c->module, c->program, c->partition);
    return schedule_collectives(c->scratch, c->program, c->partition, c->options->processes,
                                c->error);
}

static Status pass_generate(Compilation *c)
{
    c->generator = (Generator){.scratch = c->scratch,
                               .program = c->program,
                               .error = c->error,
                               .matmuls = c->options->matmuls,
                               .by_hand = c->by_hand};
    return generate_kernels(&c->generator, c->partition);
}

static Status pass_plan(Compilation *c)
{
    plan_steps(&c->generator, c->module, c->entry, c->partition);
    return check_evaluable(c->program, c->entry, c->error);
}

static Status pass_resident(Compilation *c)
{
    make_loops_resident(c->scratch, c->program);
    return OK;
}

static Status pass_abreast(Compilation *c)
{
    if (!target_is_gpu(&c->options->target))
        put_launches_abreast(c->program);
    return OK;
}

typedef enum Product { PRODUCT_GRAPH, PRODUCT_PARTITION, PRODUCT_KERNELS, PRODUCT_STEPS } Product;

static const struct {
    const char *name;
    Status (*run)(Compilation *c);
    Product product;
} passes[] = {
    {"read", pass_read, PRODUCT_GRAPH},
    {"shard", pass_shard, PRODUCT_GRAPH}, /* one device's share; the reference engine stops here */
    {"simplify", pass_simplify, PRODUCT_GRAPH},   /* tiny programs stop here */
    {"contract", pass_contract, PRODUCT_GRAPH},   /* multiply-adds, before anything is recomputed */
    {"fuse", pass_fuse, PRODUCT_PARTITION},       /* the graph into units */
    {"generate", pass_generate, PRODUCT_KERNELS}, /* schedule, lower and emit, kernel by kernel */
    {"plan", pass_plan, PRODUCT_STEPS},           /* the host program and its memory */
    {"resident", pass_resident, PRODUCT_STEPS},   /* small loops into single kernels */
    {"abreast", pass_abreast, PRODUCT_STEPS},     /* small independent kernels side by side */
};

static void describe(const Compilation *c, Product product, Text *text)
{
    switch (product) {
    case PRODUCT_GRAPH: describe_graph(text, c->module); break;
    case PRODUCT_PARTITION: describe_partition(text, c->partition); break;
    case PRODUCT_KERNELS: describe_kernels(text, c->program); break;
    case PRODUCT_STEPS: describe_steps(text, c->program); break;
    }
}

static Status run_passes(void *context)
{
    Compilation *c = context;
    c->scratch = arena_child(c->module->arena);
    Dump dump = dump_start(c->scratch, c->options->dump_folder, c->module);
    for (int p = 0; p < COUNT_OF(passes) && !c->is_done; p++) {
        /* A schedule by hand is for the graph as it was read, and makes it one unit. */
        if (c->by_hand && passes[p].product <= PRODUCT_PARTITION)
            continue;
        int64_t start = trace_begin(c->options->tracer);
        TRY(passes[p].run(c));
        if (p > 0) /* the reading itself is over by now */
            trace_end(c->options->tracer, TRACK_COMPILES, start, passes[p].name, NULL, 0);
        if (p > 0 && passes[p].product == PRODUCT_GRAPH &&
            verify_module(c->module, c->error) != OK) {
            error_prefix(c->error, "internal error after the %s pass: ", passes[p].name);
            return c->error->status = ERR_INTERNAL;
        }
        if (!c->options->dump_folder)
            continue;
        Text text = dump_heading(&dump, passes[p].name);
        describe(c, passes[p].product, &text);
        TRY(dump_write(&dump, p, passes[p].name, &text, c->error));
    }
    return OK;
}

static Status compile_task(const void *pipeline, Module *module, const Mesh *home, int device_count,
                           const Program **program)
{
    const Compilation *outer = pipeline;
    CompileOptions options = *outer->options;
    options.replicas = 1;
    options.partitions = home->size;
    Compilation c = {module, &options, outer->error, .home = home, .device_count = device_count};
    Status status = run_passes(&c);
    arena_destroy(c.scratch);
    *program = c.program;
    return status;
}

/* Each of its tasks goes through all the passes. */
static Status run_pipeline(void *context)
{
    Compilation *c = context;
    const CompileOptions *given = c->options;
    if (module_has_script(c->module))
        return fail(c->error, ERR_UNSUPPORTED, "a pipeline cannot be scheduled by hand");
    TRY(pass_read(c));
    PipelineOptions options = {&given->target,    given->processes, given->replicas,
                               given->partitions, compile_task,     c};
    TRY(compile_pipeline(c->module, &options, &c->program, c->error));
    c->program->transport = transport_between(given->processes, program_device_count(c->program));
    c->program->signature = c->signature;
    return OK;
}

Status compile_module(Module *module, const CompileOptions *options, const Program **program,
                      Error *error)
{
    Compilation c = {.module = module, .options = options, .error = error};
    Status status =
        arena_guard(module->arena, error, is_pipeline(module) ? run_pipeline : run_passes, &c);
    arena_destroy(c.scratch);
    *program = status == OK ? c.program : NULL;
    return status;
}
