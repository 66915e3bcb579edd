#include "comm/move.h"

#include "base/arith.h"
#include "eval/scalar.h"

/* A strip stays in registers while every source is read and every target written, so each byte
 * moves once. A block stays in the first cache while it is copied to each target. */
enum { STRIP_BYTES = 128, BLOCK_BYTES = 16 << 10 };

static float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float widen_bf16(uint16_t bits)
{
    return float_of((uint32_t)bits << 16);
}

/* A sum of bf16 that is NaN is quiet and has no low bits, so rounding leaves it a NaN. */
static uint16_t narrow_bf16(float value)
{
    uint32_t bits = bits_of(value);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static float widen_f16(uint16_t bits)
{
    uint32_t magnitude = (uint32_t)(bits & 0x7fff) << 13;
    uint32_t special = magnitude >= 0x0f800000 ? 0x7f800000 : 0;
    return float_of(bits_of(float_of(magnitude) * 0x1p112f) | special |
                    (uint32_t)(bits & 0x8000) << 16);
}

/* For a sum of f16, which is exact wherever it is subnormal. */
static uint16_t narrow_f16(float value)
{
    uint32_t sign = bits_of(value) >> 16 & 0x8000, bits = bits_of(fabsf(value) * 0x1p-112f);
    uint32_t rounded = (bits + 0xfff + (bits >> 13 & 1)) >> 13;
    return (uint16_t)(sign | (bits > 0x7f800000 ? 0x7e00 : rounded > 0x7c00 ? 0x7c00 : rounded));
}

/* Combines the whole strips of a move, and gives how many bytes that is. */
typedef int64_t Fold(const Move *move);

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types. */
#define FOLD(name, Stored, Wide, widen, narrow, combined)                                          \
    static int64_t name(const Move *move)                                                          \
    {                                                                                              \
        enum { COUNT = STRIP_BYTES / sizeof(Wide), BYTES = COUNT * sizeof(Stored) };               \
        const Move m = *move;                                                                      \
        int64_t at = 0;                                                                            \
        for (; at + BYTES <= m.bytes; at += BYTES) {                                               \
            Wide strip[COUNT];                                                                     \
            Stored stored[COUNT];                                                                  \
            memcpy(stored, m.sources[0] + at, BYTES);                                              \
            for (int i = 0; i < COUNT; i++)                                                        \
                strip[i] = widen(stored[i]);                                                       \
            for (int s = 1; s < m.source_count; s++) {                                             \
                const Stored *source = (const Stored *)(m.sources[s] + at);                        \
                for (int i = 0; i < COUNT; i++) {                                                  \
                    Wide a = strip[i], b = widen(source[i]);                                       \
                    strip[i] = (Wide)(combined);                                                   \
                }                                                                                  \
            }                                                                                      \
            for (int i = 0; i < COUNT; i++)                                                        \
                stored[i] = narrow(strip[i]);                                                      \
            for (int t = 0; t < m.target_count; t++)                                               \
                memcpy(m.targets[t] + at, stored, BYTES);                                          \
        }                                                                                          \
        return at;                                                                                 \
    }
#define PLAIN_FOLD(name, T, combined) FOLD(name, T, T, (T), (T), combined)
/* NOLINTEND(bugprone-macro-parentheses) */

PLAIN_FOLD(add_f32, float, a + b)
PLAIN_FOLD(add_f64, double, a + b)
PLAIN_FOLD(add_u8, uint8_t, a + b)
PLAIN_FOLD(add_u16, uint16_t, a + b)
PLAIN_FOLD(add_u32, uint32_t, a + b)
PLAIN_FOLD(add_u64, uint64_t, a + b)
FOLD(add_bf16, uint16_t, float, widen_bf16, narrow_bf16, a + b)
FOLD(add_f16, uint16_t, float, widen_f16, narrow_f16, a + b)
PLAIN_FOLD(max_i32, int32_t, a > b ? a : b)
PLAIN_FOLD(min_i32, int32_t, a < b ? a : b)
/* Of two equal floats, only the signs can differ. */
PLAIN_FOLD(max_f32, float,
           a > b    ? a
           : a < b  ? b
           : a == b ? float_of(bits_of(a) & bits_of(b))
                    : a + b)
PLAIN_FOLD(min_f32, float, a<b ? a : a> b ? b : a == b ? float_of(bits_of(a) | bits_of(b)) : a + b)

static Fold *const sums[ELEMENT_COUNT] = {
    [ELEMENT_F32] = add_f32,  [ELEMENT_C64] = add_f32,   [ELEMENT_F64] = add_f64,
    [ELEMENT_C128] = add_f64, [ELEMENT_BF16] = add_bf16, [ELEMENT_F16] = add_f16,
    [ELEMENT_I8] = add_u8,    [ELEMENT_U8] = add_u8,     [ELEMENT_I16] = add_u16,
    [ELEMENT_U16] = add_u16,  [ELEMENT_I32] = add_u32,   [ELEMENT_U32] = add_u32,
    [ELEMENT_I64] = add_u64,  [ELEMENT_U64] = add_u64,
};
static Fold *const maxima[ELEMENT_COUNT] = {[ELEMENT_F32] = max_f32, [ELEMENT_I32] = max_i32};
static Fold *const minima[ELEMENT_COUNT] = {[ELEMENT_F32] = min_f32, [ELEMENT_I32] = min_i32};

static Fold *fold_for(Op combiner, Element element)
{
    switch (combiner) {
    case OP_ADD: return sums[element];
    case OP_MAXIMUM: return maxima[element];
    case OP_MINIMUM: return minima[element];
    default: return NULL;
    }
}

static void load_as(Element wide, Scalar *to, Element element, const char *from)
{
    if (wide == element)
        copy_element(to, from, element_bytes(element));
    else
        store_float(wide, to, load_float(element, from));
}

/* One element at a time, in the evaluator's arithmetic. */
static void fold_rest(const Move *move, int64_t first)
{
    Element element = move->element;
    Element wide = accumulator_element(move->combiner, element);
    Formula formula = formula_for(move->combiner, 2, wide, wide);
    int size = element_bytes(element);
    for (int64_t at = first; at < move->bytes; at += size) {
        Scalar total, term;
        load_as(wide, &total, element, move->sources[0] + at);
        for (int s = 1; s < move->source_count; s++) {
            load_as(wide, &term, element, move->sources[s] + at);
            formula_apply(&formula, &total, (const void *[]){&total, &term});
        }
        if (wide != element)
            store_float(element, &total, load_float(wide, &total));
        for (int t = 0; t < move->target_count; t++)
            copy_element(move->targets[t] + at, &total, size);
    }
}

static void copy_to_each(const Move *move)
{
    int64_t block = move->target_count > 1 ? BLOCK_BYTES : move->bytes;
    for (int64_t at = 0; at < move->bytes; at += block)
        for (int t = 0; t < move->target_count; t++)
            if (move->targets[t] != move->sources[0])
                memcpy(move->targets[t] + at, move->sources[0] + at,
                       (size_t)min_i64(block, move->bytes - at));
}

void move_bytes(const Move *move)
{
    if (move->source_count == 1) {
        copy_to_each(move);
        return;
    }
    Fold *fold = fold_for(move->combiner, move->element);
    int64_t done = fold ? fold(move) : 0;
    if (done < move->bytes)
        fold_rest(move, done);
}
