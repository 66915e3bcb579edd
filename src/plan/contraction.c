#include "plan/contraction.h"

#include "ir/products.h"
#include "matmul/schedule.h"
#include "schedule/automatic.h"

static bool has_key(const void *entry, const void *key)
{
    MatmulKey own = matmul_key(&((const ProgramPlan *)entry)->descriptor);
    return matmul_key_equal(&own, key);
}

static Status fetch_algorithm(const Generator *generator, ProgramPlan *wanted)
{
    if (!generator->matmuls) {
        MatmulPlan generated;
        TRY(matmul_plan_build(&(MatmulContext){.target = generator->program->target},
                              &wanted->descriptor, &generated, generator->error));
        wanted->algorithm = generated.algorithm;
        return OK;
    }
    const MatmulPlan *plan;
    TRY(matmul_cache_get(generator->matmuls, &wanted->descriptor, &plan, &wanted->is_new,
                         generator->error));
    wanted->algorithm = plan->algorithm;
    matmul_plan_release(plan);
    return OK;
}

static Status find_plan(Generator *generator, const MatmulDescriptor *descriptor,
                        const ProgramPlan **result)
{
    MatmulKey key = matmul_key(descriptor);
    uint64_t hash = hash_bytes(0, key.words, sizeof key.words);
    *result = table_find(&generator->plans, hash, has_key, &key);
    if (*result)
        return OK;
    Program *program = generator->program;
    ProgramPlan *plan = NEW(program->module->arena, ProgramPlan);
    *plan = (ProgramPlan){.number = program->plans.count, .descriptor = *descriptor};
    TRY(fetch_algorithm(generator, plan));
    vec_push(program->module->arena, &program->plans, plan);
    table_add(generator->scratch, &generator->plans, hash, plan);
    *result = plan;
    return OK;
}

static void write_library_call(Arena *arena, const MatmulSite *site, UnitCode *code)
{
    const MatmulDescriptor *descriptor = &site->descriptor;
    const Tensor *tensors[] = {site->left.tensor, site->right.tensor, site->result,
                               descriptor->has_bias ? site->bias : NULL,
                               descriptor->has_addend ? site->addend : NULL};
    CodeLaunch call = {.offsets = {site->left.offset, site->right.offset}};
    for (int at = 0; at < COUNT_OF(tensors); at++)
        if (tensors[at])
            vec_push(arena, &call.arguments, (CodeArgument){tensors[at]->value, -1});
    int64_t workspace_bytes = code->plan->algorithm.library.workspace_bytes;
    if (workspace_bytes) {
        vec_push(arena, &code->temporary_bytes, workspace_bytes + WORKSPACE_ALIGNMENT);
        vec_push(arena, &call.arguments, (CodeArgument){NULL, 0});
    }
    vec_push(arena, &code->launches, call);
}

bool may_round_operands(Arena *arena, const Target *target, const Unit *unit)
{
    if (!target->gpu.least_library_volume)
        return false;
    Nodes nodes = unit_nodes(arena, unit);
    FOR_EACH (node, nodes) {
        Ints precision = dot_precision(node);
        FOR_EACH (wanted, precision)
            if (wanted == PRECISION_HIGHEST)
                return false;
    }
    return true;
}

Status plan_contraction(Generator *generator, const Unit *unit, Schedule *schedule, UnitCode *code)
{
    MatmulSite site;
    if (!matmul_site_of(schedule, matmul_cache_policy(generator->matmuls), &site)) {
        schedule_automatically(schedule);
        return OK;
    }
    site.descriptor.may_round_operands =
        may_round_operands(schedule->arena, schedule->target, unit);
    site.descriptor = matmul_normalize(site.descriptor);
    TRY(find_plan(generator, &site.descriptor, &code->plan));
    if (calls_library(code->plan))
        write_library_call(generator->scratch, &site, code);
    else if (target_is_gpu(schedule->target))
        schedule_gpu_matmul(&site, &code->plan->algorithm.gpu_blocking);
    else
        schedule_matmul(&site, &code->plan->algorithm.blocking);
    return OK;
}
