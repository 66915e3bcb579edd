/* What the families of operations see of a running evaluation.
 *
 * Each region is prepared once into a block of jobs, one for each node. Functions do not recurse,
 * so no block runs twice at once and every value has one fixed variable. */
#ifndef PLAIT_EVAL_JOB_H
#define PLAIT_EVAL_JOB_H

#include "base/table.h"
#include "eval/array.h"
#include "eval/eval.h"

struct Evaluation {
    const Allocator *allocator;
    const EvalOptions *options; /* of the present run, as is `error` */
    const Module *module;
    Heap heap;
    PointerMap variables, functions; /* by Value; the block of each Function */
    Table functions_by_name;         /* filled at the first call */
    int depth;                       /* blocks now running */
    Error *error;
};

typedef struct Variable Variable;
typedef struct Block Block;
typedef struct Job Job;

/* Sets the job's results. */
typedef Status Handler(Job *job);

struct Job {
    const Node *node;
    Handler *handler;
    Evaluation *evaluation;
    Heap *heap; /* temporaries last until the job ends */
    /* References that the job holds while it runs. It may take an operand's, leaving NULL. */
    Storage **operands, **results;
    Block **blocks;  /* one for each region */
    Block *callee;   /* once a call has run */
    Formula formula; /* if has_formula(node) */
    Storage *kept;   /* a result that never changes, worth keeping if the job runs again */
    const Collective *collective; /* once one has run */
    bool has_run;
    Variable **inputs, *outputs, *dying_before, *dying_after;
};

/* NULL for operations that cannot run. */
Handler *handler_of(const Node *node);

Status block_of_function(Evaluation *evaluation, const Function *function, Block **block);

/* Takes the references in `arguments` and puts new ones in `results`, which may be the same. */
Status block_run(Block *block, Storage **arguments, Storage **results);

/* Runs a block on single elements. A result may overwrite any argument. */
Status block_apply(Block *block, const void *const *arguments, void *const *results);

/* The formula of a block that only combines its two parameters with it, or NULL. */
const Formula *block_formula(const Block *block);

static inline Type job_type(const Job *job, int result)
{
    return node_result(job->node, result)->type;
}

static inline Array job_operand(const Job *job, int index)
{
    return array_in(job->operands[index], node_operand(job->node, index)->type);
}

static inline void job_give(Job *job, int result, Storage *storage)
{
    job->results[result] = storage_retain(storage);
}

/* Gives `array`, converted to the result's element. */
static inline void job_give_rounded(Job *job, int result, Array array)
{
    job_give(job, result, array_convert(job->heap, array, job_type(job, result).element).storage);
}

/* A zeroed result, already given. */
static inline Array job_result(Job *job, int result)
{
    Array array = array_create(job->heap, job_type(job, result));
    job_give(job, result, array.storage);
    return array;
}

/* A result that starts out as the operand of the same number: in its place, if nothing else will
 * read that again. */
Array job_result_from_operand(Job *job, int index);

/* Fail unless a shape given at run time is the static one of the first result. The first takes it
 * from the last operand. */
Status job_check_shape(Job *job);
Status job_check_extent(Job *job, int axis, int64_t extent);

#define job_fail(job, status, ...)                                                                 \
    fail_at((job)->evaluation->error, (status), (job)->node, __VA_ARGS__)

#endif
