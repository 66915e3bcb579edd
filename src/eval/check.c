#include "eval/check.h"

#include "eval/scalar.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *target;
    Check check;
} checks[] = {
    {"check.expect_eq", {.kind = CHECK_EXACT}},
    {"check.expect_almost_eq", {.kind = CHECK_ABSOLUTE, .tolerance = 1e-3}},
    {"check.expect_close", {.kind = CHECK_ULP, .max_ulps = 3}},
    {"check.eq", {.kind = CHECK_ABSOLUTE, .tolerance = 1e-4, .returns_verdict = true}},
};

static bool is_well_formed(const Node *node, const Check *check)
{
    if (node->operands.count != 2 || node->results.count != (check->returns_verdict ? 1 : 0))
        return false;
    if (check->returns_verdict &&
        !type_equal(node_result(node, 0)->type, type_scalar(ELEMENT_BOOL)))
        return false;
    Type type = node_operand(node, 0)->type;
    return element_is(type.element, CLASS_TENSOR) && type_equal(type, node_operand(node, 1)->type);
}

static void read_ulps(const Node *node, const char *name, uint64_t *ulps)
{
    const Attr *attr = attrs_named(node->attrs, name);
    if (attr && attr->kind == ATTR_INT)
        *ulps = (uint64_t)attr->integer;
}

bool check_of(const Node *node, Check *check)
{
    if (node->op != OP_CUSTOM_CALL)
        return false;
    for (int at = 0; at < COUNT_OF(checks); at++) {
        if (strcmp(node_string(node, KEY_CALL_TARGET_NAME), checks[at].target) != 0)
            continue;
        *check = checks[at].check;
        const Attr *tolerance = attrs_named(node->attrs, "tolerance");
        if (tolerance && tolerance->kind == ATTR_FLOAT)
            check->tolerance = tolerance->real;
        read_ulps(node, "min_ulp_difference", &check->min_ulps);
        read_ulps(node, "max_ulp_difference", &check->max_ulps);
        return is_well_formed(node, check);
    }
    return false;
}

static uint64_t ulps_apart(Element element, const void *actual, const void *expected)
{
    double x = load_float(element, actual), y = load_float(element, expected);
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    if (!isfinite(x) || !isfinite(y))
        return UINT64_MAX;
    int64_t a = float_ordinal(element, actual), b = float_ordinal(element, expected);
    /* The two zeros count as one value. */
    a += a < 0;
    b += b < 0;
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

static bool agree(const Check *check, Element element, const void *actual, const void *expected)
{
    if (element_is(element, CLASS_LOGICAL))
        return load_integer(element, actual) == load_integer(element, expected);
    uint64_t ulps = ulps_apart(element, actual, expected);
    if (check->kind == CHECK_ULP)
        return check->min_ulps <= ulps && ulps <= check->max_ulps;
    double distance = fabs(load_float(element, actual) - load_float(element, expected));
    return ulps == 0 || (check->kind == CHECK_ABSOLUTE && distance <= check->tolerance);
}

static void describe_values(const Check *check, Element element, const void *actual,
                            const void *expected, Error *error)
{
    if (element_is(element, CLASS_SIGNED)) {
        error_set(error, ERR_CHECK_FAILED, "got %" PRId64 ", expected %" PRId64,
                  load_integer(element, actual), load_integer(element, expected));
        return;
    }
    if (element_is(element, CLASS_LOGICAL)) {
        error_set(error, ERR_CHECK_FAILED, "got %" PRIu64 ", expected %" PRIu64,
                  (uint64_t)load_integer(element, actual),
                  (uint64_t)load_integer(element, expected));
        return;
    }
    char distance[100] = "";
    double x = load_float(element, actual), y = load_float(element, expected);
    if (check->kind == CHECK_ABSOLUTE)
        snprintf(distance, sizeof distance, " (%g apart, %g allowed)", fabs(x - y),
                 check->tolerance);
    else if (isfinite(x) && isfinite(y))
        snprintf(distance, sizeof distance,
                 " (%" PRIu64 " ULP apart, %" PRIu64 " to %" PRIu64 " allowed)",
                 ulps_apart(element, actual, expected), check->min_ulps, check->max_ulps);
    int digits = element == ELEMENT_F64 ? 17 : 9;
    error_set(error, ERR_CHECK_FAILED, "got %.*g, expected %.*g%s", digits, x, digits, y, distance);
}

static void prefix_index(Type type, int64_t position, Error *error)
{
    error_prefix(error, "]: ");
    for (int d = type.rank - 1; d >= 0; d--) {
        error_prefix(error, "%s%" PRId64, d ? ", " : "", position % type.dims[d]);
        position /= type.dims[d];
    }
    error_prefix(error, "[");
}

Status check_compare(const Check *check, Type type, const void *actual, const void *expected,
                     Error *error)
{
    Element part = element_part(type.element);
    int size = element_bytes(part), parts = element_bytes(type.element) / size;
    int64_t count = type_count(type) * parts, wrong = 0, first = 0;
    const char *a = actual, *b = expected;
    for (int64_t at = 0; at < count; at++)
        if (!agree(check, part, a + at * size, b + at * size) && !wrong++)
            first = at;
    if (!wrong)
        return OK;
    describe_values(check, part, a + first * size, b + first * size, error);
    prefix_index(type, first / parts, error);
    const char *place = parts == 1  ? "at"
                        : first % 2 ? "the imaginary part at"
                                    : "the real part at";
    error_prefix(error, "%" PRId64 " of %" PRId64 " values differ, first %s ", wrong, count, place);
    return ERR_CHECK_FAILED;
}
