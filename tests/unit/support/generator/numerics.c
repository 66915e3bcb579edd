/* Fourier transforms, linear algebra, batch normalization and random bits. */
#include "support/generator/builder.h"

/* Every engine has the same code for this, so the bits must be equal. */
void step_fft(Builder *builder)
{
    static const char *const kinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
    Tensor *x = pick(builder);
    if (!x->type.rank || builder->is_large || !type_count(x->type))
        return;
    FftType kind = (FftType)below(builder, COUNT_OF(kinds));
    Element pair = one_in(builder, 2) ? ELEMENT_C64 : ELEMENT_C128;
    x = converted(builder, x, kind == FFT_RFFT ? element_part(pair) : pair);
    x = one_in(builder, 4) || !is_exact(x) ? x : tamed(builder, x);
    List dims = dims_of(x), lengths = {0};
    int64_t *last = &dims.at[dims.count - 1];
    if (kind == FFT_IRFFT)
        *last = max_i64(2 * *last - 1 - below(builder, 2), 1);
    for (int d = dims.count - 1 - below(builder, (int)min_i64(dims.count, 3)); d < dims.count; d++)
        list_add(&lengths, dims.at[d]);
    if (kind == FFT_RFFT)
        *last = *last / 2 + 1;
    const char *details = FORMAT(builder, "{fft_type = #stablehlo<fft_type %s>, fft_length = %s}",
                                 kinds[kind], array_text(builder, lengths));
    publish(builder, emit(builder, "fft", TENSORS(builder, x), details,
                          type_of(builder, kind == FFT_IRFFT ? element_part(pair) : pair, dims),
                          (Facts){INFINITY, x->facts.error, 1}));
}

static Element solvable_element(Builder *builder)
{
    static const Element elements[] = {ELEMENT_F32, ELEMENT_F32, ELEMENT_F64, ELEMENT_C64,
                                       ELEMENT_C128};
    return ANY_OF(builder, elements);
}

/* A batch of lower triangles of small integers, with 2 on the diagonal. Systems that are made from
 * these have exact solutions, by any method. */
static Tensor *lower_triangles(Builder *builder, Element element)
{
    int64_t batch = between(builder, 1, 3), size = random_extent(builder, 9);
    List dims = {3, {batch, size, size}};
    Tensor *rows = iota(builder, ELEMENT_I32, dims, 1),
           *columns = iota(builder, ELEMENT_I32, dims, 2);
    Tensor *x = tamed(builder, operand(builder, element, dims));
    Tensor *is_below = compared(builder, "GT", rows, columns),
           *is_on = compared(builder, "EQ", rows, columns);
    x = selected(builder, is_below, x, splat(builder, element, dims, 0));
    return selected(builder, is_on, splat(builder, element, dims, 2), x);
}

static Tensor *batched_product(Builder *builder, Tensor *left, Tensor *right, int right_axis)
{
    return dot(builder, &(Side){left, {1, {0}}, {1, {2}}},
               &(Side){right, {1, {0}}, {1, {right_axis}}});
}

static const char *truth(bool is_true)
{
    return is_true ? "true" : "false";
}

void step_cholesky(Builder *builder)
{
    Tensor *factor = lower_triangles(builder, solvable_element(builder));
    Tensor *square =
        batched_product(builder, factor, unary(builder, "chlo.conj", factor, factor->facts), 2);
    const char *details = FORMAT(builder, "{lower = %s}", truth(one_in(builder, 2)));
    publish(builder, with_one_zero(builder, emit(builder, "cholesky", TENSORS(builder, square),
                                                 details, factor->type, factor->facts)));
}

void step_triangular_solve(Builder *builder)
{
    Element element = solvable_element(builder);
    Tensor *lower = lower_triangles(builder, element);
    bool is_left = one_in(builder, 2), is_transposed = one_in(builder, 2);
    List dims = dims_of(lower);
    dims.at[is_left ? 2 : 1] = random_extent(builder, 20);
    Tensor *x = tamed(builder, operand(builder, element, dims));
    Tensor *product = batched_product(builder, is_left ? lower : x, is_left ? x : lower, 1);
    Tensor *given = is_transposed ? transposed(builder, lower, (List){3, {0, 2, 1}}) : lower;
    const char *details =
        FORMAT(builder,
               "{left_side = %s, lower = %s, unit_diagonal = false, transpose_a = "
               "#stablehlo<transpose %s>}",
               truth(is_left), truth(!is_transposed), is_transposed ? "TRANSPOSE" : "NO_TRANSPOSE");
    publish(builder, with_one_zero(builder, emit(builder, "triangular_solve",
                                                 TENSORS(builder, given, product), details, x->type,
                                                 x->facts)));
}

/* With an epsilon of 1 nothing is divided by less, so each result is a few products of tame values,
 * or a sum of such. */
void step_batch_norm(Builder *builder)
{
    enum { MOST_TERMS = 64, MOST_PRODUCT = 12000 };
    static const char *const ops[] = {"batch_norm_training", "batch_norm_inference",
                                      "batch_norm_grad"};
    Tensor *x = pick_exact(builder);
    if (builder->depth || !x->type.rank || !type_count(x->type))
        return;
    Element element = one_in(builder, 2) ? ELEMENT_F32 : ELEMENT_F64;
    int axis = below(builder, x->type.rank), choice = below(builder, COUNT_OF(ops));
    List features = {1, {x->type.dims[axis]}};
    if (choice != 1 && type_count(x->type) > MOST_TERMS * features.at[0])
        return;
    Tensors operands = TENSORS(builder, tamed(builder, converted(builder, x, element)));
    while (operands.count < (choice ? 5 : 3)) {
        bool is_gradient = choice == 2 && operands.count == 4,
             is_variance = operands.count == 5 - choice;
        Tensor *next =
            tamed(builder, operand(builder, element, is_gradient ? dims_of(x) : features));
        vec_push(builder->arena, &operands,
                 is_variance ? unary(builder, "abs", next, next->facts) : next);
    }
    Facts facts = {MOST_PRODUCT, MOST_PRODUCT * (element == ELEMENT_F32 ? 0x1p-21 : 0x1p-50), 1};
    Tensors results = TENSORS(builder, new_tensor(builder, operands.items[0]->type, facts));
    while (choice != 1 && results.count < 3)
        vec_push(builder->arena, &results, new_tensor(builder, operands.items[1]->type, facts));
    emit_many(builder, ops[choice], operands,
              FORMAT(builder, "{epsilon = 1.0 : f32, feature_index = %d : i64}", axis), results);
    FOR_EACH (result, results)
        publish_leaf(builder, result);
}

void step_random_bits(Builder *builder)
{
    static const char *const algorithms[] = {"THREE_FRY", "PHILOX", "DEFAULT"};
    static const Element elements[] = {ELEMENT_U8,  ELEMENT_U16, ELEMENT_U32,
                                       ELEMENT_U32, ELEMENT_U64, ELEMENT_I32};
    int algorithm = below(builder, COUNT_OF(algorithms));
    Tensor *state =
        operand(builder, ELEMENT_U64, (List){1, {algorithm && one_in(builder, 2) ? 3 : 2}});
    Element element = ANY_OF(builder, elements);
    Tensor *next = new_tensor(builder, state->type, exactly(INFINITY));
    Tensor *bits =
        new_tensor(builder, type_of(builder, element, dims_of(pick(builder))), exactly(INFINITY));
    emit_many(
        builder, "rng_bit_generator", TENSORS(builder, state),
        FORMAT(builder, "{rng_algorithm = #stablehlo<rng_algorithm %s>}", algorithms[algorithm]),
        TENSORS(builder, next, bits));
    publish(builder, next);
    publish(builder, bits);
}
