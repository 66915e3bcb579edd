/* What the parts of the text reader share.
 *
 * The reader is recursive descent straight over the characters: MLIR has no one set of tokens
 * (`2x3xf32`), and a dense literal can only be read once the type that follows it is known. The
 * first error leaves through `exit`; arenas own everything, so there is nothing to undo. */
#ifndef PLAIT_READ_TEXT_PARSER_H
#define PLAIT_READ_TEXT_PARSER_H

#include "base/table.h"
#include "ir/graph.h"

#include <setjmp.h>

typedef struct Span {
    const char *chars;
    size_t length;
} Span;

/* The arguments for "%.*s". */
#define SHOWN(span) (int)((span).length < 300 ? (span).length : 300), (span).chars

typedef VEC(Type) Types;

typedef struct Parser {
    Arena *arena, *scratch; /* the module's, and one that ends with the reading */
    Module *module;
    const char *file;
    const char *start, *at, *end;
    Error *error;
    jmp_buf exit;
    int depth;

    const char *operation; /* where the name of the innermost open operation starts, or NULL */
    struct Scope *scope;
    Table values, aliases, types;
    const char *in_alias;  /* the definition that is being read, if any */
    ptrdiff_t alias_bytes; /* read so far */

    /* Lines are counted as far as `counted`. */
    const char *counted, *line_start;
    int line;
} Parser;

/* lexer.c. All but `parser_position` skip blanks and comments first. */

Location parser_position(Parser *parser, const char *at);
_Noreturn void parser_fail(Parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void parser_expected(Parser *parser, const char *what);

/* Bracket each level of recursion. */
void parser_descend(Parser *parser);
void parser_ascend(Parser *parser);

bool span_is(Span span, const char *string);
bool is_digit(char c);
int hex_digit(char c); /* -1 if it is none */

/* The next character; NUL at the end. */
char lex_peek(Parser *parser);

/* `token` is punctuation or a whole word. */
bool lex_sees(Parser *parser, const char *token);
bool lex_accept(Parser *parser, const char *token);
void lex_expect(Parser *parser, const char *token);

/* Drives a list whose opening bracket has been read: `for (int n = 0; lex_item(p, n, "]"); n++)`.
 */
bool lex_item(Parser *parser, int index, const char *closer);

Span lex_word(Parser *parser);
Span lex_name(Parser *parser, const char *sigil); /* as in %x, ^bb0 and #loc3, less the sigil */
Span lex_string(Parser *parser);                  /* decoded and terminated, in `arena` */
Span lex_symbol(Parser *parser);                  /* likewise, from @f or @"f" */

/* Passes a string, a bracket with all that it encloses, an arrow, or else one character. */
void lex_skip(Parser *parser);

/* number.c */

int64_t parse_integer(Parser *parser);
bool sees_real(Parser *parser);
void parse_element(Parser *parser, Element element, void *destination);

/* alias.c */

typedef struct Alias {
    Span name; /* with its sigil */
    const char *definition;
    bool has_location;
    Location location;
} Alias;

/* Finds the definitions that start a line, since locations are defined after their uses. */
void index_aliases(Parser *parser);
void parse_alias_definition(Parser *parser);

/* If an alias is next, reads it and gives it; else NULL. */
Alias *accept_alias(Parser *parser);

/* Moves to the definition of an attribute or type; gives the place for `leave_alias`. */
const char *enter_alias(Parser *parser, const Alias *alias);
void leave_alias(Parser *parser, const char *resume);

/* location.c */

/* Reads `loc(...)` if it is next. The second gives `fallback` unless that names a file. */
Location parse_optional_location(Parser *parser);
Location parse_trailing_location(Parser *parser, Location fallback);

/* Fails as unsupported, naming the open operation, its types and its source line. */
_Noreturn void parser_refuse(Parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);

/* type.c */

Element parse_element_type(Parser *parser);
bool sees_type(Parser *parser);
Type parse_type(Parser *parser);
Types parse_types(Parser *parser);      /* a, b */
Types parse_type_group(Parser *parser); /* (a, b) or a */

/* literal.c */

Literal parse_dense(Parser *parser);

/* attribute.c */

/* As written, with no key and no name. */
Attr parse_attribute(Parser *parser);

/* Appends the entries of `{...}`, known by name alone. */
void parse_dictionary(Parser *parser, Attrs *entries);
int64_t parse_enumerator(Parser *parser, Key key);
void parse_convolution_layout(Parser *parser, Attrs *entries);
Attr attr_with_name(const char *name, Attr attr);

/* normalize.c */

/* Turns nested lists of integers, or an integer literal, into ATTR_INTS. */
void flatten_to_ints(Parser *parser, Attr *attr);

/* Turns an operation's attributes as written into the form that keys.def describes. */
Attrs normalize_attributes(Parser *parser, Attrs written);

/* region.c */

typedef struct Parameter {
    Span name;
    Type type;
    const char *given_name; /* by its location */
} Parameter;

typedef VEC(Parameter) Parameters;

Value *parse_use(Parser *parser);
void define_values(Parser *parser, Span text, Value *const *values, int count);

/* `%name: type`, its attributes if `attrs` is given, and its location. */
Parameter parse_parameter(Parser *parser, Attrs *attrs);

/* `{...}`, whose parameters are given here or else by its block's label. */
Region *parse_region(Parser *parser, Parameters parameters);

/* operation.c */

/* An operation while it is being read. */
typedef struct Draft {
    Span name;
    Op op; /* OP_COUNT for the few names that have no row in ops.def */
    Region *parent;
    Location location;
    Values operands;
    Types operand_types, result_types; /* no operand types if the syntax leaves them out */
    VEC(Region *) regions;
    Attrs attrs; /* as written */
} Draft;

/* Appends the next operation to `region`. Gives false if it was the terminator. */
bool parse_operation(Parser *parser, Region *region);

/* dynamic_root.c: appends what a collective_broadcast with `has_dynamic_root` does. */
Values expand_dynamic_root(Parser *parser, const Draft *draft);

/* syntax.c and control_syntax.c: what follows the name in the pretty form. */

void parse_pretty_form(Parser *parser, Draft *draft);
void parse_operand_group(Parser *parser, Draft *draft); /* (%a, %b) */
void parse_signature(Parser *parser, Draft *draft);     /* {attributes} : types */
void draft_set(Parser *parser, Draft *draft, Key key, Attr attr);
void parse_reduce(Parser *parser, Draft *draft);
void parse_while(Parser *parser, Draft *draft);

/* shardy_syntax.c */

void parse_shardy_operation(Parser *parser, Draft *draft);

/* If the declaration of a mesh is next, in either form, adds it to the module. */
bool accept_mesh(Parser *parser);

#endif
