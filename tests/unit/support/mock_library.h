/* A matmul library for f32 in host memory, whose builds a test can hold up or fail. */
#ifndef PLAIT_TESTS_MOCK_LIBRARY_H
#define PLAIT_TESTS_MOCK_LIBRARY_H

#include "matmul/library.h"

#include <stdatomic.h>

typedef struct MockLibrary {
    MatmulLibrary library;
    atomic_int attempts, live, calls;
    atomic_int failures_left;
    atomic_long held_rows; /* a build of this many rows waits until it changes */
} MockLibrary;

void mock_library_init(MockLibrary *mock);

/* The mock that made a plan's prepared state. */
const MockLibrary *mock_owner(const void *prepared);

#endif
