#if !defined __GNUC__ || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This file needs gcc or clang, and a little-endian processor."
#endif
#if __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "This file needs floats without excess precision. On x86, use -msse2 -mfpmath=sse."
#endif

/* Results must not depend on the compiler's flags. gcc can be told to ignore those. clang fuses
 * under -ffp-contract=fast whatever a pragma says, so it is kept from seeing what a product is. */
#ifndef __clang__
#pragma GCC push_options
#pragma GCC optimize("O2", "no-fast-math", "no-unsafe-math-optimizations", "no-finite-math-only")
#pragma GCC optimize("no-associative-math", "no-reciprocal-math", "signed-zeros")
#pragma GCC optimize("fp-contract=off", "no-math-errno", "no-trapping-math", "no-unroll-loops")
#pragma GCC optimize("no-tree-vectorize", "no-tree-slp-vectorize")
#pragma GCC optimize("no-tree-loop-distribute-patterns")
#define ROUNDED(...) (__VA_ARGS__)
#elif defined __FAST_MATH__ || __FINITE_MATH_ONLY__
#error                                                                                             \
    "clang cannot undo -ffast-math or -Ofast from inside a file. Add -fno-fast-math for this one."
#else
#pragma clang fp contract(off) reassociate(off)
#if defined __x86_64__
/* A vector of 8 bytes can only be named to the assembler as a double. */
#define CARRIER(value) __typeof__(__builtin_choose_expr(sizeof(value) == 8, 0.0, value))
#define IN_REGISTER "+v"
#elif defined __aarch64__
#define CARRIER(value) __typeof__(value)
#define IN_REGISTER "+w"
#else
#define CARRIER(value) __typeof__(value)
#define IN_REGISTER "+m"
#endif
#define ROUNDED(...)                                                                               \
    __extension__({                                                                                \
        __auto_type product_ = (__VA_ARGS__);                                                      \
        CARRIER(product_) hidden_ = __builtin_bit_cast(CARRIER(product_), product_);               \
        __asm__("" : IN_REGISTER(hidden_));                                                        \
        __builtin_bit_cast(__typeof__(product_), hidden_);                                         \
    })
#endif

/* The caller's arrays need only be aligned for their elements. */
#define IS_ALIGNED(place, bytes) ((uintptr_t)(place) % (bytes) == 0)

/* Some of clang's unsafe flags define no macro, so a run first looks at their effects. */
__attribute__((noinline)) static int keeps_to_the_standard(void)
{
    volatile float inputs[] = {0x1.001p0f, -0x1.002p0f, -0.0f, 5, __builtin_inff()};
    float a = inputs[0], b = inputs[1], zero = inputs[2], five = inputs[3], infinity = inputs[4];
    volatile float outputs[] = {ROUNDED(a * a) + b, (a + 0x1p23f) - 0x1p23f, zero + 0, five / 3};
    float undefined = infinity - inputs[4];
    return outputs[0] == 0 && outputs[1] == 1 && 1 / outputs[2] > 0 &&
           outputs[3] == 0x1.aaaaaap0f && undefined != undefined;
}
