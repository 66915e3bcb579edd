/* Binding calls to their handlers, and calling them. All of a frame but the addresses is made once.
 */
#include "ffi/frame.h"

#include <string.h>

enum { TYPED_API_VERSION = 4, MOST_STACKED_BUFFERS = 16 };

struct CallSite {
    const Node *node;
    ForeignTarget target;
    HandlerState state;
    FfiDictionary attributes;
    FfiBuffer *buffers; /* operands, then results, without their data */
    FfiKind *kinds;
    int *aliased; /* for each result */
};

static int buffer_count(const Node *call)
{
    return call->operands.count + call->results.count;
}

static Status blame(const Node *call, Status status, Error *error)
{
    if (status != OK) {
        error_prefix(error, "`%s`: ", node_string(call, KEY_CALL_TARGET_NAME));
        error_blame(error, call);
    }
    return status;
}

static FfiBuffers list_of(const CallSite *site, FfiBuffer *const *items, int count)
{
    return (FfiBuffers){FFI_HEAD(FfiBuffers, items), count, site->kinds, items};
}

static Status run_stage(CallSite *site, FfiStage stage, FfiBuffer *const *buffers,
                        const Caller *caller, Error *error)
{
    const Node *call = site->node;
    FfiFrame frame = {.head = FFI_HEAD(FfiFrame, attributes),
                      .context =
                          &(FfiContext){.caller = caller, .stage = stage, .state = &site->state},
                      .stage = stage,
                      .arguments = list_of(site, buffers, call->operands.count),
                      .results = list_of(site, buffers + call->operands.count, call->results.count),
                      .attributes = site->attributes};
    return run_handler(stage == FFI_EXECUTE ? site->target.execute : site->target.instantiate,
                       &frame, error);
}

/* JAX puts the attributes beside `backend_config`, and then gives an older version's number. */
static Status find_attributes(const Node *call, Attrs *attrs, Error *error)
{
    const Attr *config = attrs_named(call->attrs, "mhlo.backend_config");
    if (!config && node_int(call, KEY_API_VERSION) != TYPED_API_VERSION)
        return fail(error, ERR_UNSUPPORTED,
                    "only typed FFI calls (api_version 4) are supported, not the legacy forms");
    config = config ? config : attrs_find(call->attrs, KEY_BACKEND_CONFIG);
    if (config && config->kind == ATTR_DICT)
        *attrs = config->members;
    else if (config && (config->kind != ATTR_STRING || config->string.length))
        return fail(error, ERR_UNSUPPORTED, "the backend_config should be a dictionary");
    return OK;
}

static Status describe_buffers(Arena *arena, CallSite *site, Error *error)
{
    const Node *call = site->node;
    site->buffers = NEW_ARRAY(arena, FfiBuffer, buffer_count(call));
    site->kinds = NEW_ARRAY(arena, FfiKind, buffer_count(call));
    site->aliased = NEW_ARRAY(arena, int, call->results.count);
    for (int at = 0; at < buffer_count(call); at++) {
        Type type = foreign_buffer_type(call, at);
        if (element_bits(type.element) == 4 && !site->target.is_callback)
            return fail(error, ERR_UNSUPPORTED,
                        "handlers expect 4-bit integers packed in pairs, which Plait's are not");
        site->kinds[at] = FFI_BUFFER;
        site->buffers[at] = (FfiBuffer){FFI_HEAD(FfiBuffer, dims), ffi_element(type.element), NULL,
                                        type.rank, type.dims};
    }
    for (int at = 0; at < call->results.count; at++)
        site->aliased[at] = foreign_aliased_operand(call, at);
    return OK;
}

static Status prepare_site(Arena *arena, CallSite *site, const Caller *caller, Error *error)
{
    if (site->target.refusal)
        return fail(error, ERR_UNSUPPORTED, "%s", site->target.refusal);
    Attrs attrs = {0};
    TRY(find_attributes(site->node, &attrs, error));
    TRY(encode_attributes(arena, attrs, &site->attributes, error));
    TRY(describe_buffers(arena, site, error));
    if (!site->target.instantiate)
        return OK;
    FfiBuffer **buffers = NEW_ARRAY(arena, FfiBuffer *, buffer_count(site->node));
    for (int at = 0; at < buffer_count(site->node); at++)
        buffers[at] = &site->buffers[at];
    return run_stage(site, FFI_INSTANTIATE, buffers, caller, error);
}

/* JAX's `dce_sink` exists only so that its operand is computed. */
static FfiError *ignore_operands(FfiFrame *frame)
{
    (void)frame;
    return NULL;
}

static Status bind_call(Arena *arena, CallSites *sites, const Node *call, const Caller *caller,
                        Error *error)
{
    const char *name = node_string(call, KEY_CALL_TARGET_NAME);
    CallSite *site = NEW(arena, CallSite);
    site->node = call;
    if (strcmp(name, "dce_sink") == 0 && !call->results.count)
        site->target.execute = ignore_operands;
    else if (caller->registry->find_target)
        caller->registry->find_target(caller->registry->user, name, &site->target);
    if (!site->target.execute && !site->target.refusal)
        return fail_at(error, ERR_UNSUPPORTED, call,
                       "no handler is registered for the custom call `%s`", name);
    vec_push(arena, &sites->all, site);
    map_set(arena, &sites->by_node, call, site);
    sites->has_callback |= site->target.is_callback;
    return blame(call, prepare_site(arena, site, caller, error), error);
}

Status call_sites_bind(Arena *arena, CallSites *sites, const Region *region, const Caller *caller,
                       Error *error)
{
    FOR_EACH (node, region->nodes) {
        if (is_foreign_call(node))
            TRY(bind_call(arena, sites, node, caller, error));
        FOR_EACH (inner, node->regions)
            TRY(call_sites_bind(arena, sites, inner, caller, error));
    }
    return OK;
}

void call_sites_release(const CallSites *sites)
{
    FOR_EACH (site, sites->all)
        if (site->state.data && site->state.deleter)
            site->state.deleter(site->state.data);
}

static Status execute(CallSite *site, void *const *addresses, FfiBuffer *buffers, FfiBuffer **items,
                      const Caller *caller, Error *error)
{
    const Node *call = site->node;
    for (int at = 0; at < buffer_count(call); at++) {
        buffers[at] = site->buffers[at];
        buffers[at].data = addresses[at];
        items[at] = &buffers[at];
    }
    FOR_EACH (result, call->results) {
        int operand = site->aliased[result_at];
        void *memory = addresses[call->operands.count + result_at];
        if (operand < 0 || addresses[operand] == memory || !type_bytes(result->type))
            continue;
        memcpy(memory, addresses[operand], (size_t)type_bytes(result->type));
        buffers[operand].data = memory;
    }
    return blame(call, run_stage(site, FFI_EXECUTE, items, caller, error), error);
}

Status call_foreign(const CallSites *sites, const Node *call, void *const *buffers,
                    const Caller *caller, Error *error)
{
    CallSite *site = map_get(&sites->by_node, call);
    if (!site)
        return fail_at(error, ERR_INTERNAL, call, "the call was never bound to a handler");
    int count = buffer_count(call);
    if (count <= MOST_STACKED_BUFFERS) {
        FfiBuffer records[MOST_STACKED_BUFFERS], *items[MOST_STACKED_BUFFERS];
        return execute(site, buffers, records, items, caller, error);
    }
    FfiBuffer *records =
        allocate_zeroed(caller->allocator, (size_t)count, sizeof(FfiBuffer) + sizeof(FfiBuffer *));
    if (!records)
        return fail(error, ERR_NO_MEMORY, "out of memory calling a handler");
    Status status = execute(site, buffers, records, (FfiBuffer **)(records + count), caller, error);
    deallocate(caller->allocator, records);
    return status;
}
