/* Faster forms for 64-bit Arm, in assembly because gcc and clang share no builtins for them. */

INLINE f32x4 fma_f32x4(f32x4 a, f32x4 b, f32x4 c)
{
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

INLINE f64x2 fma_f64x2(f64x2 a, f64x2 b, f64x2 c)
{
    __asm__("fmla %0.2d, %1.2d, %2.2d" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

INLINE f32x4 maximum_f32x4(f32x4 a, f32x4 b)
{
    __asm__("fmax %0.4s, %1.4s, %2.4s" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

INLINE f64x2 maximum_f64x2(f64x2 a, f64x2 b)
{
    __asm__("fmax %0.2d, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

INLINE f32x4 minimum_f32x4(f32x4 a, f32x4 b)
{
    __asm__("fmin %0.4s, %1.4s, %2.4s" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

INLINE f64x2 minimum_f64x2(f64x2 a, f64x2 b)
{
    __asm__("fmin %0.2d, %1.2d, %2.2d" : "=w"(a) : "w"(a), "w"(b));
    return a;
}

INLINE f32x4 sqrt_f32x4(f32x4 a)
{
    __asm__("fsqrt %0.4s, %1.4s" : "=w"(a) : "w"(a));
    return a;
}

INLINE f64x2 sqrt_f64x2(f64x2 a)
{
    __asm__("fsqrt %0.2d, %1.2d" : "=w"(a) : "w"(a));
    return a;
}

INLINE f32x4 round_even_f32x4(f32x4 a)
{
    __asm__("frintn %0.4s, %1.4s" : "=w"(a) : "w"(a));
    return a;
}

INLINE f64x2 round_even_f64x2(f64x2 a)
{
    __asm__("frintn %0.2d, %1.2d" : "=w"(a) : "w"(a));
    return a;
}

INLINE f32x4 round_away_f32x4(f32x4 a)
{
    __asm__("frinta %0.4s, %1.4s" : "=w"(a) : "w"(a));
    return a;
}

INLINE f64x2 round_away_f64x2(f64x2 a)
{
    __asm__("frinta %0.2d, %1.2d" : "=w"(a) : "w"(a));
    return a;
}

INLINE f32x4 floor_f32x4(f32x4 a)
{
    __asm__("frintm %0.4s, %1.4s" : "=w"(a) : "w"(a));
    return a;
}

INLINE f64x2 floor_f64x2(f64x2 a)
{
    __asm__("frintm %0.2d, %1.2d" : "=w"(a) : "w"(a));
    return a;
}

INLINE f32x4 ceil_f32x4(f32x4 a)
{
    __asm__("frintp %0.4s, %1.4s" : "=w"(a) : "w"(a));
    return a;
}

INLINE f64x2 ceil_f64x2(f64x2 a)
{
    __asm__("frintp %0.2d, %1.2d" : "=w"(a) : "w"(a));
    return a;
}

INLINE int any_i32x4(i32x4 mask) { return (((u64x2)mask)[0] | ((u64x2)mask)[1]) != 0; }
