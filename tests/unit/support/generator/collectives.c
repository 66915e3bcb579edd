/* Collectives among a graph's replicas, which may be just one. They stay outside regions, where
 * replicas might disagree on how often they run. */
#include "support/generator/builder.h"

/* Equal teams, of the replicas in any order. */
static const char *groups_text(Builder *builder, int size)
{
    int count = builder->graph->replicas;
    List order = shuffled_axes(builder, count);
    Text rows = {.arena = builder->arena};
    for (int at = 0; at < count; at++)
        text_printf(&rows, "%s%" PRId64, at % size ? ", " : at ? "], [" : "", order.at[at]);
    return FORMAT(builder, "replica_groups = dense<[[%s]]> : tensor<%dx%dxi64>", text_string(&rows),
                  count / size, size);
}

static Tensor *permuted(Builder *builder, Tensor *x)
{
    int count = builder->graph->replicas;
    List sources = shuffled_axes(builder, count), targets = shuffled_axes(builder, count),
         pairs = {0};
    for (int left = count - (count > 1 && one_in(builder, 3)); left > 0; left--) {
        list_add(&pairs, sources.at[left - 1]);
        list_add(&pairs, targets.at[left - 1]);
    }
    return emit(builder, "collective_permute", TENSORS(builder, x),
                FORMAT(builder, "{source_target_pairs = %s}", padding_text(builder, pairs)),
                x->type, x->facts);
}

static Tensor *reduced_across(Builder *builder, const char *name, Tensor *x, List dims, int size,
                              const char *attributes)
{
    Element element = x->type.element;
    const char *op = reducing_op(builder, element);
    x = summable(builder, x);
    const char *details =
        FORMAT(builder, "(%s) {%s}", combiner_text(builder, op, element), attributes);
    return sum_of(emit(builder, name, TENSORS(builder, x), details, type_of(builder, element, dims),
                       total_facts(element, element, x->facts, size)),
                  x);
}

static Tensor *along_axis(Builder *builder, Tensor *x, int size, const char *groups)
{
    int axis = below(builder, x->type.rank), other = below(builder, x->type.rank),
        choice = below(builder, 3);
    List dims = dims_of(x);
    if (choice == 0) {
        dims.at[axis] *= size;
        return emit(builder, "all_gather", TENSORS(builder, x),
                    FORMAT(builder, "{all_gather_dim = %d : i64, %s}", axis, groups),
                    type_of(builder, x->type.element, dims), x->facts);
    }
    dims.at[axis] = round_up(dims.at[axis], size);
    x = resized(builder, x, dims);
    dims.at[axis] /= size;
    if (choice == 1)
        return reduced_across(builder, "reduce_scatter", x, dims, size,
                              FORMAT(builder, "scatter_dimension = %d : i64, %s", axis, groups));
    dims.at[other] *= size;
    return emit(
        builder, "all_to_all", TENSORS(builder, x),
        FORMAT(
            builder,
            "{split_dimension = %d : i64, concat_dimension = %d : i64, split_count = %d : i64, %s}",
            axis, other, size, groups),
        type_of(builder, x->type.element, dims), x->facts);
}

void step_collective(Builder *builder)
{
    if (builder->depth)
        return;
    int count = builder->graph->replicas, choice = below(builder, 10);
    int size = count % 2 == 0 && one_in(builder, 3) ? count / 2 : count;
    Tensor *x = pick(builder);
    const char *groups = groups_text(builder, size);
    if (choice == 0)
        x = emit(builder, count > 1 && one_in(builder, 3) ? "partition_id" : "replica_id",
                 (Tensors){0}, "", type_scalar(ELEMENT_U32), exactly(count));
    else if (choice == 1)
        x = permuted(builder, x);
    else if (choice == 2)
        x = emit(builder, "collective_broadcast", TENSORS(builder, x),
                 FORMAT(builder, "{%s}", groups), x->type, x->facts);
    else if (choice < 5 || !x->type.rank)
        x = reduced_across(builder, "all_reduce", x, dims_of(x), size, groups);
    else
        x = along_axis(builder, x, size, groups);
    publish(builder, x);
}
