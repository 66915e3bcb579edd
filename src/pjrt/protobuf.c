#include "pjrt/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

static void put_varint(Text *text, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        text_append(text, &(char){(char)(value | 0x80)}, 1);
    text_append(text, &(char){(char)value}, 1);
}

void put_field(Text *text, unsigned field, int64_t value)
{
    put_varint(text, field << 3 | WIRE_VARINT);
    put_varint(text, (uint64_t)value);
}

void put_bytes(Text *text, unsigned field, const Text *bytes)
{
    put_varint(text, field << 3 | WIRE_BYTES);
    put_varint(text, bytes->length);
    text_append(text, text_string(bytes), bytes->length);
}
