/* Substituting in, searching and printing index expressions. */
#include "index/sum.h"

#include <inttypes.h>

const Index *index_substitute(IndexPool *pool, const Index *a, IndexBinding *bind, void *context)
{
    if (a->kind == INDEX_VARIABLE)
        return bind(context, a);
    if (a->kind == INDEX_SUM) {
        Sum sum = {.pool = pool, .constant = a->constant};
        for (int t = 0; t < a->term_count; t++)
            sum_add(&sum, index_substitute(pool, a->terms[t].atom, bind, context),
                    a->terms[t].factor);
        return sum_finish(&sum);
    }
    const Index *left = index_substitute(pool, a->left, bind, context);
    if (a->kind == INDEX_DIV || a->kind == INDEX_MOD)
        return (a->kind == INDEX_DIV ? index_div : index_mod)(pool, left, a->constant);
    const Index *right = index_substitute(pool, a->right, bind, context);
    return (a->kind == INDEX_MIN ? index_min : index_max)(pool, left, right);
}

typedef struct Replacement {
    const Index *variable, *by;
} Replacement;

static const Index *bind_one(void *context, const Index *variable)
{
    const Replacement *replacement = context;
    return variable == replacement->variable ? replacement->by : variable;
}

const Index *index_replace(IndexPool *pool, const Index *a, const Index *variable, const Index *by)
{
    return index_substitute(pool, a, bind_one, &(Replacement){variable, by});
}

bool index_any_variable(const Index *a, IndexVisitor *visit, void *context)
{
    if (a->kind == INDEX_VARIABLE)
        return visit(context, a);
    for (int t = 0; t < a->term_count; t++)
        if (index_any_variable(a->terms[t].atom, visit, context))
            return true;
    return (a->left && index_any_variable(a->left, visit, context)) ||
           (a->right && index_any_variable(a->right, visit, context));
}

static bool is_same(void *context, const Index *variable)
{
    return variable == context;
}

bool index_uses(const Index *a, const Index *variable)
{
    return index_any_variable(a, is_same, (void *)variable);
}

bool index_stride(const Index *a, const Index *variable, int64_t *stride)
{
    *stride = 0;
    for (int t = 0; t < term_count(a); t++) {
        IndexTerm term = term_at(a, t);
        if (term.atom == variable)
            *stride = term.factor;
        else if (index_uses(term.atom, variable))
            return false;
    }
    return true;
}

typedef struct Printer {
    Text *text;
    const char *suffix;
    IndexNamer *name;
    void *context;
} Printer;

static void print(const Printer *p, const Index *a);

static bool is_infix(const Index *a)
{
    return a->kind == INDEX_SUM ||
           ((a->kind == INDEX_DIV || a->kind == INDEX_MOD) && a->left->min >= 0);
}

static void print_operand(const Printer *p, const Index *a)
{
    text_add(p->text, is_infix(a) ? "(" : "");
    print(p, a);
    text_add(p->text, is_infix(a) ? ")" : "");
}

static void print_sum(const Printer *p, const Index *a)
{
    for (int t = 0; t < a->term_count; t++) {
        int64_t factor = a->terms[t].factor;
        text_add(p->text, factor < 0 ? (t ? " - " : "-") : (t ? " + " : ""));
        if (factor != 1 && factor != -1)
            text_printf(p->text, "%" PRId64 " * ", imaxabs(factor));
        print_operand(p, a->terms[t].atom);
    }
    if (!a->term_count)
        text_printf(p->text, "%" PRId64, a->constant);
    else if (a->constant)
        text_printf(p->text, " %c %" PRId64, a->constant < 0 ? '-' : '+', imaxabs(a->constant));
}

static void print(const Printer *p, const Index *a)
{
    static const char *const functions[] = {[INDEX_DIV] = "floor_div",
                                            [INDEX_MOD] = "floor_mod",
                                            [INDEX_MIN] = "min",
                                            [INDEX_MAX] = "max"};
    if (a->kind == INDEX_VARIABLE) {
        p->name(p->context, p->text, a);
    } else if (a->kind == INDEX_SUM) {
        print_sum(p, a);
    } else if (is_infix(a)) {
        print_operand(p, a->left);
        text_printf(p->text, " %c %" PRId64, a->kind == INDEX_DIV ? '/' : '%', a->constant);
    } else {
        text_printf(p->text, "%s%s(", functions[a->kind], p->suffix);
        print(p, a->left);
        text_add(p->text, ", ");
        if (a->right)
            print(p, a->right);
        else
            text_printf(p->text, "%" PRId64, a->constant);
        text_add(p->text, ")");
    }
}

void index_print(Text *text, const Index *a, const char *suffix, IndexNamer *name, void *context)
{
    print(&(Printer){text, suffix, name, context}, a);
}
