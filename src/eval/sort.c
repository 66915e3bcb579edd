/* Sorting, by merging: always stable, and safe with a comparator that is no ordering at all. */
#include "base/arith.h"
#include "eval/handlers.h"

typedef struct Sorter {
    int count;
    Array *inputs;
    Block *comparator; /* or NULL, to compare the one input by `formula` */
    Formula formula;
    const void **elements;
    int64_t length, *order, *spare;
} Sorter;

static Sorter sorter_of(Job *job, int64_t length)
{
    int count = job->node->operands.count;
    Sorter sorter = {.count = count,
                     .inputs = TEMPORARY(job->heap, Array, count),
                     .elements = TEMPORARY(job->heap, const void *, 2 * count),
                     .length = length,
                     .order = TEMPORARY(job->heap, int64_t, length),
                     .spare = TEMPORARY(job->heap, int64_t, length)};
    for (int at = 0; at < count; at++)
        sorter.inputs[at] = job_operand(job, at);
    return sorter;
}

static Status precedes(const Sorter *sorter, int64_t left, int64_t right, uint8_t *verdict)
{
    for (int at = 0; at < sorter->count; at++) {
        sorter->elements[2 * at] = array_at(sorter->inputs[at], left);
        sorter->elements[2 * at + 1] = array_at(sorter->inputs[at], right);
    }
    if (sorter->comparator)
        return block_apply(sorter->comparator, sorter->elements, (void *[]){verdict});
    formula_apply(&sorter->formula, verdict, sorter->elements);
    return OK;
}

static Status merge(const Sorter *sorter, int64_t start, int64_t middle, int64_t end)
{
    for (int64_t at = start, left = start, right = middle; at < end; at++) {
        uint8_t takes_right = left == middle;
        if (left < middle && right < end)
            TRY(precedes(sorter, sorter->order[right], sorter->order[left], &takes_right));
        sorter->spare[at] = sorter->order[takes_right ? right++ : left++];
    }
    return OK;
}

/* Leaves in sorter->order the positions of one line of elements, sorted. */
static Status sort_line(Sorter *sorter, int64_t first, int64_t stride)
{
    int64_t length = sorter->length;
    for (int64_t at = 0; at < length; at++)
        sorter->order[at] = first + at * stride;
    for (int64_t run = 1; run < length; run *= 2) {
        for (int64_t start = 0; start < length; start += 2 * run)
            TRY(merge(sorter, start, min_i64(start + run, length),
                      min_i64(start + 2 * run, length)));
        int64_t *merged = sorter->spare;
        sorter->spare = sorter->order;
        sorter->order = merged;
    }
    return OK;
}

Status eval_sort(Job *job)
{
    Type type = job_type(job, 0);
    if (!type_count(type))
        return eval_identity(job);
    int axis = (int)floor_mod(node_int(job->node, KEY_DIMENSION), type.rank);
    Sorter sorter = sorter_of(job, type.dims[axis]);
    sorter.comparator = job->blocks[0];
    Array *results = TEMPORARY(job->heap, Array, sorter.count);
    for (int at = 0; at < sorter.count; at++)
        results[at] = job_result(job, at);
    int64_t stride = type_span(type, axis + 1, type.rank);
    for (int64_t line = 0, lines = type_count(type) / sorter.length; line < lines; line++) {
        int64_t first = line / stride * stride * sorter.length + line % stride;
        TRY(sort_line(&sorter, first, stride));
        for (int at = 0; at < sorter.count; at++)
            for (int64_t place = 0; place < sorter.length; place++)
                copy_element(array_at(results[at], first + place * stride),
                             array_at(sorter.inputs[at], sorter.order[place]), results[at].size);
    }
    return OK;
}

Status eval_top_k(Job *job)
{
    Array operand = job_operand(job, 0), values = job_result(job, 0), indices = job_result(job, 1);
    if (!type_count(values.type))
        return OK;
    int last = operand.type.rank - 1;
    Sorter sorter = sorter_of(job, operand.type.dims[last]);
    sorter.formula = formula_for(OP_COMPARE, 2, operand.type.element, ELEMENT_BOOL);
    sorter.formula.direction = DIRECTION_GT;
    sorter.formula.total_order = sorter.formula.is_real;
    int64_t kept = values.type.dims[last];
    for (int64_t line = 0, lines = type_span(operand.type, 0, last); line < lines; line++) {
        TRY(sort_line(&sorter, line * sorter.length, 1));
        for (int64_t place = 0; place < kept; place++) {
            int64_t target = line * kept + place, source = sorter.order[place];
            copy_element(array_at(values, target), array_at(operand, source), values.size);
            store_integer(indices.type.element, array_at(indices, target), source % sorter.length);
        }
    }
    return OK;
}
