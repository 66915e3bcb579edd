/* Writing protocol buffers. A repeated field may be written one entry at a time. */
#ifndef PLAIT_PJRT_PROTOBUF_H
#define PLAIT_PJRT_PROTOBUF_H

#include "base/text.h"

#include <stdint.h>

void put_field(Text *text, unsigned field, int64_t value);

/* A string, or a message that has been written already. */
void put_bytes(Text *text, unsigned field, const Text *bytes);

#endif
