/* Plait, through its public interface. */
#include "contender.h"
#include "plait.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static plait_client *client;
static plait_executable *executable;
static plait_buffer *operands[2], *result;
static plait_error error;

static void check(plait_status status)
{
    if (status != PLAIT_OK)
        die("Plait", error.message);
}

static const char *open_client(const char *library, int threads)
{
    (void)library;
    plait_client_options options = {.size = sizeof options, .threads = threads};
    check(plait_client_create(&options, &client, &error));
    return plait_version();
}

typedef struct Matrix {
    int64_t dims[2];
    char type[80];
} Matrix;

static Matrix matrix(plait_element element, int64_t rows, int64_t columns, bool is_transposed)
{
    Matrix m = {.dims = {is_transposed ? columns : rows, is_transposed ? rows : columns}};
    snprintf(m.type, sizeof m.type, "tensor<%" PRId64 "x%" PRId64 "x%s>", m.dims[0], m.dims[1],
             plait_element_name(element));
    return m;
}

static bool begin(const Problem *p)
{
    static const plait_element elements[KIND_COUNT][2] = {
        {PLAIT_F32, PLAIT_F32},  {PLAIT_F64, PLAIT_F64}, {PLAIT_C64, PLAIT_C64},
        {PLAIT_BF16, PLAIT_F32}, {PLAIT_F16, PLAIT_F32}, {PLAIT_I8, PLAIT_I32}};
    plait_element element = elements[p->kind][0];
    Matrix a = matrix(element, p->rows, p->depth, p->transposes_left),
           b = matrix(element, p->depth, p->columns, p->transposes_right),
           c = matrix(elements[p->kind][1], p->rows, p->columns, false);
    char text[1024];
    snprintf(text, sizeof text,
             "func.func @main(%%a: %s, %%b: %s) -> %s {\n"
             "  %%c = stablehlo.dot_general %%a, %%b, contracting_dims = [%d] x [%d]"
             " : (%s, %s) -> %s\n"
             "  return %%c : %s\n}\n",
             a.type, b.type, c.type, !p->transposes_left, p->transposes_right, a.type, b.type,
             c.type, c.type);
    check(plait_compile(client, text, strlen(text), NULL, &executable, &error));
    check(plait_buffer_upload(client, 0, (plait_type){element, 2, a.dims}, p->left, NULL,
                              &operands[0], &error));
    check(plait_buffer_upload(client, 0, (plait_type){element, 2, b.dims}, p->right, NULL,
                              &operands[1], &error));
    return true;
}

static void multiply(const Problem *p)
{
    (void)p;
    plait_event *done;
    plait_buffer_destroy(result);
    check(plait_run(executable, operands, 2, &result, 1, NULL, &done, &error));
    check(plait_event_wait(done, &error));
    plait_event_destroy(done);
}

static void end(const Problem *p)
{
    size_t size = (size_t)problem_result_bytes(p);
    check(plait_buffer_read(result, p->result, size, &error));
    plait_buffer_destroy(operands[0]);
    plait_buffer_destroy(operands[1]);
    plait_executable_destroy(executable);
}

const Contender plait_contender = {"Plait", open_client, begin, multiply, end};
