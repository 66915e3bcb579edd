#include "ir/enumeration.h"

#include <string.h>

enum { MOST_ENUMERATORS = 6 };

/* Names stand at the values that op.h gives them. */
static const struct {
    Key key;
    const char *mnemonic, *names[MOST_ENUMERATORS];
} enumerations[] = {
    {KEY_COMPARISON_DIRECTION, "comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"}},
    {KEY_COMPARE_TYPE, "comparison_type", {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
    {KEY_PRECISION_CONFIG, "precision", {"DEFAULT", "HIGH", "HIGHEST"}},
    {KEY_FFT_TYPE, "fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}},
    {KEY_TRANSPOSE_A, "transpose", {NULL, "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
    {KEY_RNG_DISTRIBUTION, "rng_distribution", {NULL, "UNIFORM", "NORMAL"}},
    {KEY_RNG_ALGORITHM, "rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"}},
};

static bool spells(const char *known, const char *name, size_t length)
{
    return known && strlen(known) == length && memcmp(known, name, length) == 0;
}

const char *enumeration_mnemonic(Key key)
{
    for (int at = 0; at < COUNT_OF(enumerations); at++)
        if (enumerations[at].key == key)
            return enumerations[at].mnemonic;
    return NULL;
}

Key enumeration_named(const char *mnemonic, size_t length)
{
    for (int at = 0; at < COUNT_OF(enumerations); at++)
        if (spells(enumerations[at].mnemonic, mnemonic, length))
            return enumerations[at].key;
    return KEY_OTHER;
}

const char *enumerator_name(Key key, int64_t value)
{
    for (int at = 0; at < COUNT_OF(enumerations); at++)
        if (enumerations[at].key == key && value >= 0 && value < MOST_ENUMERATORS)
            return enumerations[at].names[value];
    return NULL;
}

int enumerator_named(Key key, const char *name, size_t length)
{
    for (int value = 0; value < MOST_ENUMERATORS; value++)
        if (spells(enumerator_name(key, value), name, length))
            return value;
    return -1;
}
