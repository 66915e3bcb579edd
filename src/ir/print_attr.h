/* Attributes and constants as text. Whatever is printed in full reads back with the same bits. */
#ifndef PLAIT_IR_PRINT_ATTR_H
#define PLAIT_IR_PRINT_ATTR_H

#include "ir/attr.h"

/* In quotes, with escapes. */
void print_string(Text *text, const char *chars, size_t length);

/* Bare if it is an identifier, else as a string. */
void print_name(Text *text, const char *name);

/* Floats take the fewest digits that identify them; infinities and NaNs appear as their bits. */
void print_element(Text *text, Element element, const void *source);

void print_literal(Text *text, const Literal *literal, bool elide_large);

/* `{name = value, ...}` */
void print_attrs(Text *text, Attrs attrs, bool elide_large);

#endif
