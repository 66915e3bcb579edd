/* Names come from the user's program and may hold any bytes. These keep them text. */
#ifndef PLAIT_BASE_QUOTE_H
#define PLAIT_BASE_QUOTE_H

#include "base/text.h"

/* A JSON string with its quotes, which may also stand inside an HTML script element. Bytes that are
 * not UTF-8 become U+FFFD, and NULL is the empty string. */
void text_add_json(Text *text, const char *string);

/* For one line of a terminal. The bytes of control characters, of those that break a line or turn
 * its direction, and of what is not UTF-8 are written as \xNN. */
void text_add_printable(Text *text, const char *string);

#endif
