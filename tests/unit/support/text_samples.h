/* Programs that between them use every syntax of the text reader. */
#ifndef PLAIT_TESTS_TEXT_SAMPLES_H
#define PLAIT_TESTS_TEXT_SAMPLES_H

#include "ir/graph.h"

/* The same graph, in the pretty form and in StableHLO's generic form. */
extern const char pretty_sample[], generic_sample[];

/* Reads without verifying, as the file "test.mlir"; fails the test on an error. */
Module *read_sample(Arena *arena, const char *text);

/* Prints in full, without locations. */
const char *sample_text(const Module *module);

#endif
