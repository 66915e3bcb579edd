/* How StableHLO text spells enumerated attributes: `#stablehlo<mnemonic ENUMERATOR>`. */
#ifndef PLAIT_IR_ENUMERATION_H
#define PLAIT_IR_ENUMERATION_H

#include "ir/attr.h"

/* NULL unless the key is enumerated. */
const char *enumeration_mnemonic(Key key);

/* KEY_OTHER if there is none. */
Key enumeration_named(const char *mnemonic, size_t length);

/* NULL if the key has no such value. */
const char *enumerator_name(Key key, int64_t value);

/* -1 if the key has no such value. */
int enumerator_named(Key key, const char *name, size_t length);

#endif
