/* Linear algebra, Fourier transforms and random numbers. */
#include "ir/verify/rules.h"

Status require_precisions(const Check *check)
{
    REQUIRE(check, node_ints(check->node, KEY_PRECISION_CONFIG).count <= 2,
            "`precision_config` is longer than the list of operands");
    return require_items_in(check, KEY_PRECISION_CONFIG, PRECISION_DEFAULT, PRECISION_HIGHEST);
}

/* Axes of the two operands that run together. `used` is a set for each operand. */
static Status require_paired_axes(const Check *check, Key of_lhs, Key of_rhs, AxisSet used[2])
{
    Type lhs = operand_type(check, 0), rhs = operand_type(check, 1);
    Ints left = node_ints(check->node, of_lhs), right = node_ints(check->node, of_rhs);
    TRY(require_length(check, of_rhs, left.count));
    TRY(require_axes(check, of_lhs, lhs.rank, &used[0]));
    TRY(require_axes(check, of_rhs, rhs.rank, &used[1]));
    for (int at = 0; at < left.count; at++)
        REQUIRE(check, lhs.dims[left.items[at]] == rhs.dims[right.items[at]],
                "`%s` and `%s` pair extents %" PRId64 " and %" PRId64, key_name(of_lhs),
                key_name(of_rhs), lhs.dims[left.items[at]], rhs.dims[right.items[at]]);
    return OK;
}

/* The three element types are independent, as JAX has them for 8-bit floats. */
Status verify_dot_general(const Check *check)
{
    AxisSet used[2] = {0};
    TRY(require_paired_axes(check, KEY_LHS_BATCHING_DIMENSIONS, KEY_RHS_BATCHING_DIMENSIONS, used));
    TRY(require_paired_axes(check, KEY_LHS_CONTRACTING_DIMENSIONS, KEY_RHS_CONTRACTING_DIMENSIONS,
                            used));
    TRY(require_precisions(check));
    Shape shape = {0};
    FOR_EACH (axis, node_ints(check->node, KEY_LHS_BATCHING_DIMENSIONS))
        shape_add(&shape, operand_type(check, 0).dims[axis]);
    shape_add_others(&shape, operand_type(check, 0), used[0]);
    shape_add_others(&shape, operand_type(check, 1), used[1]);
    return require_result_shape(check, 0, &shape);
}

Status verify_fft(const Check *check)
{
    TRY(require_range(check, KEY_FFT_TYPE, FFT_FFT, FFT_IRFFT));
    TRY(require_items_in(check, KEY_FFT_LENGTH, 0, MAX_ELEMENTS));
    Type operand = operand_type(check, 0);
    Ints lengths = node_ints(check->node, KEY_FFT_LENGTH);
    REQUIRE(check, lengths.count >= 1 && lengths.count <= 3 && lengths.count <= operand.rank,
            "`fft_length` should cover 1 to 3 of the operand's axes");
    Shape full = shape_of(operand);
    for (int at = 0; at < lengths.count; at++)
        full.dims[full.rank - lengths.count + at] = lengths.items[at];
    Shape half = full;
    int64_t last = vec_last(lengths);
    half.dims[half.rank - 1] = last ? last / 2 + 1 : 0;

    bool is_double = operand.element == ELEMENT_F64 || operand.element == ELEMENT_C128;
    Element real = is_double ? ELEMENT_F64 : ELEMENT_F32;
    Element pair = is_double ? ELEMENT_C128 : ELEMENT_C64;
    FftType kind = (FftType)node_int(check->node, KEY_FFT_TYPE);
    TRY(require_operand(check, 0,
                        shaped(kind == FFT_RFFT ? real : pair, kind == FFT_IRFFT ? &half : &full)));
    return require_result(
        check, 0, shaped(kind == FFT_IRFFT ? real : pair, kind == FFT_RFFT ? &half : &full));
}

static Status require_square(const Check *check)
{
    Type a = operand_type(check, 0);
    REQUIRE(check, a.rank >= 2 && a.dims[a.rank - 1] == a.dims[a.rank - 2],
            "operand 0 should hold square matrices");
    return OK;
}

Status verify_cholesky(const Check *check)
{
    TRY(require_square(check));
    return require_result(check, 0, operand_type(check, 0));
}

Status verify_triangular_solve(const Check *check)
{
    Type a = operand_type(check, 0), b = operand_type(check, 1);
    TRY(require_square(check));
    TRY(require_range(check, KEY_TRANSPOSE_A, TRANSPOSE_NONE, TRANSPOSE_ADJOINT));
    Shape shape = shape_of(a);
    int free_axis = a.rank - (node_int(check->node, KEY_LEFT_SIDE) ? 1 : 2);
    if (b.rank == a.rank)
        shape.dims[free_axis] = b.dims[free_axis];
    TRY(require_operand(check, 1, shaped(a.element, &shape)));
    return require_result(check, 0, b);
}

Status verify_rng(const Check *check)
{
    Type result = result_type(check, 0);
    TRY(require_range(check, KEY_RNG_DISTRIBUTION, RNG_UNIFORM, RNG_NORMAL));
    bool is_normal = node_int(check->node, KEY_RNG_DISTRIBUTION) == RNG_NORMAL;
    REQUIRE(check, element_is(result.element, CLASS_FLOAT | (is_normal ? 0 : CLASS_LOGICAL)),
            "this distribution cannot give %s", element_name(result.element));
    TRY(require_operand(check, 0, type_scalar(result.element)));
    TRY(require_operand(check, 1, type_scalar(result.element)));
    return require_index_list(check, 2, result.rank);
}

Status verify_rng_bit_generator(const Check *check)
{
    Type state = operand_type(check, 0);
    TRY(require_range(check, KEY_RNG_ALGORITHM, RNG_DEFAULT, RNG_PHILOX));
    bool may_be_long = node_int(check->node, KEY_RNG_ALGORITHM) != RNG_THREE_FRY;
    int64_t words = may_be_long && type_count(state) == 3 ? 3 : 2;
    TRY(require_operand(check, 0, shaped(ELEMENT_U64, &(Shape){1, {words}})));
    REQUIRE(check, element_is(result_type(check, 1).element, CLASS_INTEGER | CLASS_FLOAT),
            "result 1 should hold integers or floats");
    return require_result(check, 0, state);
}
