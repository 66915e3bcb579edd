/* Preparing regions as blocks, and running them. */
#include "eval/job.h"

#include "ir/foreign.h"

#include <inttypes.h>

/* Calls and regions together; far beyond real programs, and well within a thread's stack. */
enum { MAX_DEPTH = 4 * MAX_NESTING };

struct Variable {
    Storage *storage; /* NULL outside the value's life */
    Scalar element;   /* in place of storage, under block_apply */
    Block *block;
    int last_use;      /* a job of `block`, or job_count for its results */
    bool outlives_use; /* the last use is not just as an operand, so it lasts to that job's end */
    Variable *next_dying;
};

struct Block {
    Evaluation *evaluation;
    const Region *region;
    Variable *parameters, **results;
    Job *jobs;
    int job_count;  /* so far, during preparation */
    bool is_scalar; /* nothing but formulas and constants of rank 0 */
};

static Variable *define(Block *block, Values values)
{
    Evaluation *evaluation = block->evaluation;
    Variable *variables = NEW_ARRAY(evaluation->heap.arena, Variable, values.count);
    FOR_EACH (value, values) {
        variables[value_at] =
            (Variable){.block = block, .last_use = block->job_count, .outlives_use = true};
        map_set(evaluation->heap.arena, &evaluation->variables, value, &variables[value_at]);
    }
    return variables;
}

static Variable **use(Block *block, Values values)
{
    Evaluation *evaluation = block->evaluation;
    Variable **variables = NEW_ARRAY(evaluation->heap.arena, Variable *, values.count);
    FOR_EACH (value, values) {
        Variable *variable = variables[value_at] = map_get(&evaluation->variables, value);
        ENSURE(evaluation->heap.arena, variable);
        variable->last_use = variable->block->job_count;
        variable->outlives_use = variable->block != block;
    }
    return variables;
}

static void plan_deaths(Block *block, Variable *variables, int count)
{
    for (Variable *variable = variables; variable < variables + count; variable++) {
        Job *job = &block->jobs[variable->last_use];
        Variable **list = variable->outlives_use ? &job->dying_after : &job->dying_before;
        variable->next_dying = *list;
        *list = variable;
    }
}

static Status prepare_block(Evaluation *evaluation, const Region *region, Block **prepared);

static Status prepare_job(Block *block, const Node *node, Job *job)
{
    Evaluation *evaluation = block->evaluation;
    Arena *arena = evaluation->heap.arena;
    const EvalHost *host = evaluation->options->host;
    if (!host || !(is_foreign_call(node) || (host->device_count > 1 && is_communication(node))))
        TRY(eval_supports(node, evaluation->error));
    job->node = node;
    job->evaluation = evaluation;
    job->heap = &evaluation->heap;
    job->handler = handler_of(node);
    job->operands = NEW_ARRAY(arena, Storage *, node->operands.count + node->results.count);
    job->results = job->operands + node->operands.count;
    job->inputs = use(block, node->operands);
    if (node->regions.count)
        job->blocks = NEW_ARRAY(arena, Block *, node->regions.count);
    FOR_EACH (region, node->regions)
        TRY(prepare_block(evaluation, region, &job->blocks[region_at]));
    job->outputs = define(block, node->results);

    if (has_formula(node))
        job->formula = formula_of(node, evaluation->options->match_kernels);
    if (!(has_formula(node) || node->op == OP_CONSTANT) || job_type(job, 0).rank)
        block->is_scalar = false;
    else if (node->op == OP_CONSTANT)
        literal_expand(value_literal(node_result(node, 0)), &job->outputs->element);
    return OK;
}

static Status prepare_block(Evaluation *evaluation, const Region *region, Block **prepared)
{
    Arena *arena = evaluation->heap.arena;
    Block *block = *prepared = NEW(arena, Block);
    *block = (Block){.evaluation = evaluation, .region = region, .is_scalar = true};
    /* One more job holds only the deaths of the results. */
    block->jobs = NEW_ARRAY(arena, Job, region->nodes.count + 1);
    block->parameters = define(block, region->parameters);
    FOR_EACH (node, region->nodes) {
        TRY(prepare_job(block, node, &block->jobs[node_at]));
        block->job_count++;
    }
    block->results = use(block, region->results);
    plan_deaths(block, block->parameters, region->parameters.count);
    FOR_EACH (node, region->nodes)
        plan_deaths(block, block->jobs[node_at].outputs, node->results.count);
    return OK;
}

Status block_of_function(Evaluation *evaluation, const Function *function, Block **block)
{
    *block = map_get(&evaluation->functions, function);
    if (*block)
        return OK;
    TRY(prepare_block(evaluation, function->body, block));
    map_set(evaluation->heap.arena, &evaluation->functions, function, *block);
    return OK;
}

static void release_all(Heap *heap, Variable *dying)
{
    for (; dying; dying = dying->next_dying)
        storage_release(heap, &dying->storage);
}

/* Operands at their last use are let go first, so that the job may find itself their only holder.
 */
static Status run_job(Job *job)
{
    const Node *node = job->node;
    const Storage *mark = job->heap->temporaries;
    if (job->evaluation->depth > MAX_DEPTH)
        return job_fail(job, ERR_UNSUPPORTED, "calls and regions nest over %d deep", MAX_DEPTH);
    for (int at = 0; at < node->operands.count; at++)
        job->operands[at] = storage_retain(job->inputs[at]->storage);
    release_all(job->heap, job->dying_before);
    TRY(job->handler(job));
    job->has_run = true;
    for (int at = 0; at < node->results.count; at++)
        job->outputs[at].storage = job->results[at];
    for (int at = 0; at < node->operands.count; at++)
        storage_release(job->heap, &job->operands[at]);
    release_all(job->heap, job->dying_after);
    heap_unwind(job->heap, mark);
    return OK;
}

Status block_run(Block *block, Storage **arguments, Storage **results)
{
    Evaluation *evaluation = block->evaluation;
    for (int at = 0; at < block->region->parameters.count; at++) {
        block->parameters[at].storage = arguments[at];
        arguments[at] = NULL;
    }
    evaluation->depth++;
    for (int at = 0; at < block->job_count; at++)
        TRY(run_job(&block->jobs[at]));
    evaluation->depth--;
    for (int at = 0; at < block->region->results.count; at++)
        results[at] = storage_retain(block->results[at]->storage);
    release_all(&evaluation->heap, block->jobs[block->job_count].dying_before);
    release_all(&evaluation->heap, block->jobs[block->job_count].dying_after);
    return OK;
}

static int size_of(Values values, int at)
{
    return element_bytes(values.items[at]->type.element);
}

static const void *element_of(const Variable *variable)
{
    return variable->storage ? variable->storage->data : (const void *)&variable->element;
}

static void apply_formulas(Block *block, const void *const *arguments)
{
    const Region *region = block->region;
    for (int at = 0; at < region->parameters.count; at++)
        copy_element(&block->parameters[at].element, arguments[at],
                     size_of(region->parameters, at));
    for (Job *job = block->jobs; job < block->jobs + block->job_count; job++) {
        const void *operands[3];
        for (int at = 0; at < job->formula.operand_count; at++)
            operands[at] = element_of(job->inputs[at]);
        if (job->formula.operand_count)
            formula_apply(&job->formula, &job->outputs->element, operands);
    }
}

static Status apply_in_storage(Block *block, const void *const *arguments, void *const *results)
{
    const Region *region = block->region;
    Heap *heap = &block->evaluation->heap;
    const Storage *mark = heap->temporaries;
    Storage **values = TEMPORARY(heap, Storage *, region->parameters.count + region->results.count);
    for (int at = 0; at < region->parameters.count; at++) {
        values[at] = storage_retain(storage_create(heap, 1, sizeof(Scalar)));
        copy_element(values[at]->data, arguments[at], size_of(region->parameters, at));
    }
    TRY(block_run(block, values, values));
    for (int at = 0; at < region->results.count; at++) {
        copy_element(results[at], values[at]->data, size_of(region->results, at));
        storage_release(heap, &values[at]);
    }
    heap_unwind(heap, mark);
    return OK;
}

Status block_apply(Block *block, const void *const *arguments, void *const *results)
{
    if (!block->is_scalar)
        return apply_in_storage(block, arguments, results);
    apply_formulas(block, arguments);
    for (int at = 0; at < block->region->results.count; at++)
        copy_element(results[at], element_of(block->results[at]),
                     size_of(block->region->results, at));
    return OK;
}

const Formula *block_formula(const Block *block)
{
    const Region *region = block->region;
    const Job *job = block->jobs;
    if (block->job_count != 1 || job->formula.operand_count != 2 || region->parameters.count != 2 ||
        region->results.count != 1 || block->results[0] != job->outputs)
        return NULL;
    const Variable *left = job->inputs[0], *right = job->inputs[1], *first = block->parameters;
    bool in_order = left == first && right == first + 1;
    bool swapped = right == first && left == first + 1 && op_has(job->node->op, TRAIT_COMMUTES);
    return in_order || swapped ? &job->formula : NULL;
}

Array job_result_from_operand(Job *job, int index)
{
    Array operand = job_operand(job, index);
    Array result = array_convert(job->heap, operand, job_type(job, index).element);
    if (result.storage->references > 1 || result.storage->is_borrowed) {
        result = array_create(job->heap, operand.type);
        memcpy(result.data, operand.data, (size_t)type_bytes(operand.type));
    }
    job_give(job, index, result.storage);
    return result;
}

Status job_check_extent(Job *job, int axis, int64_t extent)
{
    if (extent == job_type(job, 0).dims[axis])
        return OK;
    return job_fail(job, ERR_INVALID, "the operands ask for an extent of %" PRId64 " on axis %d",
                    extent, axis);
}

Status job_check_shape(Job *job)
{
    Array shape = job_operand(job, job->node->operands.count - 1);
    for (int d = 0; d < job_type(job, 0).rank; d++)
        TRY(job_check_extent(job, d, array_index(shape, d)));
    return OK;
}
