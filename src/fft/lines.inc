/* Brings a transform of any length to the passes, which want many short lines. */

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
static void lane_starts(FftLines lines, int64_t first, int64_t end, Real **starts)
{
    for (int lane = 0; lane < LANES; lane++)
        starts[lane] = line_start(lines, first + lane < end ? first + lane : end - 1);
}

static void transform_in_lanes(char *scratch, Fft fft)
{
    Passes passes =
        plan_passes(scratch, fft.length, fft.source.is_real || fft.target.is_real, fft.is_inverse);
    Real scale = fft.is_inverse ? (Real)(1 / (double)fft.length) : 1, *starts[LANES];
    for (int64_t first = fft.first; first < fft.end; first += LANES) {
        lane_starts(fft.source, first, fft.end, starts);
        for (int64_t at = 0; at < fft.source.extent; at++) {
#pragma GCC unroll 8
            for (int lane = 0; lane < LANES; lane++) {
                Pair value = load(&fft, starts[lane], at);
                passes.points[at].real[lane] = value.real;
                passes.points[at].imag[lane] = value.imag;
            }
        }
        run_passes(&passes);
        lane_starts(fft.target, first, fft.end, starts);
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
    return (Pair){ROUNDED(a.real * b.real) - ROUNDED(a.imag * b.imag),
                  ROUNDED(a.real * b.imag) + ROUNDED(a.imag * b.real)};
}

/* A dense complex line seen as a matrix: its columns are transformed, then its rows. */
typedef struct Matrix {
    int64_t rows, columns;
    Roots roots;
} Matrix;

/* `source` may be `spare`, and may be `target`. */
static void transform_matrix(char *scratch, const Matrix *matrix, Pair *target, Pair *source,
                             Pair *spare, bool is_inverse)
{
    int64_t rows = matrix->rows, columns = matrix->columns;
    FftLines to = {spare, rows, columns, false}, from = {source, rows, columns, false};
    transform_in_lanes(scratch, (Fft){to, from, 0, columns, rows, is_inverse});
    for (int64_t row = 1; row < rows; row++) {
        for (int64_t column = 1; column < columns; column++) {
            Pair twiddle = rounded_root(&matrix->roots, row * column);
            twiddle.imag = is_inverse ? twiddle.imag : -twiddle.imag;
            spare[row * columns + column] = product(spare[row * columns + column], twiddle);
        }
    }
    to = (FftLines){target, columns, rows, false};
    from = (FftLines){spare, columns, 1, false};
    transform_in_lanes(scratch, (Fft){to, from, 0, rows, columns, is_inverse});
}

static bool is_dense(const Fft *fft, FftLines lines)
{
    return lines.stride == 1 && !fft->source.is_real && !fft->target.is_real;
}

static void transform_long_lines(char *scratch, Fft fft)
{
    int64_t rows = matrix_rows(fft.length);
    Matrix matrix = {rows, fft.length / rows, roots_of_unity(&scratch, fft.length)};
    bool reads_in_place = is_dense(&fft, fft.source), writes_in_place = is_dense(&fft, fft.target);
    Pair *spare = take(&scratch, fft.length, sizeof(Pair));
    Pair *spectrum = take(&scratch, writes_in_place ? 0 : fft.length, sizeof(Pair));
    for (int64_t line = fft.first; line < fft.end; line++) {
        Real *source = line_start(fft.source, line), *target = line_start(fft.target, line);
        for (int64_t at = 0; !reads_in_place && at < fft.length; at++)
            spare[at] = load(&fft, source, at);
        transform_matrix(scratch, &matrix, writes_in_place ? (Pair *)target : spectrum,
                         reads_in_place ? (Pair *)source : spare, spare, fft.is_inverse);
        for (int64_t at = 0; !writes_in_place && at < fft.target.extent; at++)
            store(&fft, target, at, spectrum[at]);
    }
}

static void transform_by_factors(char *scratch, Fft fft)
{
    (fft.length > LONGEST_WHOLE_LINE ? transform_long_lines : transform_in_lanes)(scratch, fft);
}

static void transform_rows(char *scratch, Pair *rows, int64_t count, int64_t length, bool is_inverse)
{
    FftLines lines = {rows, length, 1, false};
    transform_by_factors(scratch, (Fft){lines, lines, 0, count, length, is_inverse});
}

/* Bluestein's method: between two products with a chirp, the transform is a circular convolution,
 * which may be padded to any convenient length. */
static void transform_by_convolution(char *scratch, Fft fft)
{
    int64_t length = fft.length, padded = padded_length(length);
    int64_t group = convolved_lines(fft.end - fft.first, padded);
    Pair *chirp = take(&scratch, length, sizeof(Pair));
    Pair *filter = take(&scratch, padded, sizeof(Pair));
    __builtin_memset(filter, 0, (size_t)padded * sizeof(Pair));
    Pair *rows = take(&scratch, group * padded, sizeof(Pair));
    Roots roots = roots_of_unity(&scratch, 2 * length);
    Real scale = fft.is_inverse ? (Real)(1 / (double)length) : 1, sign = fft.is_inverse ? 1 : -1;
    for (int64_t at = 0, square = 0; at < length; at++) {
        Pair root = rounded_root(&roots, square);
        chirp[at] = (Pair){root.real, sign * root.imag};
        filter[at] = filter[at ? padded - at : 0] =
            (Pair){scale * root.real, -sign * scale * root.imag};
        square = (square + 2 * at + 1) % (2 * length);
    }
    transform_rows(scratch, filter, 1, padded, false);
    for (int64_t first = fft.first; first < fft.end; first += group) {
        int64_t count = group < fft.end - first ? group : fft.end - first;
        for (int64_t row = 0; row < count; row++) {
            const Real *start = line_start(fft.source, first + row);
            for (int64_t at = 0; at < padded; at++)
                rows[row * padded + at] =
                    at < length ? product(load(&fft, start, at), chirp[at]) : (Pair){0};
        }
        transform_rows(scratch, rows, count, padded, false);
        for (int64_t row = 0; row < count; row++)
            for (int64_t at = 0; at < padded; at++)
                rows[row * padded + at] = product(rows[row * padded + at], filter[at]);
        transform_rows(scratch, rows, count, padded, true);
        for (int64_t row = 0; row < count; row++) {
            Real *start = line_start(fft.target, first + row);
            for (int64_t at = 0; at < fft.target.extent; at++)
                store(&fft, start, at, product(rows[row * padded + at], chirp[at]));
        }
    }
}

static void transform(char *scratch, Fft fft)
{
    if (has_small_factors(fft.length, LARGEST_RADIX))
        transform_by_factors(scratch, fft);
    else
        transform_by_convolution(scratch, fft);
}
