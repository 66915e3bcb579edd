/* Stockham's mixed-radix transform of several lines at once, one in each lane of a vector. Of a
 * real signal's spectra, only the first halves are computed. The includer defines Real and
 * VECTOR_BYTES, and after this file run_passes, which calls run_each_pass. */

/* Specialised by inlining, on the radix, the direction and the instruction set. */
#define INLINED static inline __attribute__((always_inline))

enum { LANES = VECTOR_BYTES / sizeof(Real), MOST_PASSES = 48 };

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));

typedef struct Pair {
    Real real, imag;
} Pair;

typedef struct Point {
    Vector real, imag;
} Point;

typedef struct Passes {
    int64_t length;
    bool is_real, is_inverse;
    int radices[MOST_PASSES], count;
    Pair *roots;           /* all those of order `length` */
    Point *points, *spare; /* each pass goes from one to the other, and swaps them */
} Passes;

/* Between `count` spectra of radix * span terms, and radix * count spectra of `span` terms. */
typedef struct Pass {
    int radix;
    int64_t count, span;
} Pass;

/* These work on the points' own members, since a vector passed by value has no portable ABI. */
#define PLUS(a, b) ((Point){(a).real + (b).real, (a).imag + (b).imag})
#define MINUS(a, b) ((Point){(a).real - (b).real, (a).imag - (b).imag})
#define SCALED(a, factor) ((Point){ROUNDED((a).real * (factor)), ROUNDED((a).imag * (factor))})

/* Gives even + i * odd and even - i * odd, or the other way round in a forward transform. */
INLINED void mirror(const Point *even, const Point *odd, bool is_inverse, Point *low, Point *high)
{
    *(is_inverse ? low : high) = (Point){even->real - odd->imag, even->imag + odd->real};
    *(is_inverse ? high : low) = (Point){even->real + odd->imag, even->imag - odd->real};
}

INLINED void rotate(Point *point, Real cosine, Real sine)
{
    *point = (Point){ROUNDED(point->real * cosine) - ROUNDED(point->imag * sine),
                     ROUNDED(point->imag * cosine) + ROUNDED(point->real * sine)};
}

INLINED void butterfly_of_four(const Point *x, Point *y, bool is_inverse)
{
    Point even_sum = PLUS(x[0], x[2]), even_difference = MINUS(x[0], x[2]);
    Point odd_sum = PLUS(x[1], x[3]), odd_difference = MINUS(x[1], x[3]);
    y[0] = PLUS(even_sum, odd_sum);
    y[2] = MINUS(even_sum, odd_sum);
    mirror(&even_difference, &odd_difference, is_inverse, &y[1], &y[3]);
}

/* Terms `term` and radix - term share a cosine and a sine, so `x` holds their sum and difference.
 * After the first two terms, products are summed in runs, which shortens the chain of additions. */
INLINED void odd_outputs(int radix, const Pair *roots, int output, const Point *x, Point *y,
                         bool is_inverse)
{
    Point even = PLUS(x[0], SCALED(x[1], roots[output].real));
    Point odd = SCALED(x[radix - 1], roots[output].imag);
    for (int term = 2, turn = output; 2 * term < radix;) {
        int left = radix / 2 + 1 - term, run = term == 2 || left == 1 ? 1 : left < 4 ? 2 : 4;
        Point cosines = {0}, sines = {0};
        for (int at = 0; at < run; at++, term++) {
            turn += turn + output < radix ? output : output - radix;
            Point cosine = SCALED(x[term], roots[turn].real);
            Point sine = SCALED(x[radix - term], roots[turn].imag);
            cosines = at ? PLUS(cosines, cosine) : cosine;
            sines = at ? PLUS(sines, sine) : sine;
        }
        even = PLUS(even, cosines);
        odd = PLUS(odd, sines);
    }
    mirror(&even, &odd, is_inverse, &y[output], &y[radix - output]);
}

/* The transform of `radix` points. It spoils `x`. */
INLINED void butterfly(int radix, const Pair *roots, Point *x, Point *y, bool is_inverse)
{
    if (radix == 2) {
        y[0] = PLUS(x[0], x[1]);
        y[1] = MINUS(x[0], x[1]);
    } else if (radix == 4) {
        butterfly_of_four(x, y, is_inverse);
    } else {
        int half = radix / 2;
        y[0] = x[0];
#pragma GCC unroll 2
        for (int term = 1; term <= half; term++) {
            Point sum = PLUS(x[term], x[radix - term]);
            x[radix - term] = MINUS(x[term], x[radix - term]);
            x[term] = sum;
            y[0] = PLUS(y[0], sum);
        }
#pragma GCC unroll 2
        for (int output = 1; output <= half; output++)
            odd_outputs(radix, roots, output, x, y, is_inverse);
    }
}

static int64_t stored_terms(const Passes *passes, int64_t length)
{
    return passes->is_real ? length / 2 + 1 : length;
}

/* The forward transform joins short spectra into long ones; the inverse splits them again. */
INLINED void run_pass(const Passes *passes, Pass pass, const Pair *roots, Point *x, Point *y,
                      bool is_inverse)
{
    int64_t length = pass.radix * pass.span;
    int64_t wide = stored_terms(passes, length), narrow = stored_terms(passes, pass.span);
    const Point *from = passes->points;
    const Pair *twiddles = passes->roots;
    Point *to = passes->spare;
    for (int64_t line = 0; line < pass.count; line++) {
        for (int64_t at = 0; at < narrow; at++) {
#pragma GCC unroll 5
            for (int leg = 0; leg < pass.radix; leg++) {
                int64_t term = at + leg * pass.span;
                const Point *point = is_inverse
                                         ? &from[line * wide + (term < wide ? term : length - term)]
                                         : &from[(line + leg * pass.count) * narrow + at];
                x[leg] =
                    (Point){point->real, is_inverse && term >= wide ? -point->imag : point->imag};
                const Pair *twiddle = &twiddles[at * leg * pass.count];
                if (!is_inverse && leg && at)
                    rotate(&x[leg], twiddle->real, -twiddle->imag);
            }
            butterfly(pass.radix, roots, x, y, is_inverse);
#pragma GCC unroll 5
            for (int leg = 0; leg < pass.radix; leg++) {
                int64_t term = at + leg * pass.span;
                const Pair *twiddle = &twiddles[at * leg * pass.count];
                if (is_inverse && leg && at)
                    rotate(&y[leg], twiddle->real, twiddle->imag);
                Point *point = is_inverse ? &to[(line + leg * pass.count) * narrow + at]
                                          : &to[line * wide + (term < wide ? term : length - term)];
                point->real = y[leg].real;
                point->imag = !is_inverse && term >= wide ? -y[leg].imag : y[leg].imag;
            }
        }
    }
}

INLINED void run_short_pass(const Passes *passes, int radix, Pass pass, const Pair *roots,
                            bool is_inverse)
{
    Point x[5], y[5];
    run_pass(passes, (Pass){radix, pass.count, pass.span}, roots, x, y, is_inverse);
}

INLINED void run_any_pass(const Passes *passes, Pass pass, bool is_inverse)
{
    static const Pair thirds[] = {{1, 0}, {-0.5, (Real)0.86602540378443865}};
    Pair roots[LARGEST_RADIX];
    Point x[LARGEST_RADIX], y[LARGEST_RADIX];
    for (int at = 0; at < pass.radix; at++)
        roots[at] = passes->roots[at * pass.count * pass.span];
    switch (pass.radix) {
    case 2: run_short_pass(passes, 2, pass, NULL, is_inverse); break;
    case 3: run_short_pass(passes, 3, pass, thirds, is_inverse); break;
    case 4: run_short_pass(passes, 4, pass, NULL, is_inverse); break;
    case 5: run_short_pass(passes, 5, pass, roots, is_inverse); break;
    default:
        if (pass.radix > 5)
            run_pass(passes, pass, roots, x, y, is_inverse);
    }
}

INLINED void run_each_pass(Passes *passes)
{
    int64_t done = 1;
    for (int at = 0; at < passes->count; at++) {
        int radix = passes->radices[passes->is_inverse ? at : passes->count - 1 - at];
        int64_t rest = passes->length / done / radix;
        if (passes->is_inverse)
            run_any_pass(passes, (Pass){radix, done, rest}, true);
        else
            run_any_pass(passes, (Pass){radix, rest, done}, false);
        done *= radix;
        Point *written = passes->spare;
        passes->spare = passes->points;
        passes->points = written;
    }
}

static Pair rounded_root(const Roots *roots, int64_t step)
{
    Root root = root_at(roots, step);
    return (Pair){(Real)root.cosine, (Real)root.sine};
}

/* For a length with no prime factor above LARGEST_RADIX. It takes the rest of the scratch. */
static Passes plan_passes(char *scratch, int64_t length, bool is_real, bool is_inverse)
{
    Passes passes = {.length = length, .is_real = is_real, .is_inverse = is_inverse};
    passes.roots = take(&scratch, length, sizeof(Pair));
    int64_t rest = length;
    for (; rest % 4 == 0; rest /= 4)
        passes.radices[passes.count++] = 4;
    for (int radix = 2; rest > 1; radix++)
        for (; rest % radix == 0; rest /= radix)
            passes.radices[passes.count++] = radix;
    Roots roots = roots_of_unity(&scratch, length);
    for (int64_t at = 0; at < length; at++)
        passes.roots[at] = rounded_root(&roots, at);
    passes.points = take(&scratch, 2 * length, sizeof(Point));
    passes.spare = passes.points + length;
    return passes;
}
