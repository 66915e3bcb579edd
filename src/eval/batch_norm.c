/* The three batch normalizations, in double precision, with the elements of each feature in a row.
 */
#include "eval/handlers.h"
#include "eval/sum.h"

typedef struct Features {
    int64_t order[MAX_RANK]; /* the feature axis, then the others */
    int64_t count, length;
    double epsilon;
} Features;

static Features features_of(const Job *job)
{
    Type type = job_type(job, 0);
    const Attr *epsilon = attrs_find(job->node->attrs, KEY_EPSILON);
    int axis = (int)node_int(job->node, KEY_FEATURE_INDEX);
    Features features = {.order = {axis},
                         .count = type.dims[axis],
                         .length = type_span(type, 0, axis) * type_span(type, axis + 1, type.rank),
                         .epsilon = epsilon ? epsilon->real : 0};
    for (int d = 1; d < type.rank; d++)
        features.order[d] = d - (d <= axis);
    return features;
}

static Array rows_of(Job *job, const Features *features, int operand)
{
    Array rows = array_transpose(job->heap, job_operand(job, operand), features->order);
    return array_convert(job->heap, rows, ELEMENT_F64);
}

static double entry(const Job *job, int operand, int64_t feature)
{
    Array vector = job_operand(job, operand);
    return load_float(vector.type.element, array_at(vector, feature));
}

static void set_entry(Job *job, int result, int64_t feature, double value)
{
    Array vector = array_in(job->results[result], job_type(job, result));
    store_float(vector.type.element, array_at(vector, feature), value);
}

static double sum(const double *row, int64_t length)
{
    return sum_elements(OP_ADD, ELEMENT_F64, (Scalar){.real = 0}, (const char *)row, length).real;
}

static double inner_product(const double *a, const double *b, int64_t length)
{
    return sum_products(ELEMENT_F64, (const char *)a, (const char *)b, length).real;
}

/* Operands: the input, scale, offset and, for inference, mean and variance. */
Status eval_batch_norm(Job *job)
{
    Features features = features_of(job);
    Array input = rows_of(job, &features, 0), output = array_create(job->heap, input.type);
    bool trains = job->node->op == OP_BATCH_NORM_TRAINING;
    for (int at = 1; at < job->node->results.count; at++)
        job_result(job, at);
    int64_t length = features.length;
    for (int64_t feature = 0; feature < features.count; feature++) {
        const double *x = (const double *)input.data + feature * length;
        double *y = (double *)output.data + feature * length;
        double mean = trains ? sum(x, length) / (double)length : entry(job, 3, feature);
        for (int64_t at = 0; at < length; at++)
            y[at] = x[at] - mean;
        double variance =
            trains ? inner_product(y, y, length) / (double)length : entry(job, 4, feature);
        double deviation = sqrt(variance + features.epsilon);
        double scale = entry(job, 1, feature), offset = entry(job, 2, feature);
        for (int64_t at = 0; at < length; at++)
            y[at] = y[at] / deviation * scale + offset;
        if (trains) {
            set_entry(job, 1, feature, mean);
            set_entry(job, 2, feature, variance);
        }
    }
    job_give_rounded(job, 0, array_untranspose(job->heap, output, features.order));
    return OK;
}

/* Operands: the input, scale, mean, variance and the output's gradient. */
Status eval_batch_norm_grad(Job *job)
{
    Features features = features_of(job);
    Array input = rows_of(job, &features, 0), incoming = rows_of(job, &features, 4);
    Array outgoing = array_create(job->heap, input.type);
    job_result(job, 1);
    job_result(job, 2);
    int64_t length = features.length;
    for (int64_t feature = 0; feature < features.count; feature++) {
        const double *x = (const double *)input.data + feature * length;
        const double *dy = (const double *)incoming.data + feature * length;
        double *dx = (double *)outgoing.data + feature * length;
        double scale = entry(job, 1, feature), mean = entry(job, 2, feature);
        double deviation = sqrt(entry(job, 3, feature) + features.epsilon);
        for (int64_t at = 0; at < length; at++)
            dx[at] = (x[at] - mean) / deviation;
        double of_scale = inner_product(dy, dx, length), of_offset = sum(dy, length);
        for (int64_t at = 0; at < length; at++)
            dx[at] =
                scale / deviation * (dy[at] - (of_offset + dx[at] * of_scale) / (double)length);
        set_entry(job, 1, feature, of_scale);
        set_entry(job, 2, feature, of_offset);
    }
    job_give_rounded(job, 0, array_untranspose(job->heap, outgoing, features.order));
    return OK;
}
