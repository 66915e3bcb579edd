/* Gathers and scatters, with any dimension numbers. */
#include "support/generator/builder.h"

typedef struct Indexing {
    List sizes;                  /* of a window, along each axis of the table */
    List collapsed, table_batch; /* axes of the table */
    List index_map;              /* axes of the table, in the order of an index's components */
    List batch;                  /* the extents of the indices, less the index vector */
    List index_batch;            /* axes of the indices */
    List window_axes, windows;   /* the axes and extents of the result or the updates */
    int vector_axis;
    int64_t last_start;
} Indexing;

/* Decides what each axis of the table is for. Gives the extents that a window keeps. */
static List choose_roles(Builder *builder, const Tensor *table, int components, Indexing *indexing)
{
    List order = shuffled_axes(builder, table->type.rank), kept = {0};
    indexing->index_map = order;
    indexing->index_map.count = components;
    indexing->sizes = part_of(builder, table);
    for (int d = 0; d < table->type.rank; d++) {
        bool is_indexed = list_has(indexing->index_map, d);
        int64_t *size = &indexing->sizes.at[d];
        if (table->type.dims[d] && (is_indexed ? !one_in(builder, 3) : one_in(builder, 4))) {
            *size = 1;
            list_add(is_indexed || one_in(builder, 4) ? &indexing->collapsed
                                                      : &indexing->table_batch,
                     d);
        } else {
            list_add(&kept, *size);
        }
        if (is_indexed)
            indexing->last_start = max_i64(indexing->last_start, table->type.dims[d] - *size);
    }
    return kept;
}

static Indexing choose_indexing(Builder *builder, const Tensor *table, int components)
{
    Indexing indexing = {0};
    List kept = choose_roles(builder, table, components, &indexing);
    int shared = indexing.table_batch.count, count = shared + (one_in(builder, 4) ? 0 : 1);
    count += one_in(builder, 3);
    List places = shuffled_axes(builder, count);
    indexing.batch.count = count;
    indexing.vector_axis = one_in(builder, 3) ? below(builder, count + 1) : count;
    int64_t room = builder->size_limit / max_i64(list_product(kept), components);
    for (int at = 0; at < count; at++) {
        int64_t place = places.at[at];
        indexing.batch.at[place] = at < shared ? table->type.dims[indexing.table_batch.at[at]]
                                               : random_extent(builder, room);
        room /= max_i64(indexing.batch.at[place], 1);
        if (at < shared)
            list_add(&indexing.index_batch, place + (place >= indexing.vector_axis));
    }
    int rank = count + kept.count;
    indexing.window_axes = some_axes(builder, rank, kept.count);
    for (int d = 0, next_kept = 0; d < rank; d++)
        list_add(&indexing.windows, list_has(indexing.window_axes, d)
                                        ? kept.at[next_kept++]
                                        : indexing.batch.at[d - next_kept]);
    return indexing;
}

static List index_dims(Builder *builder, const Indexing *indexing)
{
    List batch = indexing->batch, dims = {0};
    if (indexing->index_map.count == 1 && indexing->vector_axis == batch.count &&
        one_in(builder, 3))
        return batch;
    for (int d = 0; d <= batch.count; d++) {
        if (d == indexing->vector_axis)
            list_add(&dims, indexing->index_map.count);
        if (d < batch.count)
            list_add(&dims, batch.at[d]);
    }
    return dims;
}

static Tensor *any_indices(Builder *builder, const Indexing *indexing)
{
    Element element = index_element(builder);
    return indices(builder, element, index_dims(builder, indexing), indexing->last_start);
}

/* Windows that do not overlap, from just before the table's start, in either direction. */
static Tensor *distinct_indices(Builder *builder, const Indexing *indexing)
{
    List flat = {1, {list_has(indexing->batch, 0) ? 0 : list_product(indexing->batch)}};
    int64_t step = indexing->sizes.at[indexing->index_map.at[0]] + below(builder, 2);
    Tensor *starts = iota(builder, ELEMENT_I32, flat, 0);
    starts = binary(builder, "multiply", starts,
                    splat(builder, ELEMENT_I32, flat, (double)max_i64(step, 1)));
    starts =
        binary(builder, "subtract", starts, splat(builder, ELEMENT_I32, flat, below(builder, 2)));
    if (one_in(builder, 2))
        starts = reversed(builder, starts, (List){1, {0}});
    return reshaped(builder, starts, index_dims(builder, indexing));
}

static const char *numbers_text(Builder *builder, const Indexing *indexing,
                                const char *const names[5])
{
    const List *lists[] = {&indexing->window_axes, &indexing->collapsed, &indexing->table_batch,
                           &indexing->index_batch, &indexing->index_map};
    Text text = {.arena = builder->arena};
    for (int at = 0; at < COUNT_OF(lists); at++)
        if (lists[at]->count)
            text_printf(&text, "%s = [%s], ", names[at], list_text(builder, *lists[at]));
    text_printf(&text, "index_vector_dim = %d", indexing->vector_axis);
    return text_string(&text);
}

static int component_count(Builder *builder, const Tensor *table)
{
    return one_in(builder, 3) ? 1 + below(builder, table->type.rank) : 1;
}

void step_gather(Builder *builder)
{
    static const char *const names[] = {"offset_dims", "collapsed_slice_dims",
                                        "operand_batching_dims", "start_indices_batching_dims",
                                        "start_index_map"};
    Tensor *table = pick(builder);
    if (!table->type.rank)
        return;
    Indexing indexing = choose_indexing(builder, table, component_count(builder, table));
    Tensor *starts = any_indices(builder, &indexing);
    Tensors operands = TENSORS(builder, table, starts);
    bool is_dynamic = takes_shapes(builder);
    if (is_dynamic)
        vec_push(builder->arena, &operands, shape_operand(builder, indexing.sizes));
    const char *details =
        FORMAT(builder, "{dimension_numbers = #stablehlo.gather<%s>%s%s}",
               numbers_text(builder, &indexing, names), is_dynamic ? "" : ", slice_sizes = ",
               is_dynamic ? "" : array_text(builder, indexing.sizes));
    publish(builder, emit(builder, is_dynamic ? "dynamic_gather" : "gather", operands, details,
                          type_of(builder, table->type.element, indexing.windows), table->facts));
}

void step_scatter(Builder *builder)
{
    static const char *const names[] = {"update_window_dims", "inserted_window_dims",
                                        "input_batching_dims", "scatter_indices_batching_dims",
                                        "scatter_dims_to_operand_dims"};
    Tensor *table = pick(builder);
    if (!table->type.rank)
        return;
    Element element = table->type.element;
    int choice = below(builder, 4);
    bool overwrites = choice == 0, adds = choice > 1 || is_complex(table),
         is_unique = overwrites || one_in(builder, 5);
    Indexing indexing =
        choose_indexing(builder, table, is_unique ? 1 : component_count(builder, table));
    Tensor *starts =
        is_unique ? distinct_indices(builder, &indexing) : any_indices(builder, &indexing);
    Tensor *updates = operand(builder, element, indexing.windows);
    if (adds && !is_unique) {
        table = is_wild(table) ? tamed(builder, table) : table;
        updates = summable(builder, updates);
    }
    Facts facts = either(table->facts, updates->facts);
    if (adds)
        facts = is_unique ? rounded(element, sum_facts(facts, facts))
                          : total_facts(element, element, facts, 1 + list_product(indexing.batch));
    const char *details = FORMAT(
        builder, "(%s) {scatter_dimension_numbers = #stablehlo.scatter<%s>, unique_indices = %s}",
        combiner_text(builder,
                      overwrites ? NULL
                      : adds     ? "add"
                                 : "maximum",
                      element),
        numbers_text(builder, &indexing, names), is_unique ? "true" : "false");
    Tensor *result = emit(builder, "scatter", TENSORS(builder, table, starts, updates), details,
                          table->type, facts);
    publish(builder, sum_of(result, updates));
}
