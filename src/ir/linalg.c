#include "ir/linalg.h"

#include "ir/foreign.h"

#include <string.h>

/* With more right-hand sides, LAPACK's vector kernels win. */
enum { MOST_SOLVED_VECTORS = 16 };

/* One of LAPACK's letters, or 0. */
static int64_t option(const Node *node, const char *name)
{
    const Attr *config = attrs_named(node->attrs, "mhlo.backend_config");
    const Attr *letter =
        config && config->kind == ATTR_DICT ? attrs_named(config->members, name) : NULL;
    return letter && letter->kind == ATTR_INT ? letter->integer : 0;
}

static bool is_one_of(int64_t letter, const char *letters)
{
    return letter > 0 && letter < 128 && strchr(letters, (int)letter);
}

static bool holds(const Node *node, int buffer, Element element, int64_t count)
{
    Type type = foreign_buffer_type(node, buffer);
    return type.element == element && type_count(type) == count;
}

static bool describe_solve(const Node *node, Element element, SmallLinalg *l)
{
    l->kind = LINALG_SOLVE;
    l->is_left = option(node, "side") == 'L';
    l->transposes = option(node, "trans_x") != 'N';
    l->has_unit_diagonal = option(node, "diag") == 'U';
    int64_t order = l->is_left ? l->rows : l->columns;
    return is_one_of(option(node, "side"), "LR") && is_one_of(option(node, "trans_x"), "NTC") &&
           is_one_of(option(node, "diag"), "UN") && is_one_of(option(node, "uplo"), "UL") &&
           order <= LARGEST_SMALL_MATRIX && l->rows * l->columns <= order * MOST_SOLVED_VECTORS &&
           holds(node, 0, element, l->batch * order * order);
}

bool small_linalg_of(const Node *node, SmallLinalg *linalg)
{
    const char *name = is_foreign_call(node) ? node_string(node, KEY_CALL_TARGET_NAME) : "";
    int operands = node->operands.count, results = node->results.count;
    if ((strncmp(name, "lapack_s", 8) != 0 && strncmp(name, "lapack_d", 8) != 0) || !operands ||
        !results)
        return false;
    Element element = name[7] == 's' ? ELEMENT_F32 : ELEMENT_F64;
    Type type = foreign_buffer_type(node, operands);
    if (type.element != element || type.rank < 2 || !type_count(type) ||
        !type_equal(type, foreign_buffer_type(node, operands - 1)))
        return false;
    SmallLinalg *l = linalg;
    *l = (SmallLinalg){.batch = type_span(type, 0, type.rank - 2),
                       .rows = type.dims[type.rank - 2],
                       .columns = type.dims[type.rank - 1],
                       .is_lower = option(node, "uplo") == 'L'};
    if (strcmp(name + 8, "trsm_ffi") == 0)
        return operands == 2 && results == 1 && describe_solve(node, element, l);
    if (operands != 1 || l->rows > LARGEST_SMALL_MATRIX || l->columns > LARGEST_SMALL_MATRIX ||
        !holds(node, results, ELEMENT_I32, l->batch))
        return false;
    if (strcmp(name + 8, "getrf_ffi") == 0)
        return results == 3 && holds(node, 2, ELEMENT_I32,
                                     l->batch * (l->rows < l->columns ? l->rows : l->columns));
    l->kind = LINALG_CHOLESKY;
    return strcmp(name + 8, "potrf_ffi") == 0 && results == 2 && l->rows == l->columns &&
           is_one_of(option(node, "uplo"), "UL");
}
