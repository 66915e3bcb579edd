/* The lines along the middle axis of a dense array of shape [any, extent, stride]. */
typedef struct FftLines {
    void *data;
    int64_t extent, stride;
    bool is_real; /* else complex */
} FftLines;

/* The lines from `first` up to but not including `end`. If the signal is real, its spectrum has
 * only the first length / 2 + 1 terms. Complex lines may be transformed in place. The inverse
 * divides by the length. */
typedef struct Fft {
    FftLines target, source;
    int64_t first, end, length;
    bool is_inverse;
} Fft;
