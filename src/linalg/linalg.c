#include "linalg/linalg.h"

#include "base/arith.h"
#include "ir/linalg.h"
#include "lower/code.h"

enum { CYCLES_PER_TASK = 16384, THREADS_PER_BLOCK = 64 };

/* One matrix of the batch. */
typedef struct Problem {
    Code *code;
    SmallLinalg shape;
    View operands[2], results[3];
} Problem;

typedef Register Matrix[LARGEST_SMALL_MATRIX][LARGEST_SMALL_MATRIX];

static Register zero_like(Code *c, Register value)
{
    return instr_constant(&c->builder, value->element, 0);
}

static Register unary(Code *c, Op op, Register a)
{
    return instr_apply(&c->builder, (ScalarOp){.op = op}, a->element, (Register[3]){a});
}

/* sum - a * b */
static Register less_product(Code *c, Register sum, Register a, Register b)
{
    return minus(
        c, sum,
        instr_apply(&c->builder, (ScalarOp){.op = OP_MULTIPLY}, a->element, (Register[3]){a, b}));
}

static Register quotient(Code *c, Register a, Register b)
{
    return instr_apply(&c->builder, (ScalarOp){.op = OP_DIVIDE}, a->element, (Register[3]){a, b});
}

static Register choose(Code *c, Register condition, Register yes, Register no)
{
    return instr_select(&c->builder, condition, yes, no);
}

/* Gives the row whose entry in column `j` is the first of the largest. */
static Register find_pivot(const Problem *p, Matrix a, int j)
{
    Code *c = p->code;
    Register row = number(c, j), largest = unary(c, OP_ABS, a[j][j]);
    for (int i = j + 1; i < p->shape.rows; i++) {
        Register size = unary(c, OP_ABS, a[i][j]), is_larger = below(c, largest, size);
        row = choose(c, is_larger, number(c, i), row);
        largest = choose(c, is_larger, size, largest);
    }
    return row;
}

static void store_rows(const Problem *p, Matrix a, int first)
{
    for (int k = 0; k < p->shape.columns; k++)
        for (int i = first; i < p->shape.rows; i++)
            store(p->code, p->results[0], number(p->code, i + k * p->shape.rows), a[i][k]);
}

/* Registers cannot be indexed, so the rows from `j` on pass through the result's memory. */
static void exchange_rows(const Problem *p, Matrix a, int j, Register other)
{
    Code *c = p->code;
    int64_t rows = p->shape.rows;
    View lu = p->results[0];
    for (int k = 0; k < p->shape.columns; k++) {
        Register at = plus(c, other, number(c, k * rows)),
                 own = load(c, lu, number(c, j + k * rows));
        a[j][k] = load(c, lu, at);
        store(c, lu, at, own);
        store(c, lu, number(c, j + k * rows), a[j][k]);
        for (int i = j + 1; i < rows && k >= j; i++)
            a[i][k] = load(c, lu, number(c, i + k * rows));
    }
}

static void factor_lu(const Problem *p)
{
    Code *c = p->code;
    int rows = (int)p->shape.rows, columns = (int)p->shape.columns;
    ENSURE(c->arena, p->results[1].tensor && p->results[2].tensor);
    Matrix a = {{0}};
    for (int k = 0; k < columns; k++)
        for (int i = 0; i < rows; i++)
            a[i][k] = load(c, p->operands[0], number(c, i + k * rows));
    store_rows(p, a, 0);
    Register status = number(c, 0);
    for (int j = 0; j < rows && j < columns; j++) {
        Register pivot = find_pivot(p, a, j);
        store(c, p->results[1], number(c, j), with_number(c, OP_ADD, pivot, 1));
        if (j + 1 < rows)
            exchange_rows(p, a, j, pivot);
        Register is_singular = code_compare(c, a[j][j], DIRECTION_EQ, zero_like(c, a[j][j]));
        Register is_first = code_compare(c, status, DIRECTION_EQ, number(c, 0));
        status = choose(c, code_binary(c, OP_AND, is_singular, is_first), number(c, j + 1), status);
        for (int i = j + 1; i < rows; i++) {
            a[i][j] = choose(c, is_singular, a[i][j], quotient(c, a[i][j], a[j][j]));
            for (int k = j; k < columns; k++) {
                a[i][k] = k > j ? less_product(c, a[i][k], a[i][j], a[j][k]) : a[i][k];
                store(c, p->results[0], number(c, i + k * rows), a[i][k]);
            }
        }
    }
    store(c, p->results[2], number(c, 0), status);
}

/* Written for the lower triangle; the upper is its transpose. The other triangle is copied. */
static void factor_cholesky(const Problem *p)
{
    Code *c = p->code;
    int n = (int)p->shape.rows, down = p->shape.is_lower ? 1 : n, across = n + 1 - down;
    ENSURE(c->arena, p->results[1].tensor);
    Matrix a = {{0}};
    Register status = number(c, 0);
    for (int j = 0; j < n; j++) {
        for (int i = 0; i < n; i++) {
            Register at = number(c, i * down + j * across), entry = load(c, p->operands[0], at);
            for (int k = 0; k < j && i >= j; k++)
                entry = less_product(c, entry, a[i][k], a[j][k]);
            if (i == j) {
                Register is_first = code_compare(c, status, DIRECTION_EQ, number(c, 0));
                Register failed = choose(c, is_first, number(c, j + 1), status);
                status = choose(c, below(c, zero_like(c, entry), entry), status, failed);
            }
            a[i][j] = i < j    ? entry
                      : i == j ? unary(c, OP_SQRT, entry)
                               : quotient(c, entry, a[j][j]);
            store(c, p->results[0], at, a[i][j]);
        }
    }
    store(c, p->results[1], number(c, 0), status);
}

/* A solve from the right is one from the left with the transpose, for each row. */
static void solve_triangular(const Problem *p)
{
    Code *c = p->code;
    SmallLinalg s = p->shape;
    int n = (int)(s.is_left ? s.rows : s.columns);
    bool is_turned = s.transposes == s.is_left, runs_forward = s.is_lower != is_turned;
    int down = is_turned ? n : 1, across = n + 1 - down;
    int64_t step = s.is_left ? 1 : s.rows;
    LOOP (c, vector, number(c, 0), number(c, s.is_left ? s.columns : s.rows)) {
        Register x[LARGEST_SMALL_MATRIX], start = times(c, vector, s.is_left ? s.rows : 1);
        for (int done = 0; done < n; done++) {
            int i = runs_forward ? done : n - 1 - done;
            Register at = plus(c, start, number(c, i * step)), rest = load(c, p->operands[1], at);
            for (int earlier = 0; earlier < done; earlier++) {
                int k = runs_forward ? earlier : n - 1 - earlier;
                rest = less_product(
                    c, rest, load(c, p->operands[0], number(c, i * down + k * across)), x[k]);
            }
            x[i] = s.has_unit_diagonal
                       ? rest
                       : quotient(c, rest, load(c, p->operands[0], number(c, i * (n + 1))));
            store(c, p->results[0], at, x[i]);
        }
    }
}

static View part_of(Code *c, const Value *value, int64_t batch, Register which)
{
    Tensor tensor = {value->type.element, type_count(value->type), value};
    return (View){COPY_ARRAY(c->arena, &tensor, 1), times(c, which, tensor.count / batch), 1};
}

static void write_problem(Code *c, const Node *node, SmallLinalg shape, Register which)
{
    Problem p = {.code = c, .shape = shape};
    FOR_EACH (operand, node->operands)
        p.operands[operand_at] = part_of(c, operand, shape.batch, which);
    FOR_EACH (result, node->results)
        p.results[result_at] = part_of(c, result, shape.batch, which);
    ENSURE(c->arena, p.operands[0].tensor && p.results[0].tensor);
    switch (shape.kind) {
    case LINALG_LU: factor_lu(&p); break;
    case LINALG_CHOLESKY: factor_cholesky(&p); break;
    case LINALG_SOLVE: solve_triangular(&p); break;
    }
}

LinalgLaunch linalg_launch(Arena *arena, const Node *node, const Target *target)
{
    static const char *const methods[] = {"small LU", "small Cholesky", "small triangular solve"};
    SmallLinalg shape;
    ENSURE(arena, small_linalg_of(node, &shape));
    int64_t cycles = shape.rows * shape.columns * (min_i64(shape.rows, shape.columns) + 4);
    Code code = {.arena = arena}, *c = &code;
    int64_t workers, each;
    Register worker;
    if (target_is_gpu(target)) {
        int64_t threads = min_i64(min_i64(THREADS_PER_BLOCK, shape.batch),
                                  min_i64(target->gpu.threads[0], target->gpu.block_threads));
        int64_t blocks = min_i64(ceil_div(shape.batch, threads), target->gpu.blocks[0]);
        Register block, thread;
        code_begin_grid(c, blocks, threads, &block, &thread);
        worker = plus(c, times(c, block, threads), thread);
        workers = blocks * threads;
    } else {
        workers = ceil_div(shape.batch, ceil_div(CYCLES_PER_TASK, cycles));
        worker = code_begin(c, workers, 1);
    }
    each = ceil_div(shape.batch, workers);
    if (shape.batch == 1) {
        write_problem(c, node, shape, number(c, 0));
    } else {
        Register first = times(c, worker, each);
        LOOP (c, which, first,
              least(c, with_number(c, OP_ADD, first, each), number(c, shape.batch)))
            write_problem(c, node, shape, which);
    }
    return (LinalgLaunch){code_end(c), methods[shape.kind], shape.batch * cycles};
}
