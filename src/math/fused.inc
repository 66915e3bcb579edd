/* Multiply-add for targets that fuse it. unfused.inc says what each function promises. */

INLINE fWxN mad_fWxN(fWxN a, fWxN b, fWxN c) { return fma_fWxN(a, b, c); }
INLINE fWxN product_error_fWxN(fWxN a, fWxN b) { return fma_fWxN(a, b, -(a * b)); }
INLINE fWxN residual_fWxN(fWxN c, fWxN a, fWxN b) { return fma_fWxN(-a, b, c); }
