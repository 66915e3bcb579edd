/* Random numbers, from the generators of Salmon et al., "Parallel random numbers: as easy as 1, 2,
 * 3". How counters are numbered and their words are laid out follows XLA. */
#include "base/arith.h"
#include "eval/handlers.h"

#include <errno.h>
#include <sys/random.h>

/* Threefry-2x32 with 20 rounds; each pair of words is packed with the first one low. */
static uint64_t threefry(uint64_t key, uint64_t counter)
{
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t keys[] = {(uint32_t)key, key >> 32, (uint32_t)key ^ key >> 32 ^ 0x1BD11BDA};
    uint32_t a = (uint32_t)counter + keys[0], b = (uint32_t)(counter >> 32) + keys[1];
    for (uint32_t round = 1; round <= 20; round++) {
        int rotation = rotations[(round - 1) % 8];
        a += b;
        b = (b << rotation | b >> (32 - rotation)) ^ a;
        if (round % 4 == 0) {
            a += keys[round / 4 % 3];
            b += keys[(round / 4 + 1) % 3] + round / 4;
        }
    }
    return (uint64_t)b << 32 | a;
}

/* Philox-4x32 with 10 rounds, from a counter to its random words in place. */
static void philox(uint64_t key, uint32_t words[4])
{
    uint32_t low = (uint32_t)key, high = key >> 32;
    for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
        uint64_t first = words[0] * UINT64_C(0xD2511F53), second = words[2] * UINT64_C(0xCD9E8D57);
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ low;
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ high;
        words[3] = (uint32_t)first;
    }
}

/* An element narrower than a word takes its low bits. */
static void store_word(Array output, int64_t position, uint64_t word)
{
    store_integer(output.type.element, array_at(output, position), (int64_t)word);
}

/* The first even axis, or else the first of the longest. */
static int halved_axis(Type type)
{
    int longest = 0;
    for (int d = 0; d < type.rank; d++) {
        if (type.dims[d] % 2 == 0)
            return d;
        if (type.dims[d] > type.dims[longest])
            longest = d;
    }
    return longest;
}

/* The state is a key and a counter. */
static void fill_by_threefry(Array output, uint64_t *state)
{
    Type type = output.type;
    if (output.size == 8 || !type.rank) {
        for (int64_t at = 0, count = type_count(type); at < count; at++)
            store_word(output, at, threefry(state[0], state[1]++));
        return;
    }
    /* The two words of a counter go to neighbours along one axis. */
    int axis = halved_axis(type);
    int64_t extent = type.dims[axis], inner = type_span(type, axis + 1, type.rank);
    for (int64_t outer = 0, count = type_span(type, 0, axis); inner && outer < count; outer++)
        for (int64_t along = 0; along < extent; along += 2)
            for (int64_t at = 0; at < inner; at++) {
                uint64_t words = threefry(state[0], state[1]++);
                int64_t position = (outer * extent + along) * inner + at;
                store_word(output, position, words);
                if (along + 1 < extent)
                    store_word(output, position + inner, words >> 32);
            }
}

/* The state is a key and the two halves of a counter. */
static void fill_by_philox(Array output, uint64_t *state)
{
    int64_t count = type_count(output.type), each = output.size == 8 ? 2 : 4;
    for (int64_t first = 0; first < count; first += each) {
        uint32_t words[4];
        memcpy(words, &state[1], sizeof words);
        philox(state[0], words);
        state[2] += ++state[1] == 0;
        for (int64_t at = 0; at < min_i64(each, count - first); at++)
            store_word(output, first + at,
                       each == 4 ? words[at] : (uint64_t)words[2 * at + 1] << 32 | words[2 * at]);
    }
}

Status eval_rng_bits(Job *job)
{
    Array given = job_operand(job, 0);
    size_t bytes = (size_t)type_bytes(given.type);
    uint64_t state[3] = {0};
    memcpy(state, given.data, bytes);
    if (bytes < sizeof state)
        state[2] = state[0];
    if (node_int(job->node, KEY_RNG_ALGORITHM) == RNG_THREE_FRY)
        fill_by_threefry(job_result(job, 1), state);
    else
        fill_by_philox(job_result(job, 1), state);
    memcpy(job_result(job, 0).data, state, bytes);
    return OK;
}

/* In [0, 1). */
static double fraction(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

static void draw(Job *job, uint64_t first, uint64_t second, void *target)
{
    Element element = job_type(job, 0).element;
    Scalar a = scalar_load(element, job->operands[0]->data);
    Scalar b = scalar_load(element, job->operands[1]->data);
    if (element_is(element, CLASS_LOGICAL)) {
        uint64_t range = (uint64_t)b.integer - (uint64_t)a.integer;
        store_integer(element, target,
                      (int64_t)((uint64_t)a.integer + (range ? first % range : 0)));
    } else if (node_int(job->node, KEY_RNG_DISTRIBUTION) == RNG_NORMAL) {
        double radius = sqrt(-2 * log1p(-fraction(first)));
        store_float(element, target, a.real + b.real * radius * cos(2 * M_PI * fraction(second)));
    } else {
        store_float(element, target, a.real * (1 - fraction(first)) + b.real * fraction(first));
        if (load_float(element, target) >= b.real) /* rounded up to the excluded bound */
            float_next_after(element, target, job->operands[1]->data, job->operands[0]->data);
    }
}

/* The operation has hidden state and Plait keeps none, so each run takes a key from the system. */
Status eval_rng(Job *job)
{
    TRY(job_check_shape(job));
    uint64_t key;
    if (getentropy(&key, sizeof key) != 0)
        return job_fail(job, ERR_SYSTEM, "the system gives no random key (error %d)", errno);
    Array result = job_result(job, 0);
    for (int64_t at = 0, count = type_count(result.type); at < count; at++)
        draw(job, threefry(key, 2 * (uint64_t)at), threefry(key, 2 * (uint64_t)at + 1),
             array_at(result, at));
    return OK;
}
