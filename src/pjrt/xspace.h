/* A timeline as XSpace, the protocol buffer that XLA's profiler collects. */
#ifndef PLAIT_PJRT_XSPACE_H
#define PLAIT_PJRT_XSPACE_H

#include "trace/recorder.h"

/* Appends a plane for each device, under the guard of the text's arena. */
void xspace_add(Text *space, const Timeline *timeline);

#endif
