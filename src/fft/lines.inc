/* Brings a transform of any length to the passes, which want many short lines. */
#include "base/arith.h"
#include "fft/fft.h"
#include "fft/passes.inc"

/* A longer line is split, so that it fills the lanes by itself and its passes stay in cache. */
enum { LONGEST_WHOLE_LINE = 4096 };

static Real *line_start(FftLines lines, int64_t line)
{
    int64_t position = line / lines.stride * lines.stride * lines.extent + line % lines.stride;
    return (Real *)lines.data + position * (lines.is_real ? 1 : 2);
}

/* Whether a term of a real signal's spectrum is its own conjugate, whatever was stored for it. */
static bool is_real_term(const Fft *fft, int64_t at)
{
    return (fft->source.is_real || fft->target.is_real) && (!at || 2 * at == fft->length);
}

INLINED Pair load(const Fft *fft, const Real *start, int64_t at)
{
    if (fft->source.is_real)
        return (Pair){start[at * fft->source.stride], 0};
    bool is_stored = at < fft->source.extent;
    const Real *term = start + 2 * (is_stored ? at : fft->length - at) * fft->source.stride;
    return (Pair){term[0], is_real_term(fft, at) ? 0 : is_stored ? term[1] : -term[1]};
}

INLINED void store(const Fft *fft, Real *start, int64_t at, Pair value)
{
    if (fft->target.is_real) {
        start[at * fft->target.stride] = value.real;
        return;
    }
    Real *term = start + 2 * at * fft->target.stride;
    term[0] = value.real;
    term[1] = is_real_term(fft, at) ? 0 : value.imag;
}

/* Lanes past the last line repeat it. */
static void lane_starts(FftLines lines, int64_t first, int64_t count, Real **starts)
{
    for (int lane = 0; lane < LANES; lane++)
        starts[lane] = line_start(lines, min_i64(first + lane, count - 1));
}

static void transform_in_lanes(Arena *arena, Fft fft)
{
    Passes passes =
        plan_passes(arena, fft.length, fft.source.is_real || fft.target.is_real, fft.is_inverse);
    Real scale = fft.is_inverse ? (Real)(1 / (double)fft.length) : 1, *starts[LANES];
    for (int64_t first = 0; first < fft.count; first += LANES) {
        lane_starts(fft.source, first, fft.count, starts);
        for (int64_t at = 0; at < fft.source.extent; at++) {
#pragma GCC unroll 8
            for (int lane = 0; lane < LANES; lane++) {
                Pair value = load(&fft, starts[lane], at);
                passes.points[at].real[lane] = value.real;
                passes.points[at].imag[lane] = value.imag;
            }
        }
        run_passes(&passes);
        lane_starts(fft.target, first, fft.count, starts);
        for (int64_t at = 0; at < fft.target.extent; at++) {
            Point point = SCALED(passes.points[at], scale);
#pragma GCC unroll 8
            for (int lane = 0; lane < LANES; lane++)
                store(&fft, starts[lane], at, (Pair){point.real[lane], point.imag[lane]});
        }
    }
}

static Pair product(Pair a, Pair b)
{
    return (Pair){a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

/* A dense complex line seen as a matrix: its columns are transformed, then its rows. */
typedef struct Matrix {
    int64_t rows, columns;
    Roots roots;
} Matrix;

static Matrix matrix_of(Arena *arena, int64_t length)
{
    int64_t rows = 1;
    for (int64_t factor = 2; factor * factor <= length; factor++)
        rows = length % factor ? rows : factor;
    return (Matrix){rows, length / rows, roots_of_unity(arena, length)};
}

/* `source` may be `spare`, and may be `target`. */
static void transform_matrix(Arena *arena, const Matrix *matrix, Pair *target, Pair *source,
                             Pair *spare, bool is_inverse)
{
    int64_t rows = matrix->rows, columns = matrix->columns;
    Arena *scratch = arena_child(arena);
    transform_in_lanes(scratch, (Fft){{spare, rows, columns, false},
                                      {source, rows, columns, false},
                                      columns,
                                      rows,
                                      is_inverse});
    for (int64_t row = 1; row < rows; row++) {
        for (int64_t column = 1; column < columns; column++) {
            Pair twiddle = rounded_root(&matrix->roots, row * column);
            twiddle.imag = is_inverse ? twiddle.imag : -twiddle.imag;
            spare[row * columns + column] = product(spare[row * columns + column], twiddle);
        }
    }
    transform_in_lanes(
        scratch,
        (Fft){
            {target, columns, rows, false}, {spare, columns, 1, false}, rows, columns, is_inverse});
    arena_destroy(scratch);
}

static bool is_dense(const Fft *fft, FftLines lines)
{
    return lines.stride == 1 && !fft->source.is_real && !fft->target.is_real;
}

static void transform_long_lines(Arena *arena, Fft fft)
{
    Matrix matrix = matrix_of(arena, fft.length);
    bool reads_in_place = is_dense(&fft, fft.source), writes_in_place = is_dense(&fft, fft.target);
    Pair *spare = NEW_ARRAY(arena, Pair, fft.length);
    Pair *spectrum = NEW_ARRAY(arena, Pair, writes_in_place ? 0 : fft.length);
    for (int64_t line = 0; line < fft.count; line++) {
        Real *source = line_start(fft.source, line), *target = line_start(fft.target, line);
        for (int64_t at = 0; !reads_in_place && at < fft.length; at++)
            spare[at] = load(&fft, source, at);
        transform_matrix(arena, &matrix, writes_in_place ? (Pair *)target : spectrum,
                         reads_in_place ? (Pair *)source : spare, spare, fft.is_inverse);
        for (int64_t at = 0; !writes_in_place && at < fft.target.extent; at++)
            store(&fft, target, at, spectrum[at]);
    }
}

static bool has_small_factors(int64_t length, int largest)
{
    for (int factor = 2; factor <= largest; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

static void transform_by_factors(Arena *arena, Fft fft)
{
    Arena *scratch = arena_child(arena);
    (fft.length > LONGEST_WHOLE_LINE ? transform_long_lines : transform_in_lanes)(scratch, fft);
    arena_destroy(scratch);
}

static void transform_rows(Arena *arena, Pair *rows, int64_t count, int64_t length, bool is_inverse)
{
    FftLines lines = {rows, length, 1, false};
    transform_by_factors(arena, (Fft){lines, lines, count, length, is_inverse});
}

/* Bluestein's method: between two products with a chirp, the transform is a circular convolution,
 * which may be padded to any convenient length. */
static void transform_by_convolution(Arena *arena, Fft fft)
{
    int64_t length = fft.length, padded = 2 * length;
    while (!has_small_factors(padded, 5))
        padded += 2;
    int64_t group = min_i64(fft.count, padded > LONGEST_WHOLE_LINE ? 1 : 4 * LANES);
    Pair *chirp = NEW_ARRAY(arena, Pair, length), *filter = NEW_ARRAY(arena, Pair, padded);
    Pair *rows = NEW_ARRAY(arena, Pair, group * padded);
    Roots roots = roots_of_unity(arena, 2 * length);
    Real scale = fft.is_inverse ? (Real)(1 / (double)length) : 1, sign = fft.is_inverse ? 1 : -1;
    for (int64_t at = 0, square = 0; at < length; at++) {
        Pair root = rounded_root(&roots, square);
        chirp[at] = (Pair){root.real, sign * root.imag};
        filter[at] = filter[at ? padded - at : 0] =
            (Pair){scale * root.real, -sign * scale * root.imag};
        square = (square + 2 * at + 1) % (2 * length);
    }
    transform_rows(arena, filter, 1, padded, false);
    for (int64_t first = 0; first < fft.count; first += group) {
        int64_t count = min_i64(group, fft.count - first);
        for (int64_t row = 0; row < count; row++) {
            const Real *start = line_start(fft.source, first + row);
            for (int64_t at = 0; at < padded; at++)
                rows[row * padded + at] =
                    at < length ? product(load(&fft, start, at), chirp[at]) : (Pair){0};
        }
        transform_rows(arena, rows, count, padded, false);
        for (int64_t row = 0; row < count; row++)
            for (int64_t at = 0; at < padded; at++)
                rows[row * padded + at] = product(rows[row * padded + at], filter[at]);
        transform_rows(arena, rows, count, padded, true);
        for (int64_t row = 0; row < count; row++) {
            Real *start = line_start(fft.target, first + row);
            for (int64_t at = 0; at < fft.target.extent; at++)
                store(&fft, start, at, product(rows[row * padded + at], chirp[at]));
        }
    }
}

static void transform(Arena *arena, Fft fft)
{
    Arena *scratch = arena_child(arena);
    if (has_small_factors(fft.length, LARGEST_RADIX))
        transform_by_factors(scratch, fft);
    else
        transform_by_convolution(scratch, fft);
    arena_destroy(scratch);
}
