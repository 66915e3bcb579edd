/* A convolution whose input is dilated by `step`, as in a transposed convolution or the gradient of
 * a strided one. Along such an axis, the output step * q - r + low meets real elements only at the
 * taps r + step * t, where it finds x[q + t]. So each phase r is a plain convolution with some of
 * the taps, and phases with equal windows are further output features of one convolution. */
#include "base/arith.h"
#include "simplify/convolution.h"
#include "simplify/rewriter.h"

#include <math.h>

enum {
    MOST_PHASED_AXES = 3,
    /* With this many outputs, a phase may as well compute a spare one at either end. */
    LEAST_ROUNDED_OUTPUTS = 16,
};

/* An axis of the input. Its phases are numbered in the order of the outputs: step - 1 - r. */
typedef struct PhasedAxis {
    int at, spatial;
    int64_t step, low, taps, outputs;
} PhasedAxis;

typedef VEC(PhasedAxis) PhasedAxes;

/* What one phase computes: `count` values of q from `first`, each from that many taps. */
typedef struct Reach {
    int64_t first, count, taps;
} Reach;

static Reach reach_of(PhasedAxis axis, int64_t first_phase, int64_t last_phase)
{
    int64_t least = axis.step - 1 - last_phase, most = axis.step - 1 - first_phase;
    int64_t first = -floor_div(axis.low - least, axis.step);
    return (Reach){first, floor_div(axis.outputs - 1 + most - axis.low, axis.step) + 1 - first,
                   max_i64(0, -floor_div(least - axis.taps, axis.step))};
}

static Reach reach_of_phase(PhasedAxis axis, int64_t phase)
{
    Reach own = reach_of(axis, phase, phase), all = reach_of(axis, 0, axis.step - 1);
    return all.count < LEAST_ROUNDED_OUTPUTS ? own : (Reach){all.first, all.count, own.taps};
}

static bool same_reach(Reach a, Reach b)
{
    return a.first == b.first && a.count == b.count && a.taps == b.taps;
}

/* Joins the runs of phases along the first of `axes`, each of which does so along the rest. */
static Value *convolve_runs(Builder *b, const Convolution *conv, PhasedAxes axes)
{
    if (!axes.count)
        return convolve(b, conv);
    PhasedAxis axis = axes.items[0];
    int position = LABEL_POSITION + axis.spatial, tap = LABEL_TAP + axis.spatial,
        phase = LABEL_PHASE + axis.spatial;
    Reach all = reach_of(axis, 0, axis.step - 1);
    Values runs = {0};
    for (int64_t first = 0, end = 0; first < axis.step; first = end) {
        Reach reach = reach_of_phase(axis, first);
        while (end < axis.step && same_reach(reach, reach_of_phase(axis, end)))
            end++;
        Convolution run = *conv;
        run.shape.items[label_find(run.labels, phase)] = end - first;
        if (!reach.taps || reach.count <= 0) {
            Value *zero = build_number(b, type_scalar(only_result(conv->node)->type.element), 0);
            vec_push(b->module->arena, &runs, build_fill(b, zero, run.shape));
            continue;
        }
        run.shape.items[label_find(run.labels, position)] = reach.count;
        run.kernel = labelled_range(b, run.kernel, phase, first, end - first);
        run.kernel = labelled_range(b, run.kernel, tap, 0, reach.taps);
        run.window.sizes.items[axis.at] = reach.taps;
        run.window.interior.items[axis.at] = 0;
        run.window.low.items[axis.at] = -reach.first;
        run.window.high.items[axis.at] =
            reach.first + reach.count + reach.taps - 1 - label_extent(run.input, position);
        Labelled result = {convolve_runs(b, &run, (PhasedAxes){axes.items + 1, axes.count - 1, 0}),
                           run.labels};
        vec_push(b->module->arena, &runs,
                 labelled_range(b, result, position, all.first - reach.first, all.count).value);
    }
    return build_concatenate(b, runs.items, runs.count, label_find(conv->labels, phase));
}

static void split_into_phases(Builder *b, Convolution *conv, PhasedAxis axis)
{
    int tap = LABEL_TAP + axis.spatial, phase = LABEL_PHASE + axis.spatial;
    Labelled kernel = labelled_range(b, conv->kernel, tap, 0, round_up(axis.taps, axis.step));
    conv->kernel = labelled_split(b, kernel, tap, tap, phase, axis.step);
    conv->kernel.value = build_reverse(b, conv->kernel.value,
                                       dims_filled(1, label_find(conv->kernel.labels, phase)));
    Dims labels = {0}, shape = {0};
    FOR_EACH (label, conv->labels) {
        bool is_split = label == LABEL_POSITION + axis.spatial;
        dims_push(&labels, label);
        dims_push(&shape,
                  is_split ? reach_of(axis, 0, axis.step - 1).count : conv->shape.items[label_at]);
        if (is_split) {
            dims_push(&labels, phase);
            dims_push(&shape, axis.step);
        }
    }
    conv->labels = labels;
    conv->shape = shape;
}

/* The products that were left out are NaN where another phase's weight is not finite. */
static Value *restore_nans(Builder *b, const Convolution *conv, Value *result)
{
    Labelled kernel = conv->kernel;
    Value *is_finite = build_result(b, draft_node(b, OP_IS_FINITE, &kernel.value, 1), ELEMENT_BOOL,
                                    shape_of(kernel.value));
    kernel.value = build_convert(b, build_unary(b, OP_NOT, is_finite), ELEMENT_I32);
    Labelled own = labelled_sum(b, kernel, conv->labels);
    Labelled all = labelled_sum(b, own, (Dims){2, {LABEL_GROUP, LABEL_OUT}});
    own.value = build_compare(b, DIRECTION_NE, own.value,
                              labelled_spread(b, all, own.labels, shape_of(own.value)));
    return build_select(b, labelled_spread(b, own, conv->labels, conv->shape),
                        build_number(b, result->type, NAN), result);
}

static bool is_usual_float(const Value *value)
{
    return element_is(value->type.element, CLASS_FLOAT) && element_bits(value->type.element) >= 16;
}

static PhasedAxes find_phased_axes(Arena *arena, const Convolution *conv)
{
    PhasedAxes axes = {0};
    const Window *window = &conv->window;
    FOR_EACH (label, conv->input.labels) {
        int at = label_at;
        if (!window->interior.items[at] || window->strides.items[at] > 1 ||
            window->dilations.items[at] > 1 || conv->input.value->type.dims[at] < 2 ||
            axes.count == MOST_PHASED_AXES)
            continue;
        PhasedAxis axis = {at,
                           (int)label - LABEL_POSITION,
                           window->interior.items[at] + 1,
                           window->low.items[at],
                           window->sizes.items[at],
                           conv->shape.items[label_find(conv->labels, label)]};
        /* With fewer outputs than phases, the split would only add to the work. */
        if (axis.outputs >= axis.step)
            vec_push(arena, &axes, axis);
    }
    return axes;
}

Value *convolve_by_phases(Builder *b, const Convolution *conv)
{
    PhasedAxes axes = find_phased_axes(b->module->arena, conv);
    bool is_float = is_usual_float(conv->kernel.value) && is_usual_float(only_result(conv->node));
    if (!axes.count || 2 * conv->labels.count + axes.count > MAX_RANK ||
        !(is_float || element_is(conv->kernel.value->type.element, CLASS_INTEGER)))
        return convolve(b, conv);
    Convolution phased = *conv;
    FOR_EACH (axis, axes)
        split_into_phases(b, &phased, axis);
    Value *result = convolve_runs(b, &phased, axes);
    if (is_float)
        result = restore_nans(b, &phased, result);

    Dims shape = conv->shape, starts = dims_filled(shape.count, 0);
    FOR_EACH (axis, axes) {
        int at = label_find(conv->labels, LABEL_POSITION + axis.spatial);
        Reach all = reach_of(axis, 0, axis.step - 1);
        shape.items[at] = all.count * axis.step;
        starts.items[at] = axis.step - 1 - axis.low - all.first * axis.step;
    }
    return build_slice(b, build_reshape(b, result, shape), starts, conv->shape,
                       dims_filled(shape.count, 1));
}
