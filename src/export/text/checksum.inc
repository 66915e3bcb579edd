/* A weights file is this heading, then the constants, each on a 64-byte boundary. */
typedef struct WeightsHeading {
    char magic[8];
    uint64_t version, bytes; /* of the format, and of the whole file */
    uint64_t checksum;       /* of all that follows the heading */
    uint64_t unused[4];
} WeightsHeading;

#define WEIGHTS_MAGIC "PLAITWTS"
enum { WEIGHTS_VERSION = 1 };

static inline uint64_t stir(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9e3779b97f4a7c15u;
    return state ^ state >> 29;
}

/* Of a multiple of 64 bytes. It finds accidents, not forgeries. */
static uint64_t checksum_of(const unsigned char *bytes, size_t size)
{
    uint64_t lanes[8] = {1, 2, 3, 4, 5, 6, 7, 8}, words[8], sum = size;
    for (size_t at = 0; at < size; at += sizeof words) {
        __builtin_memcpy(words, bytes + at, sizeof words);
        for (int lane = 0; lane < 8; lane++)
            lanes[lane] = stir(lanes[lane], words[lane]);
    }
    for (int lane = 0; lane < 8; lane++)
        sum = stir(sum, lanes[lane]);
    return sum;
}
