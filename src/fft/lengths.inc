/* A longer line is split, so that it fills the lanes by itself and its passes stay in cache. */
enum { LONGEST_WHOLE_LINE = 4096, LARGEST_RADIX = 61, MOST_CONVOLVED_LINES = 32 };

static bool has_small_factors(int64_t length, int largest)
{
    for (int factor = 2; factor <= largest; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* Of the matrix that a long line is seen as; it has no fewer columns. */
static int64_t matrix_rows(int64_t length)
{
    int64_t rows = 1;
    for (int64_t factor = 2; factor * factor <= length; factor++)
        rows = length % factor ? rows : factor;
    return rows;
}

/* The length of the convolution that stands for a transform, and how many are done at a time. */
static int64_t padded_length(int64_t length)
{
    int64_t padded = 2 * length;
    while (!has_small_factors(padded, 5))
        padded += 2;
    return padded;
}

static int64_t convolved_lines(int64_t count, int64_t padded)
{
    int64_t most = padded > LONGEST_WHOLE_LINE ? 1 : MOST_CONVOLVED_LINES;
    return count < most ? count : most;
}
