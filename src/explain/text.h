/* The explanation for a terminal. */
#ifndef PLAIT_EXPLAIN_TEXT_H
#define PLAIT_EXPLAIN_TEXT_H

#include "plan/program.h"

void explain_as_text(Text *text, const Program *program, bool with_schedules);

#endif
