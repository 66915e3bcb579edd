/* Gives the next part of the scratch memory. A function gives back what it has taken by returning,
 * since it has a pointer of its own. fft_scratch_bytes must allow for every use. */
static void *take(char **scratch, int64_t count, size_t size)
{
    char *start = *scratch + -(uintptr_t)*scratch % 64;
    *scratch = start + (size_t)count * size;
    return start;
}

typedef struct Root {
    double cosine, sine;
} Root;

/* Roots of unity. Each is the product of two from short tables, so that n of them cost about
 * sqrt(n) sines and no plan need be kept between calls. */
typedef struct Roots {
    int64_t order;
    int fine_bits;
    Root *fine, *coarse;
} Roots;

/* For a step of up to half a turn. The angle is taken from the nearest axis, where it is exact. */
static Root exact_root(int64_t step, int64_t order)
{
    const double quarter_turn = 0x1.921fb54442d18p0, its_error = 0x1.1a62633145c07p-54;
    double parts = (double)order, unit = ROUNDED(quarter_turn / parts);
    unit += ROUNDED((fma(-unit, parts, quarter_turn) + its_error) / parts);
    int64_t quarters = (8 * step + order) / (2 * order);
    /* Volatile, so that every compiler calls the same two functions, and neither folds nor joins
     * them. */
    volatile double angle = (double)(4 * step - quarters * order) * unit;
    double cosine = cos(angle), sine = sin(angle);
    switch (quarters) {
    case 0: return (Root){cosine, sine};
    case 1: return (Root){-sine, cosine};
    default: return (Root){-cosine, -sine};
    }
}

static Roots roots_of_unity(char **scratch, int64_t order)
{
    int64_t last = order / 2;
    int bits = 1;
    while (last >> 2 * bits)
        bits++;
    Root *fine = take(scratch, (int64_t)1 << bits, sizeof(Root));
    Root *coarse = take(scratch, (last >> bits) + 1, sizeof(Root));
    for (int64_t at = 0; at < (int64_t)1 << bits && at <= last; at++)
        fine[at] = exact_root(at, order);
    for (int64_t at = 0; at <= last >> bits; at++)
        coarse[at] = exact_root(at << bits, order);
    return (Roots){order, bits, fine, coarse};
}

/* exp(2 pi i * step / order), for 0 <= step < order. */
static inline Root root_at(const Roots *roots, int64_t step)
{
    int64_t near = 2 * step <= roots->order ? step : roots->order - step;
    Root a = roots->fine[near & (((int64_t)1 << roots->fine_bits) - 1)];
    Root b = roots->coarse[near >> roots->fine_bits];
    double cosine = ROUNDED(a.cosine * b.cosine) - ROUNDED(a.sine * b.sine);
    double sine = ROUNDED(a.cosine * b.sine) + ROUNDED(a.sine * b.cosine);
    return (Root){cosine, near == step ? sine : -sine};
}
