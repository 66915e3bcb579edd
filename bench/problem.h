/* The sweep's problems: reading them, filling their operands and checking their results. */
#ifndef PLAIT_BENCH_PROBLEM_H
#define PLAIT_BENCH_PROBLEM_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Kind { KIND_F32, KIND_F64, KIND_C64, KIND_BF16, KIND_F16, KIND_I8, KIND_COUNT } Kind;

/* Row-major. Operands of 16-bit floats give f32, and those of i8 give i32. */
typedef struct Problem {
    Kind kind;
    int64_t rows, columns, depth;
    bool transposes_left, transposes_right;
    void *left, *right, *result;
} Problem;

/* From a line such as `f32 64 3072 768 NT`: rows, columns, depth, and who is transposed. */
Problem problem_parse(const char *line);

void problem_fill(Problem *problem);
int64_t problem_result_bytes(const Problem *problem);
bool problem_is_solved(const Problem *problem);
void problem_free(Problem *problem);

_Noreturn void die(const char *what, const char *why);

#endif
