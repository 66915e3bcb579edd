/* What the compiler knows of the machine that will run its kernels. The thread count is left out
 * on purpose: nothing that decides the order of a sum may depend on it. */
#ifndef PLAIT_IR_TARGET_H
#define PLAIT_IR_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Isa { ISA_GENERIC, ISA_SSE2, ISA_AVX2, ISA_AVX512, ISA_NEON } Isa;

typedef struct Target {
    Isa isa;
    int vector_bytes, vector_registers;
    bool has_fma;
    int64_t l1_bytes, l2_bytes; /* for each core */
    int64_t l3_bytes;           /* shared */
} Target;

#endif
