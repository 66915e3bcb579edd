/* The program's constants: arrays in the source, or a weights file. */
#include "export/model.h"

#include "base/arith.h"

#include <inttypes.h>
#include <string.h>

#include "export/text/checksum.inc"

/* Beyond this they would swamp the source, and slow the C compiler. */
enum { MOST_BYTES_IN_SOURCE = 256 << 10 };

static const Literal *literal_in(Arena *arena, const Slot *slot)
{
    static const uint32_t first_device = 0;
    Literal id = {type_scalar(ELEMENT_U32), true, &first_device};
    return slot->is_device_id ? COPY_ARRAY(arena, &id, 1) : &slot->literal;
}

static bool holds_literal(const void *entry, const void *key)
{
    return literal_equal(((const ModelSlot *)entry)->literal, key);
}

static const void *write_weights(Model *model)
{
    unsigned char *file = NEW_ARRAY(model->arena, unsigned char, model->weights_bytes);
    FOR_EACH (slot, model->slots)
        if (slot.home == HOME_WEIGHTS)
            literal_expand(slot.literal, file + slot.offset);
    WeightsHeading heading = {.version = WEIGHTS_VERSION, .bytes = (uint64_t)model->weights_bytes};
    memcpy(heading.magic, WEIGHTS_MAGIC, sizeof heading.magic);
    heading.checksum = checksum_of(file + sizeof heading, heading.bytes - sizeof heading);
    memcpy(file, &heading, sizeof heading);
    model->checksum = heading.checksum;
    return file;
}

/* Gives each constant its literal, and to each the place of the first that equals it. */
static int64_t lay_out(Model *model, ModelSlot **firsts)
{
    Table distinct = {0};
    int64_t total = 0;
    FOR_EACH (own, model->program->slots) {
        ModelSlot *slot = &model->slots.items[own_at];
        if (own.kind != SLOT_CONSTANT || !own.bytes)
            continue;
        slot->name = arena_printf(model->arena, "constant%d", own_at);
        slot->literal = literal_in(model->arena, &model->program->slots.items[own_at]);
        uint64_t hash = literal_hash(0, slot->literal);
        firsts[own_at] = table_find(&distinct, hash, holds_literal, slot->literal);
        if (firsts[own_at])
            continue;
        table_add(model->arena, &distinct, hash, firsts[own_at] = slot);
        slot->offset = total;
        /* The sum saturates far above what can be allocated. */
        total = min_i64(total + round_up(slot->bytes, BUFFER_ALIGNMENT), INT64_MAX / 2);
    }
    return total;
}

const void *place_constants(Model *model, WeightsPlace place)
{
    ModelSlot **firsts = NEW_ARRAY(model->arena, ModelSlot *, model->slots.count);
    int64_t total = lay_out(model, firsts);
    bool has_file =
        place == WEIGHTS_IN_FILE || (place == WEIGHTS_BY_SIZE && total > MOST_BYTES_IN_SOURCE);
    for (int at = 0; at < model->slots.count; at++) {
        ModelSlot *slot = &model->slots.items[at];
        if (!firsts[at])
            continue;
        slot->home = has_file ? HOME_WEIGHTS : HOME_SOURCE;
        if (firsts[at] != slot) {
            slot->offset = firsts[at]->offset;
            slot->number = firsts[at]->number;
        } else if (has_file) {
            slot->offset += (int64_t)sizeof(WeightsHeading);
        } else {
            slot->number = model->constants.count;
            vec_push(model->arena, &model->constants, slot->literal);
        }
    }
    model->weights_bytes = has_file ? (int64_t)sizeof(WeightsHeading) + total : 0;
    return has_file ? write_weights(model) : NULL;
}

/* As bits, which keeps every NaN and needs no type that C lacks. */
static void print_constant(Text *text, const Literal *literal, int number)
{
    enum { LINE_WIDTH = 96 };
    Element part = element_part(literal->type.element);
    int bytes = element_bytes(part), parts = element_bytes(literal->type.element) / bytes;
    int in_line = LINE_WIDTH / (2 * bytes + 4);
    text_printf(text, "\n/* %s */\n", type_string(text->arena, literal->type));
    text_printf(text, "__attribute__((aligned(64))) static const uint%d_t data%d[] = {", 8 * bytes,
                number);
    for (int64_t at = 0; at < type_count(literal->type) * parts; at++) {
        const char *element = literal_at(literal, at / parts);
        text_printf(text, "%s0x%0*" PRIx64 ",", at % in_line ? " " : "\n    ", 2 * bytes,
                    load_bits(part, element + at % parts * bytes));
    }
    text_add(text, "\n};\n");
}

void print_constants(Text *text, const Model *model)
{
    FOR_EACH (constant, model->constants)
        print_constant(text, constant, constant_at);
}
