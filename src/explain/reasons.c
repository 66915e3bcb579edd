/* In a pattern, $1 and $2 are a reason's operations, and $a and $b its numbers. */
#include "explain/reasons.h"

#include "explain/sources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define COMPILE_TIME_ADVICE                                                                        \
    "This is a bound on the time to compile. It costs little unless the value is large."

static const Wording refusals[REFUSAL_KINDS] = {
    [REFUSED_PRODUCT] =
        {"product", "Operand of a matrix product",
         "This is usual. Elementwise work is free after a product, so put it there where you can, "
         "and join products that share an operand by concatenating their weights.",
         "$1 reads each element of its operands many times, so they must be complete first"},
    [REFUSED_SCAN] = {"scan", "Cumulative operation",
                      "Cheap elementwise work before it is done as it reads. Work on its result "
                      "takes another pass, so keep that together.",
                      "$1 runs along its axis in order, in a kernel of its own"},
    [REFUSED_UPDATE] = {"update", "Update in place",
                        "This is usual for `.at[]` and caches, and only the changed part is "
                        "written. If most of the array changes, `jnp.where` fuses instead.",
                        "$1 changes part of an array in place, in a kernel of its own"},
    [REFUSED_SORT] = {"sort", "Sort or top-k",
                      "If only the extreme is needed, `max` and `argmax` fuse; `lax.top_k` does "
                      "less work than a whole sort.",
                      "$1 takes whole rows from memory and leaves them there"},
    [REFUSED_LINALG] = {"linalg", "Matrix factorization",
                        "Batch small factorizations with `jax.vmap`, so that one launch does them.",
                        "$1 takes whole matrices from memory and leaves them there"},
    [REFUSED_ALIAS] = {"alias", "Same bytes under another type",
                       "Nothing is copied, but no kernel spans it.",
                       "$1 gives stored bytes another shape or type, so they must be in memory"},
    [REFUSED_CONTROL] = {"control", "Into or out of a loop or branch",
                         "Work fuses within a body, not across its edge. Use `jnp.where` for a "
                         "cheap `lax.cond`, and unroll a short loop.",
                         "$1 takes its operands and leaves its results in memory"},
    [REFUSED_COLLECTIVE] = {"collective", "Sent between devices",
                            "Shard a value as its reader needs it, and no collective is required.",
                            "$1 sends and receives whole buffers"},
    [REFUSED_HOST] = {"evaluator", "Operation without a kernel",
                      "Callbacks and library calls need whole arrays. Anything else that is "
                      "evaluated is slow, and worth writing another way.",
                      "$1 is not a generated kernel"},
    [REFUSED_REGION] = {"carried", "Carried into a loop or branch",
                        "Work fuses within one trip. `unroll=` lets several trips fuse.",
                        "it comes from outside the loop or branch, or from an earlier trip"},
    [REFUSED_ATTENTION] =
        {"attention", "Edge of a fused attention",
         "This is usual. The scores stay out of memory; the queries, keys, values "
         "and output do not.",
         "$1 belongs to an attention kernel, which takes in no other work"},
    [REFUSED_ATTENTION_STORES] =
        {"attention_stores", "Attention whose scores are needed transposed",
         "Keep the keys on the last axis of the scores, or do not use them elsewhere.",
         "it was kept for an attention kernel, which was given up because the result of $1 is "
         "needed elsewhere, with its keys not on the last axis"},
    [REFUSED_ATTENTION_CYCLE] =
        {"attention_cycle", "Attention with other work in its middle",
         "Between the two products, use only work on each row of scores by itself.",
         "it was kept for an attention kernel, which was given up because other work must, or "
         "may have to, run between its parts"},
    [REFUSED_TWO_PRODUCTS] =
        {"two_products", "Two matrix products",
         "This is usual for a residual connection. A plain sum of two products can be written as "
         "one product of concatenated operands.",
         "one would have $1 and $2, and a kernel has room for only one tiled product"},
    [REFUSED_EPILOGUE] = {"epilogue", "Reduction beside a matrix product",
                          "This is usual before a normalization. A plain sum of a product's rows "
                          "can be taken over its operand instead.",
                          "$1 finishes its result tile by tile, so only elementwise work can join "
                          "it, and $2 is a reduction"},
    [REFUSED_LIBRARY] = {"library", "Product in the device's library",
                         "The library adds a bias, an addend and a ReLU, if nothing else uses the "
                         "values between them.",
                         "$1 runs in the device's library, which cannot also do $2"},
    [REFUSED_SHAPES] = {"shapes", "Different numbers of elements",
                        "Slice before the costly work rather than after it, and broadcast last.",
                        "$1 and $2 loop over different numbers of points, $a and $b"},
    [REFUSED_AXES] = {"axes", "Reductions along different axes",
                      "Reductions of one array along the same axes share a pass over it.",
                      "$1 and $2 reduce different axes"},
    [REFUSED_POSITIONS] = {"positions", "Read at other positions",
                           "Transpose, shift or gather the inputs instead of the result.",
                           "$2 reads the result of $1 at other positions than its own, as a "
                           "transpose, a shift or a gather does"},
    [REFUSED_ROWS] = {"rows", "Read from other rows",
                      "What follows a reduction fuses with it if each row needs only its own "
                      "result, as in a softmax.",
                      "$2 needs what $1 gives for other rows than its own"},
    [REFUSED_COLUMNS] =
        {"columns", "Column sums beside row sums",
         "This is usual in the gradient of a normalization, and the value is small.",
         "$1 sums over all rows, so $2 must wait for the last of them"},
    [REFUSED_DISPATCH] = {"dispatch", "Laid out for a collective",
                          "This saves a copy before the collective.",
                          "$1 is written in the order that a collective sends, so $2 cannot read "
                          "it in passing"},
    [REFUSED_FEW_ROWS] = {"few_rows", "Too few rows to share among threads",
                          "Reducing a whole array and then using the result takes two passes. A "
                          "batch of four rows or more takes one.",
                          "one kernel would keep each row on one thread, and $1 has only $a, of $b "
                          "elements"},
    [REFUSED_LONG_ROWS] =
        {"long_rows", "Rows too long for the cache",
         "A reduction along the last axis may be far longer than one along "
         "another, so put the reduced axis last.",
         "one kernel would keep each row in the cache, and $1 reduces $b elements "
         "in each"},
    [REFUSED_CYCLE] = {"cycle", "Another step must run between",
                       "This is usual for a residual connection, and for what a gradient saves. "
                       "`jax.checkpoint` recomputes the latter.",
                       "the step with $1 needs one of the two kernels and feeds the other"},
    [REFUSED_SIZE] = {"size", "Kernel at its largest", COMPILE_TIME_ADVICE,
                      "together they would be more code than one kernel may have"},
    [REFUSED_CANDIDATES] = {"candidates", "Too many neighbours to try", COMPILE_TIME_ADVICE,
                            "its reader has more neighbours than the fuser tries"},
    [REFUSED_SEARCH] = {"search", "Too far apart to prove safe", COMPILE_TIME_ADVICE,
                        "the fuser gave up its search for a step that must run between them"},
};

/* These are not the fuser's decisions. */
static const Wording launches = {
    "launches", "One fused operation in several launches",
    "This lets all threads share a long reduction, a scan, a sort or the packing of an operand.",
    "the two launches belong to one fused operation, and this one needs all of the other's work"};
static const Wording copy = {"copy", "Copied", "Each copy says why it is made.",
                             "a copy goes from memory to memory"};
static const Wording stages = {"stages", "Between the stages of a pipeline",
                               "Each stage is compiled by itself.",
                               "no kernel spans the stages of a pipeline"};
static const Wording unfused = {"unfused", "Program too small to compile",
                                "PLAIT_ENGINE=compiled makes kernels of it.",
                                "the program is evaluated, and has no kernels"};

static const char *const keepings[KEEPING_KINDS] = {
    [KEPT_RETURNED] = "the function returns it, so it is stored anyway",
    [KEPT_CARRIED] = "it is a result of the body of $1, so it is stored anyway",
    [KEPT_FOR_NODE] = "$1 needs it in memory anyway",
    [KEPT_REUSED] = ("each element would be computed about $a times, at about $b instructions a "
                     "time, and storing it is cheaper"),
    [KEPT_TOO_LARGE] = "its expression has grown too long to write out again",
    [KEPT_REGROUPED] = ("it has been through so many reshapes that finding an element would take "
                        "too many divisions"),
    [KEPT_PADDED] = "once it is padded in memory, a product reads its windows where they lie",
    [KEPT_BEFORE_UPDATE] = "it is taken from an array that is later updated in place",
    [KEPT_FROM_TARGET] = "it is computed from the array that $1 overwrites",
    [KEPT_LIBRARY_OPERAND] = "$1 runs in the device's library, which reads only strided matrices",
    [KEPT_LIBRARY_RESULT] = "the device's library computes it with a product",
};

static const char *fill_in(Arena *arena, const char *pattern, Refusal facts)
{
    Text text = {.arena = arena};
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        text_append(&text, pattern, (size_t)(mark - pattern));
        if (mark[1] == 'a' || mark[1] == 'b')
            text_printf(&text, "%" PRId64, facts.numbers[mark[1] - 'a']);
        else
            text_add(&text, describe_node(arena, mark[1] == '1' ? facts.first : facts.second));
    }
    text_add(&text, pattern);
    return text_string(&text);
}

static int64_t rounded(double estimate)
{
    return estimate < 1e18 ? (int64_t)(estimate + 0.5) : INT64_MAX;
}

static const Wording *kind_of(const Flow *flow, const Step *reader, const Access *read)
{
    /* What a loop carries may start as an argument, and is written from the second trip on. */
    if (read->from < 0)
        return read->cut && !read->node && read->cut->refusal.kind == REFUSED_REGION
                   ? &refusals[REFUSED_REGION]
                   : NULL;
    const Step *writer = flow->steps.items[read->from].step;
    if (read->cut)
        return &refusals[read->cut->refusal.kind];
    if (reader->kind == STEP_COPY || writer->kind == STEP_COPY)
        return &copy;
    if (flow->program->pipeline && read->from < flow->starts.items[0])
        return &stages;
    if (reader->loop || writer->loop || writer->bodies.count)
        return &refusals[REFUSED_REGION];
    return reader->kind == STEP_LAUNCH ? &launches : &unfused;
}

Reason reason_for(Arena *arena, const Flow *flow, const Step *reader, const Access *read)
{
    Reason reason = {.kind = kind_of(flow, reader, read)};
    if (!reason.kind)
        return reason;
    Cut cut = read->cut ? *read->cut : (Cut){0};
    ENSURE(arena, reason.kind->pattern);
    reason.not_fused = fill_in(arena, reason.kind->pattern, cut.refusal);
    Refusal facts = {.first = cut.keeping.node,
                     .numbers = {rounded(cut.keeping.evaluations), rounded(cut.keeping.cost)}};
    if (cut.keeping.kind != KEPT_NOT)
        reason.not_recomputed = fill_in(arena, keepings[cut.keeping.kind], facts);
    return reason;
}

static int compare_totals(const void *left, const void *right)
{
    const ReasonTotal *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : strcmp(a->kind->key, b->kind->key);
}

static void add_to_totals(Arena *arena, ReasonTotals *totals, const Wording *kind, int64_t bytes)
{
    int at = 0;
    while (at < totals->count && totals->items[at].kind != kind)
        at++;
    if (at == totals->count)
        vec_push(arena, totals, (ReasonTotal){.kind = kind});
    ReasonTotal *total = &totals->items[at];
    total->reads++;
    if (__builtin_add_overflow(total->bytes, bytes, &total->bytes))
        total->bytes = INT64_MAX;
}

ReasonTotals reason_totals(Arena *arena, const Flow *flow)
{
    ReasonTotals totals = {0};
    FOR_EACH (reader, flow->steps) {
        FOR_EACH (read, reader.reads) {
            const Wording *kind = kind_of(flow, reader.step, &read);
            if (kind)
                add_to_totals(arena, &totals, kind, flow->program->slots.items[read.slot].bytes);
        }
    }
    if (totals.count)
        qsort(totals.items, (size_t)totals.count, sizeof *totals.items, compare_totals);
    return totals;
}

const char *copy_reason(const Step *step)
{
    static const char *const reasons[] = {
        [COPIED_TO_RETURN] = "a result needs a buffer of its own, and this value has none to give",
        [COPIED_TO_UPDATE] = "an update changes it in place, and its old value is still needed",
        [COPIED_ARGUMENT] = ("it is changed in place, and is an argument that is not donated; see "
                             "`donate_argnums`"),
        [COPIED_TO_CARRY] = "a loop changes it in place, and its first value is still needed"};
    return step->kind == STEP_COPY && step->uses.count ? reasons[step->copied] : NULL;
}
