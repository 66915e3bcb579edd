/* Forward error analysis. Data starts as small multiples of a power of two, so most sums and
 * products are exact in any order; where one may not be, its worst error is carried along. */
#include "ir/float_format.h"
#include "support/generator/builder.h"

#define FINEST_GRAIN 0x1p-12 /* well above f16's subnormals */
#define F16_SPACING 0x1p-24  /* of those subnormals */

enum { FUNCTION_ULPS = 8 }; /* of two engines together */

/* The widest spacing of neighbouring values, relative to their size. */
static double spacing(Element element)
{
    return ldexp(1, -float_format(element_part(element)).mantissa_bits);
}

static bool is_representable(Element element, Facts facts)
{
    return facts.error == 0 && facts.grain >= FINEST_GRAIN &&
           facts.bound * spacing(element) <= 2 * facts.grain;
}

Facts exactly(double bound)
{
    return (Facts){.bound = bound, .grain = 1};
}

Facts facts_in(Element element, Facts facts)
{
    return element == ELEMENT_F8E8M0FNU ? (Facts){INFINITY, facts.error, 1} : facts;
}

Facts either(Facts a, Facts b)
{
    return (Facts){fmax(a.bound, b.bound), fmax(a.error, b.error), fmin(a.grain, b.grain)};
}

Facts sum_facts(Facts a, Facts b)
{
    return (Facts){a.bound + b.bound, a.error + b.error, fmin(a.grain, b.grain)};
}

Facts product_facts(Element element, Facts a, Facts b)
{
    if (isinf(a.bound) || isinf(b.bound))
        return (Facts){INFINITY, a.error > 0 || b.error > 0 ? INFINITY : 0, 1};
    double terms = element_is(element, CLASS_COMPLEX) ? 2 : 1;
    return (Facts){terms * a.bound * b.bound, terms * (a.error * b.bound + b.error * a.bound),
                   a.grain * b.grain};
}

static Facts after_rounding(Element element, Facts facts, bool is_certain)
{
    if (!element_is(element, CLASS_INEXACT))
        return exactly(element == ELEMENT_BOOL ? 1 : INFINITY);
    if (element_bits(element) == 8 || !(facts.bound <= (element == ELEMENT_F16 ? 6e4 : 1e12)))
        return (Facts){INFINITY, facts.error == 0 && is_certain ? 0 : INFINITY, 1};
    if (is_representable(element, facts))
        return facts;
    double step = facts.bound * spacing(element) + (element == ELEMENT_F16 ? F16_SPACING : 0);
    facts.bound += step;
    if (facts.error > 0 || !is_certain || facts.grain < FINEST_GRAIN)
        facts.error += step;
    return facts;
}

Facts rounded(Element element, Facts facts)
{
    return after_rounding(element, facts, true);
}

Facts perhaps_rounded(Element element, Facts facts)
{
    Facts result = after_rounding(element, facts, element_bits(element) < 32);
    /* Each part is two products and a sum. */
    result.error *= element_is(element, CLASS_COMPLEX) ? 2 : 1;
    return result;
}

Facts total_facts(Element element, Element accumulator, Facts term, int64_t count)
{
    double terms = (double)max_i64(count, 1);
    Facts total = {term.bound * terms, term.error * terms, term.grain};
    if (element_is(element, CLASS_INEXACT) && !is_representable(accumulator, total)) {
        double drift = total.bound * expm1(terms * spacing(accumulator));
        total.error += drift;
        total.bound += drift;
    }
    return rounded(element, total);
}

Facts smooth_facts(Element element, Facts operand, double bound, double slope)
{
    double own_error = bound * FUNCTION_ULPS * spacing(accumulator_of(element));
    return rounded(element, (Facts){bound + own_error, operand.error * slope + own_error, 1});
}

Element accumulator_of(Element element)
{
    return element_is(element, CLASS_FLOAT) && element_bits(element) < 32 ? ELEMENT_F32 : element;
}

/* A tolerance near the size of the values would let any result pass. */
bool is_worth_checking(const Builder *builder, const Tensor *tensor)
{
    if (builder->is_wild)
        return is_exact(tensor);
    double share = element_bits(tensor->type.element) == 16 ? 0x1p-5 : 0x1p-13;
    return !is_float(tensor) ||
           (isfinite(tensor->facts.bound) && tensor->facts.error <= tensor->facts.bound * share);
}
