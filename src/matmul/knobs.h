/* An algorithm as a list of named numbers: what autotuning varies, and what it stores. */
#ifndef PLAIT_MATMUL_KNOBS_H
#define PLAIT_MATMUL_KNOBS_H

#include "matmul/plan.h"

/* Moves are numbered from 0 up to this. */
int matmul_move_count(void);

/* Takes another form, or turns one knob up or down. Gives false if the move does not apply, or
 * leads to no new and sound algorithm. */
bool matmul_move(const MatmulDescriptor *descriptor, const Target *target, int move,
                 MatmulAlgorithm *algorithm);

/* One `name value` line for each knob that the target and the algorithm have. */
void matmul_algorithm_write(Text *text, const Target *target, const MatmulAlgorithm *algorithm);

/* Gives false unless `lines` is such a text, of an algorithm that is sound for the descriptor. */
bool matmul_algorithm_read(const char *lines, const MatmulDescriptor *descriptor,
                           const MatmulContext *context, MatmulAlgorithm *algorithm);

#endif
