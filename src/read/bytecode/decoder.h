/* What the parts of the bytecode reader share.
 *
 * An MLIR bytecode file is a few tables (strings, operation names, attributes, types, properties)
 * and a tree of operations that refers to them by index. Table entries are decoded on first use.
 *
 * Failure is sticky: the first one is recorded, and from then on every read gives zero and every
 * lookup a blank entry. Code tests `failed` only where it would otherwise loop, recurse or follow
 * a pointer. */
#ifndef PLAIT_READ_BYTECODE_DECODER_H
#define PLAIT_READ_BYTECODE_DECODER_H

#include "ir/graph.h"

typedef struct Decoder Decoder;

/* Bytes of the file that are still to be read. */
typedef struct Cursor {
    Decoder *decoder;
    const uint8_t *at, *end;
} Cursor;

typedef enum Dialect {
    DIALECT_OTHER,
    DIALECT_BUILTIN,
    DIALECT_VHLO,
    DIALECT_SHARDY,
    DIALECT_STABLEHLO
} Dialect;

typedef struct String {
    const char *chars; /* in the file, and NUL-terminated there */
    size_t length;
} String;

/* Entries share their parts, so a small file can describe a huge tree. This is that tree's size. */
typedef struct Bulk {
    int height, descendants;
} Bulk;

typedef enum TypeForm {
    FORM_UNSUPPORTED,
    FORM_ELEMENT, /* a bare element, which no value can have */
    FORM_VALUE,
} TypeForm;

typedef struct DecodedType {
    TypeForm form;
    Type type;
    const char *spelling; /* for messages, whatever the form */
    Bulk bulk;
} DecodedType;

typedef struct DecodedAttr {
    bool is_known; /* false for what the graph cannot hold, such as a sharding rule */
    Attr attr;
    Bulk bulk;
} DecodedAttr;

/* One attribute or type in its table. */
typedef struct Entry {
    Cursor bytes;
    Dialect dialect; /* DIALECT_OTHER too when the entry is stored as text */
    const DecodedType *type;
    const DecodedAttr *attr;
    const Location *location;
} Entry;

struct Decoder {
    Arena *arena;   /* the module's */
    Arena *scratch; /* for the tables */
    const char *name;
    const uint8_t *start;
    Error *error;
    Status status;
    int depth; /* of the entries being decoded */
    VEC(String) strings;
    VEC(const char *) op_names;
    VEC(Entry) attrs, types;
    VEC(Cursor) properties;
};

static inline bool failed(const Decoder *decoder)
{
    return decoder->status != OK;
}

/* cursor.c */

void refuse(Decoder *decoder, Status status, Location location, const char *format, ...)
    PRINTF_LIKE(4, 5);
void malformed(const Cursor *cursor, const char *problem);

size_t bytes_left(const Cursor *cursor);
Cursor take_bytes(Cursor *cursor, uint64_t count);
uint8_t take_byte(Cursor *cursor);
uint64_t take_varint(Cursor *cursor);
int64_t take_signed(Cursor *cursor);

/* A number whose low bit is a flag. */
uint64_t take_flagged(Cursor *cursor, bool *flag);

/* A length, then that many bytes. */
Cursor take_blob(Cursor *cursor);

/* The length of a list whose items each need a byte or more of what is left. */
int checked_count(const Cursor *cursor, uint64_t count);
int take_count(Cursor *cursor);

/* Gives -1, having failed, unless `index` is below `count`. */
int checked_index(const Cursor *cursor, uint64_t index, int count);
int take_index(Cursor *cursor, int count);

String string_at(const Cursor *cursor, uint64_t index);

/* Brackets the decoding of one entry. Gives false, having failed, when entries nest too deeply. */
bool enter_entry(const Cursor *cursor);
void leave_entry(const Cursor *cursor);
void bulk_include(const Cursor *cursor, Bulk *whole, Bulk part);

/* container.c */

enum { SECTION_OPERATIONS = 4 };

Cursor take_section(Cursor *cursor, int *id);

/* Fills the decoder's tables and gives the section of operations. */
Cursor open_container(Cursor file);

/* types.c, attrs.c and locations.c: each takes an index and gives that entry, never NULL. */

const DecodedType *type_at(const Cursor *cursor, uint64_t index);
const DecodedAttr *attr_at(const Cursor *cursor, uint64_t index);
Location location_at(const Cursor *cursor, uint64_t index);

/* shardy.c: the text of an attribute, or NULL for a kind that the graph has no use for. */

const char *take_shardy_text(Cursor *cursor);

/* vhlo.c */

/* Gives false for a name that is no version of an operation in ops.def. Otherwise `properties`
 * names the attributes that this version stores, in order and separated by spaces. */
bool vhlo_lookup(const char *name, Op *op, const char **properties);

/* Adds those attributes to `node`, in the forms that keys.def asks for. */
void vhlo_take_properties(Cursor *cursor, const char *properties, Node *node);

#endif
