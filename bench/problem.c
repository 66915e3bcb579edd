#include "problem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, CHECKED_ELEMENTS = 64 };

static const struct {
    const char *name;
    int parts, operand_bytes, result_bytes; /* of each part */
} kinds[KIND_COUNT] = {{"f32", 1, 4, 4},  {"f64", 1, 8, 8}, {"c64", 2, 4, 4},
                       {"bf16", 1, 2, 4}, {"f16", 1, 2, 4}, {"i8", 1, 1, 4}};

void die(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(2);
}

Problem problem_parse(const char *line)
{
    Problem p = {0};
    char name[8], left[2], right[2];
    int rows, columns, depth;
    if (sscanf(line, "%7s %6d %6d %6d %1[NT]%1[NT]", name, &rows, &columns, &depth, left, right) !=
            6 ||
        rows < 1 || columns < 1 || depth < 1)
        die(line, "a shape is written like `f32 64 3072 768 NT`");
    while (p.kind < KIND_COUNT && strcmp(name, kinds[p.kind].name) != 0)
        p.kind++;
    if (p.kind == KIND_COUNT)
        die(line, "the types are f32, f64, c64, bf16, f16 and i8");
    return (Problem){p.kind, rows, columns, depth, *left == 'T', *right == 'T', NULL, NULL, NULL};
}

/* Large arrays get huge pages, as Plait's own do. */
static void *allocate(int64_t bytes)
{
    size_t size = ((size_t)bytes + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    void *memory = aligned_alloc(HUGE_PAGE, size);
    if (!memory)
        die("the sweep", "out of memory");
    if (bytes >= HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* From -2 to 2, so that every type holds them and any order of summing is exact. */
static int value_at(int64_t position, int side)
{
    return (int)((((uint32_t)position * 2654435761u >> 13) + (uint32_t)side) % 5) - 2;
}

static void *operand(Kind kind, int64_t count, int side)
{
    static const uint16_t bf16[] = {0xc000, 0xbf80, 0, 0x3f80, 0x4000},
                          f16[] = {0xc000, 0xbc00, 0, 0x3c00, 0x4000};
    count *= kinds[kind].parts;
    void *data = allocate(count * kinds[kind].operand_bytes);
    for (int64_t at = 0; at < count; at++) {
        int value = value_at(at, side);
        if (kind == KIND_F64)
            ((double *)data)[at] = value;
        else if (kind == KIND_I8)
            ((int8_t *)data)[at] = (int8_t)value;
        else if (kind == KIND_BF16 || kind == KIND_F16)
            ((uint16_t *)data)[at] = (kind == KIND_F16 ? f16 : bf16)[value + 2];
        else
            ((float *)data)[at] = (float)value;
    }
    return data;
}

int64_t problem_result_bytes(const Problem *p)
{
    return p->rows * p->columns * kinds[p->kind].parts * kinds[p->kind].result_bytes;
}

void problem_fill(Problem *p)
{
    p->left = operand(p->kind, p->rows * p->depth, 0);
    p->right = operand(p->kind, p->depth * p->columns, 1);
    p->result = allocate(problem_result_bytes(p));
}

/* Of a complex product, the real part. */
static double expected_at(const Problem *p, int64_t i, int64_t j)
{
    int parts = kinds[p->kind].parts;
    double sum = 0;
    for (int64_t k = 0; k < p->depth; k++) {
        int64_t a = p->transposes_left ? k * p->rows + i : i * p->depth + k,
                b = p->transposes_right ? j * p->depth + k : k * p->columns + j;
        for (int part = 0; part < parts; part++)
            sum += (1 - 2 * part) * value_at(a * parts + part, 0) * value_at(b * parts + part, 1);
    }
    return sum;
}

bool problem_is_solved(const Problem *p)
{
    int64_t count = p->rows * p->columns;
    for (int64_t sample = 0; sample < CHECKED_ELEMENTS; sample++) {
        int64_t at = count - 1 - sample * 1000003 % count;
        double found = p->kind == KIND_F64  ? ((double *)p->result)[at]
                       : p->kind == KIND_I8 ? (double)((int32_t *)p->result)[at]
                                            : ((float *)p->result)[at * kinds[p->kind].parts];
        if (found != expected_at(p, at / p->columns, at % p->columns))
            return false;
    }
    return true;
}

void problem_free(Problem *p)
{
    free(p->left);
    free(p->right);
    free(p->result);
}
