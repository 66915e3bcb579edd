/* Calls, loops, branches, tuples, and operations that only pass values along. */
#include "base/hash.h"
#include "eval/check.h"
#include "eval/handlers.h"
#include "ir/foreign.h"

static bool has_name(const void *function, const void *name)
{
    return strcmp(((const Function *)function)->name, name) == 0;
}

static const Function *function_named(Evaluation *evaluation, const char *name)
{
    Table *table = &evaluation->functions_by_name;
    if (!table->count)
        FOR_EACH (function, evaluation->module->functions)
            table_add(evaluation->heap.arena, table,
                      hash_bytes(0, function->name, strlen(function->name)), function);
    return table_find(table, hash_bytes(0, name, strlen(name)), has_name, name);
}

Status eval_call(Job *job)
{
    if (!job->callee) {
        Key key = job->node->op == OP_CALL ? KEY_CALLEE : KEY_DECOMPOSITION;
        const Function *callee = function_named(job->evaluation, node_string(job->node, key));
        ENSURE(job->heap->arena, callee);
        TRY(block_of_function(job->evaluation, callee, &job->callee));
    }
    return block_run(job->callee, job->operands, job->results);
}

Status eval_identity(Job *job)
{
    for (int at = 0; at < job->node->results.count; at++)
        job_give(job, at, job->operands[at]);
    return OK;
}

/* The carried values live in job->operands. The body takes them, so it can update them in place. */
Status eval_while(Job *job)
{
    const EvalHost *host = job->evaluation->options->host;
    for (;;) {
        if (host)
            TRY(host->check_cancelled(host->context));
        Storage *verdict;
        TRY(eval_identity(job));
        TRY(block_run(job->blocks[0], job->results, &verdict));
        bool goes_on = *verdict->data;
        storage_release(job->heap, &verdict);
        if (!goes_on)
            return eval_identity(job);
        TRY(block_run(job->blocks[1], job->operands, job->operands));
    }
}

Status eval_branch(Job *job)
{
    int64_t choice = array_index(job_operand(job, 0), 0), count = job->node->regions.count;
    if (job->node->op == OP_IF)
        choice = !choice;
    Block *branch = job->blocks[choice >= 0 && choice < count ? choice : count - 1];
    return block_run(branch, job->operands, job->results);
}

Status eval_tuple(Job *job)
{
    Storage *tuple = storage_create(job->heap, job->node->operands.count, sizeof(Storage *));
    tuple->member_count = job->node->operands.count;
    for (int at = 0; at < tuple->member_count; at++)
        ((Storage **)tuple->data)[at] = storage_retain(job->operands[at]);
    job_give(job, 0, tuple);
    return OK;
}

Status eval_tuple_element(Job *job)
{
    job_give(job, 0, ((Storage **)job->operands[0]->data)[node_int(job->node, KEY_INDEX)]);
    return OK;
}

/* A token. */
Status eval_zero(Job *job)
{
    job_result(job, 0);
    return OK;
}

static Status eval_check(Job *job)
{
    Check check;
    ENSURE(job->heap->arena, check_of(job->node, &check));
    Array actual = job_operand(job, 0), expected = job_operand(job, 1);
    Status status =
        check_compare(&check, actual.type, actual.data, expected.data, job->evaluation->error);
    if (check.returns_verdict) {
        *job_result(job, 0).data = (char)(status == OK);
        return OK;
    }
    if (status != OK) {
        error_prefix(job->evaluation->error, "%s: ", node_string(job->node, KEY_CALL_TARGET_NAME));
        error_blame(job->evaluation->error, job->node);
    }
    return status;
}

static Status eval_foreign(Job *job)
{
    const Node *node = job->node;
    void **buffers = TEMPORARY(job->heap, void *, node->operands.count + node->results.count);
    for (int at = 0; at < node->operands.count; at++)
        buffers[at] = job->operands[at]->data;
    for (int at = 0; at < node->results.count; at++)
        buffers[node->operands.count + at] = job_result(job, at).data;
    const EvalHost *host = job->evaluation->options->host;
    return host->call(host->context, node, buffers);
}

Status eval_custom_call(Job *job)
{
    if (is_foreign_call(job->node))
        return eval_foreign(job);
    return is_annotation(job->node) ? eval_identity(job) : eval_check(job);
}
