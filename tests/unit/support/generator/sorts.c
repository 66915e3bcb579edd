/* Sorts and top-k. */
#include "support/generator/builder.h"

const char *comparator_text(Builder *builder, Tensors operands, const char *direction,
                            bool is_total)
{
    Text text = {.arena = builder->arena};
    FOR_EACH (operand, operands) {
        const char *type = type_string(builder->arena, type_scalar(operand->type.element));
        text_printf(&text, "%s%%a%d: %s, %%b%d: %s", operand_at ? ", " : "{ ^bb0(", operand_at,
                    type, operand_at, type);
    }
    const char *key = type_string(builder->arena, type_scalar(operands.items[0]->type.element));
    text_printf(&text,
                "): %%c = stablehlo.compare %s, %%a0, %%b0%s : (%s, %s) -> tensor<i1> "
                "stablehlo.return %%c : tensor<i1> }",
                direction, is_total ? ", TOTALORDER" : "", key, key);
    return text_string(&text);
}

/* Other operands follow the first, so which of equal keys comes first shows. */
void step_sort(Builder *builder)
{
    Tensor *key = pick(builder);
    if (!key->type.rank || is_complex(key) || (builder->is_large && !builder->is_broad))
        return;
    /* Only the total order is an order where there are NaNs. */
    bool is_total = is_wild(key) && !one_in(builder, 3);
    key = is_total       ? with_one_nan(builder, key)
          : is_wild(key) ? converted(builder, key, ELEMENT_F32)
                         : key;
    key = !is_total && is_wild(key) ? tamed(builder, key) : key;
    Tensors operands = TENSORS(builder, key), results = {0};
    while (builder->is_broad && is_exact(key) && operands.count < 4 && one_in(builder, 2))
        vec_push(builder->arena, &operands,
                 operand(builder, random_element(builder), dims_of(key)));
    FOR_EACH (operand, operands)
        vec_push(builder->arena, &results, new_tensor(builder, operand->type, operand->facts));
    const char *order =
        comparator_text(builder, operands, one_in(builder, 3) ? "GT" : "LT", is_total);
    emit_many(builder, "sort", operands,
              FORMAT(builder, "(%s) {dimension = %d : i64, is_stable = true}", order,
                     below(builder, key->type.rank)),
              results);
    FOR_EACH (result, results)
        publish(builder, result);
}

void step_top_k(Builder *builder)
{
    Tensor *x = pick(builder);
    if (!x->type.rank || is_complex(x))
        return;
    x = with_one_nan(builder, x);
    List dims = dims_of(x);
    int64_t *count = &dims.at[dims.count - 1], extent = *count;
    *count = one_in(builder, 4) ? between(builder, 0, extent)
                                : min_i64(random_extent(builder, extent), extent);
    Tensor *values = new_tensor(builder, type_of(builder, x->type.element, dims), x->facts);
    Tensor *places =
        new_tensor(builder, type_of(builder, ELEMENT_I32, dims), exactly((double)extent));
    emit_many(builder, "chlo.top_k", TENSORS(builder, x),
              FORMAT(builder, "{k = %" PRId64 " : i64}", *count), TENSORS(builder, values, places));
    publish(builder, places);
    if (one_in(builder, 2))
        publish(builder, values);
}
