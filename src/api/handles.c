#include "api/handles.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The public numbers are fixed for ever, whatever becomes of the internal ones. */
static const plait_status statuses[] = {
    [OK] = PLAIT_OK,
    [ERR_INVALID] = PLAIT_INVALID,
    [ERR_UNSUPPORTED] = PLAIT_UNSUPPORTED,
    [ERR_NO_MEMORY] = PLAIT_NO_MEMORY,
    [ERR_SYSTEM] = PLAIT_SYSTEM,
    [ERR_CHECK_FAILED] = PLAIT_CHECK_FAILED,
    [ERR_INTERNAL] = PLAIT_INTERNAL,
    [ERR_CANCELLED] = PLAIT_CANCELLED,
    [ERR_NO_COMPILER] = PLAIT_SYSTEM,
};

enum { PLAIT_TUPLE = 0 }; /* no buffer or signature has one */

static const int public_elements[] = {
#define ELEMENT(id, ...) [ELEMENT_##id] = PLAIT_##id,
#include "ir/elements.def"
#undef ELEMENT
};

plait_status api_finish(Status status, const Error *cause, plait_error *error)
{
    if (status != OK && error) {
        error->status = statuses[status];
        snprintf(error->message, sizeof error->message, "%s", cause->message);
    }
    return statuses[status];
}

void api_refuse(plait_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    error->status = PLAIT_INVALID;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

Status api_read_options(const void *given, void *known, size_t known_size, Error *error)
{
    enum { MOST_OPTION_BYTES = 4096 };
    memset(known, 0, known_size);
    if (!given)
        return OK;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > MOST_OPTION_BYTES || size % sizeof size)
        return fail(error, ERR_INVALID, "the options' size is %zu: set it to their sizeof", size);
    for (size_t at = known_size; at < size; at++)
        if (((const char *)given)[at])
            return fail(error, ERR_UNSUPPORTED, "an option is newer than this version of Plait");
    memcpy(known, given, size < known_size ? size : known_size);
    return OK;
}

plait_type api_type(Type type)
{
    return (plait_type){(plait_element)public_elements[type.element], type.rank, type.dims};
}

Status api_read_type(plait_type given, Type *type, Error *error)
{
    for (int element = 0; element < ELEMENT_COUNT && given.element; element++) {
        if (public_elements[element] == (int)given.element) {
            *type = (Type){.element = (Element)element, .rank = given.rank, .dims = given.dims};
            return buffer_check_type(*type, error);
        }
    }
    return fail(error, ERR_INVALID, "there is no element type %d", given.element);
}

const char *plait_element_name(plait_element element)
{
    Type type;
    Error cause;
    Status status = api_read_type((plait_type){.element = element}, &type, &cause);
    return status == OK ? element_name(type.element) : NULL;
}

int64_t plait_type_bytes(plait_type type)
{
    Type checked;
    Error cause;
    return api_read_type(type, &checked, &cause) == OK ? type_bytes(checked) : -1;
}

const char *plait_version(void)
{
    return PLAIT_VERSION;
}

int plait_version_number(void)
{
    return PLAIT_VERSION_NUMBER;
}

const char *plait_status_name(plait_status status)
{
#define NAMED(status) [status] = #status
    static const char *const names[] = {NAMED(PLAIT_OK),          NAMED(PLAIT_INVALID),
                                        NAMED(PLAIT_UNSUPPORTED), NAMED(PLAIT_NO_MEMORY),
                                        NAMED(PLAIT_SYSTEM),      NAMED(PLAIT_CHECK_FAILED),
                                        NAMED(PLAIT_INTERNAL),    NAMED(PLAIT_CANCELLED)};
#undef NAMED
    return (unsigned)status < COUNT_OF(names) ? names[status] : NULL;
}
