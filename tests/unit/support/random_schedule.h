/* Small graphs with schedules, made from seeds through plait.h. */
#ifndef PLAIT_TESTS_RANDOM_SCHEDULE_H
#define PLAIT_TESTS_RANDOM_SCHEDULE_H

#include "support/hand_graph.h"

typedef struct Dice {
    uint64_t state;
} Dice;

/* From 0 up to `count`, exclusive. */
int roll(Dice *dice, int count);

/* The numbers below `count`, in some order. */
plait_list roll_order(Arena *arena, Dice *dice, int count);

/* Views, broadcasts, reductions and products, with the outputs declared. */
void add_random_operations(Arena *arena, plait_graph *graph, Dice *dice);

/* Commands that are refused are left out; any other failure fails the test. The last commands set
 * memory types, and may have to be undone. */
void add_random_schedule(Arena *arena, plait_graph *graph, Dice *dice);

#endif
