/* The explanation as one HTML page. What it shows and how is in the folder `page`. */
#ifndef PLAIT_EXPLAIN_PAGE_H
#define PLAIT_EXPLAIN_PAGE_H

#include "plan/program.h"

void explain_as_page(Text *text, const Program *program);

#endif
