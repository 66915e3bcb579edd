/* Cholesky factors and triangular systems, in double precision. */
#include "eval/handlers.h"

/* One matrix of a batch of f64 or complex<f64>, which may be seen transposed or conjugated. */
typedef struct Matrix {
    char *data;
    int64_t rows, columns, row_bytes, column_bytes;
    bool is_complex, is_conjugated;
} Matrix;

static Matrix matrix_of(Array batch, int64_t index, bool transposed)
{
    int64_t rows = batch.type.dims[batch.type.rank - 2],
            columns = batch.type.dims[batch.type.rank - 1];
    char *data = array_at(batch, index * rows * columns);
    bool is_complex = batch.type.element == ELEMENT_C128;
    int64_t line = columns * batch.size;
    return transposed ? (Matrix){data, columns, rows, batch.size, line, is_complex, false}
                      : (Matrix){data, rows, columns, line, batch.size, is_complex, false};
}

static Complex get(const Matrix *matrix, int64_t row, int64_t column)
{
    const char *entry = matrix->data + row * matrix->row_bytes + column * matrix->column_bytes;
    if (!matrix->is_complex)
        return *(const double *)entry;
    return matrix->is_conjugated ? conj(*(const Complex *)entry) : *(const Complex *)entry;
}

static void set(const Matrix *matrix, int64_t row, int64_t column, Complex value)
{
    char *entry = matrix->data + row * matrix->row_bytes + column * matrix->column_bytes;
    if (matrix->is_complex)
        *(Complex *)entry = value;
    else
        *(double *)entry = creal(value);
}

static Array widened(Job *job, int operand)
{
    return array_convert(job->heap, job_operand(job, operand),
                         element_widest(job_type(job, 0).element));
}

static int64_t batch_count(Type type)
{
    return type_count(type) ? type_span(type, 0, type.rank - 2) : 0;
}

/* Reads the lower triangle of `a`, and gives false if it is not positive definite. */
static bool factor_lower(const Matrix *a, const Matrix *factor)
{
    for (int64_t row = 0; row < a->rows; row++)
        for (int64_t column = 0; column <= row; column++) {
            Complex rest = get(a, row, column);
            for (int64_t at = 0; at < column; at++)
                rest -= complex_product(get(factor, row, at), conj(get(factor, column, at)));
            if (column < row)
                set(factor, row, column, rest / creal(get(factor, column, column)));
            else if (creal(rest) > 0)
                set(factor, row, row, sqrt(creal(rest)));
            else
                return false;
        }
    return true;
}

Status eval_cholesky(Job *job)
{
    Array operand = widened(job, 0), result = array_create(job->heap, operand.type);
    bool upper = !node_int(job->node, KEY_LOWER);
    for (int64_t index = 0; index < batch_count(operand.type); index++) {
        Matrix a = matrix_of(operand, index, upper), factor = matrix_of(result, index, upper);
        if (!factor_lower(&a, &factor))
            for (int64_t at = 0; at < a.rows * a.rows; at++)
                set(&factor, at / a.rows, at % a.rows, CMPLX(NAN, NAN));
    }
    job_give_rounded(job, 0, result);
    return OK;
}

/* Solves a x = b. */
static void substitute(const Matrix *a, const Matrix *b, const Matrix *x, bool lower, bool unit)
{
    for (int64_t column = 0; column < b->columns; column++)
        for (int64_t step = 0; step < a->rows; step++) {
            int64_t row = lower ? step : a->rows - 1 - step, first = lower ? 0 : row + 1;
            Complex rest = get(b, row, column);
            for (int64_t at = first; at < first + step; at++)
                rest -= complex_product(get(a, row, at), get(x, at, column));
            if (!unit)
                rest =
                    a->is_complex ? rest / get(a, row, row) : creal(rest) / creal(get(a, row, row));
            set(x, row, column, rest);
        }
}

Status eval_triangular_solve(Job *job)
{
    const Node *node = job->node;
    Array lhs = widened(job, 0), rhs = widened(job, 1), result = array_create(job->heap, rhs.type);
    int64_t transpose = node_int(node, KEY_TRANSPOSE_A);
    /* x a = b is solved as its transpose. */
    bool on_right = !node_int(node, KEY_LEFT_SIDE);
    bool flipped = on_right != (transpose == TRANSPOSE_PLAIN || transpose == TRANSPOSE_ADJOINT);
    for (int64_t index = 0; index < batch_count(rhs.type); index++) {
        Matrix a = matrix_of(lhs, index, flipped), b = matrix_of(rhs, index, on_right);
        Matrix x = matrix_of(result, index, on_right);
        a.is_conjugated = transpose == TRANSPOSE_ADJOINT;
        substitute(&a, &b, &x, flipped != (node_int(node, KEY_LOWER) != 0),
                   node_int(node, KEY_UNIT_DIAGONAL));
    }
    job_give_rounded(job, 0, result);
    return OK;
}
