/* Operations between devices. Each member is shown the operands of its whole team, and works out
 * its own results from them, so the back ends' way of moving chunks has an oracle. */
#include "eval/handlers.h"

Status eval_device_id(Job *job)
{
    const EvalHost *host = job->evaluation->options->host;
    int device = host && job->node->op == OP_PARTITION_ID ? host->device : 0;
    store_integer(ELEMENT_U32, job_result(job, 0).data, device);
    return OK;
}

/* The only device meets itself, unless it is left out of a permutation. */
static Status meet_alone(Job *job)
{
    const Attr *pairs = attrs_find(job->node->attrs, KEY_SOURCE_TARGET_PAIRS);
    for (int at = 0; at < job->node->results.count; at++) {
        if (pairs && !type_count(pairs->literal.type))
            job_result(job, at);
        else
            job_give_rounded(job, at, job_operand(job, at));
    }
    return OK;
}

static CommBuffer buffer_of(Array array)
{
    return (CommBuffer){array.data, type_bytes(array.type)};
}

static Status send_or_receive(Job *job, const EvalHost *host)
{
    int count = job->collective->part_count;
    CommBuffer *buffers = TEMPORARY(job->heap, CommBuffer, 2 * count);
    for (int at = 0; at < job->node->results.count; at++) {
        Array result = job_result(job, at);
        if (job->node->op == OP_RECV && at < count)
            buffers[count + at] = buffer_of(result);
    }
    for (int at = 0; job->node->op == OP_SEND && at < count; at++)
        buffers[at] = buffer_of(job_operand(job, at));
    return host->communicate(host->context, job->collective, buffers, buffers + count);
}

/* `all` has a row for each member. Sets `result` from the columns that start at `first`. */
static Status combine_rows(Job *job, Array all, int64_t first, Array result)
{
    Op op = job->collective->combiner;
    Element wide = accumulator_element(op, all.type.element);
    Formula formula = formula_for(OP_ADD, 2, wide, wide);
    Array terms = array_convert(job->heap, all, wide);
    Array totals = array_create(job->heap, type_with_element(result.type, wide));
    for (int64_t at = 0; at < type_count(result.type); at++) {
        void *total = array_at(totals, at);
        copy_element(total, array_at(terms, first + at), terms.size);
        for (int64_t row = 1; row < all.type.dims[0]; row++) {
            const void *pair[] = {total, array_at(terms, row * all.type.dims[1] + first + at)};
            if (wide != all.type.element)
                formula_apply(&formula, total, pair);
            else
                TRY(block_apply(job->blocks[0], pair, &total));
        }
    }
    memcpy(result.data, array_convert(job->heap, totals, result.type.element).data,
           (size_t)type_bytes(result.type));
    return OK;
}

static Status pick_result(Job *job, int self, Array all, Array result)
{
    const Collective *c = job->collective;
    int64_t row = all.type.dims[1], count = type_count(result.type), first = 0;
    switch (c->kind) {
    case COLLECTIVE_ALL_REDUCE: return combine_rows(job, all, 0, result);
    case COLLECTIVE_REDUCE: return self == c->root ? combine_rows(job, all, 0, result) : OK;
    case COLLECTIVE_REDUCE_SCATTER: return combine_rows(job, all, self * count, result);
    case COLLECTIVE_ALL_TO_ALL:
        count /= c->team_size;
        for (int other = 0; other < c->team_size; other++)
            memcpy(array_at(result, other * count), array_at(all, other * row + self * count),
                   (size_t)(count * all.size));
        return OK;
    case COLLECTIVE_PERMUTE: first = c->sources[self] * row; break;
    case COLLECTIVE_BROADCAST: first = c->root * row; break;
    case COLLECTIVE_SCATTER: first = c->root * row + self * count; break;
    case COLLECTIVE_GATHER: first = self == c->root ? 0 : -1; break;
    default: break;
    }
    if (first >= 0)
        memcpy(result.data, array_at(all, first), (size_t)(count * all.size));
    return OK;
}

static Status meet_team(Job *job, const EvalHost *host)
{
    Collective gather = *job->collective;
    int count = gather.part_count, place = gather.places[host->device];
    Part *parts = TEMPORARY(job->heap, Part, count);
    CommBuffer *buffers = TEMPORARY(job->heap, CommBuffer, 2 * count);
    Array *all = TEMPORARY(job->heap, Array, count);
    for (int at = 0; at < count; at++) {
        Array operand = job_operand(job, at);
        int64_t *dims = TEMPORARY(job->heap, int64_t, 2);
        dims[0] = gather.team_size;
        dims[1] = type_count(operand.type);
        all[at] = array_create(job->heap, (Type){operand.type.element, .rank = 2, .dims = dims});
        parts[at] = (Part){operand.type.element, type_bytes(operand.type)};
        buffers[at] = buffer_of(operand);
        buffers[count + at] = buffer_of(all[at]);
    }
    gather.kind = COLLECTIVE_ALL_GATHER;
    gather.parts = parts;
    TRY(host->communicate(host->context, &gather, buffers, buffers + count));
    for (int at = 0; at < count; at++) {
        Array result = job_result(job, at);
        if (place >= 0 && type_count(result.type))
            TRY(pick_result(job, place % gather.team_size, all[at], result));
    }
    return OK;
}

Status eval_collective(Job *job)
{
    const EvalHost *host = job->evaluation->options->host;
    if (!host || host->device_count <= 1)
        return meet_alone(job);
    if (!job->collective) {
        Collective *collective = NEW(job->heap->arena, Collective);
        TRY(collective_of(job->heap->arena, job->node, host->device_count, collective,
                          job->evaluation->error));
        job->collective = collective;
    }
    return job->collective->kind == COLLECTIVE_SEND ? send_or_receive(job, host)
                                                    : meet_team(job, host);
}
