/* A collective as NCCL's calls. What NCCL has no call for is sends and receives. */
#include "comm/flow.h"
#include "comm/nccl/team.h"

/* For what nccl_combines accepts. A complex sum is that of twice as many reals. */
static ncclDataType_t type_of(Element element)
{
    switch (element) {
    case ELEMENT_I8: return ncclInt8;
    case ELEMENT_I32: return ncclInt32;
    case ELEMENT_U32: return ncclUint32;
    case ELEMENT_I64: return ncclInt64;
    case ELEMENT_U64: return ncclUint64;
    case ELEMENT_F16: return ncclFloat16;
    case ELEMENT_BF16: return ncclBfloat16;
    case ELEMENT_F32:
    case ELEMENT_C64: return ncclFloat32;
    case ELEMENT_F64:
    case ELEMENT_C128: return ncclFloat64;
    default: return ncclUint8;
    }
}

static ncclRedOp_t operation_of(Op combiner, Element element)
{
    if (combiner == OP_ADD)
        return element == ELEMENT_BOOL ? ncclMax : ncclSum;
    if (combiner == OP_MULTIPLY)
        return ncclProd;
    return combiner == OP_MAXIMUM || combiner == OP_OR ? ncclMax : ncclMin;
}

static ncclResult_t enqueue_flows(const Nccl *nccl, const Rank *rank, const Post *post, int part)
{
    const Collective *c = post->collective;
    size_t bytes = (size_t)c->parts[part].chunk_bytes;
    ncclResult_t result = ncclSuccess;
    for (int at = 0; at < flow_count(c) && !nccl_failed(result); at++) {
        Flow flow = flow_at(c, at);
        if (flow.source == post_position(post))
            result = nccl->ncclSend(flow_input(post, flow, part), bytes, ncclUint8, flow.target,
                                    rank->communicator, rank->stream);
        if (flow.target == post_position(post) && flow.source != NOBODY && !nccl_failed(result))
            result = nccl->ncclRecv(flow_output(post, flow, part), bytes, ncclUint8, flow.source,
                                    rank->communicator, rank->stream);
    }
    return result;
}

static ncclResult_t enqueue_part(const Nccl *nccl, const Rank *rank, const Post *post, int part)
{
    const Collective *c = post->collective;
    const void *in = post->inputs[part].address;
    void *out = post->outputs[part].address;
    Element element = c->parts[part].element;
    size_t bytes = (size_t)c->parts[part].chunk_bytes;
    size_t count = bytes / (size_t)element_bytes(element) << element_is(element, CLASS_COMPLEX);
    ncclDataType_t type = type_of(element);
    ncclRedOp_t op = operation_of(c->combiner, element);
    ncclComm_t team = rank->communicator;
    switch (c->kind) {
    case COLLECTIVE_ALL_GATHER:
        return nccl->ncclAllGather(in, out, bytes, ncclUint8, team, rank->stream);
    case COLLECTIVE_BROADCAST:
        return nccl->ncclBroadcast(in, out, bytes, ncclUint8, c->root, team, rank->stream);
    case COLLECTIVE_ALL_REDUCE:
        return nccl->ncclAllReduce(in, out, count, type, op, team, rank->stream);
    case COLLECTIVE_REDUCE_SCATTER:
        return nccl->ncclReduceScatter(in, out, count, type, op, team, rank->stream);
    case COLLECTIVE_REDUCE:
        return nccl->ncclReduce(in, out, count, type, op, c->root, team, rank->stream);
    default: return enqueue_flows(nccl, rank, post, part);
    }
}

static ncclResult_t enqueue_routes(const Nccl *nccl, const Rank *rank, const Post *post)
{
    const Collective *c = post->collective;
    ncclResult_t result = ncclSuccess;
    for (int at = 0; at < c->route_count && !nccl_failed(result); at++) {
        const Route *route = &c->routes[at];
        if (route->bytes && route->source == post_position(post))
            result = nccl->ncclSend(route_input(post, route), (size_t)route->bytes, ncclUint8,
                                    route->target, rank->communicator, rank->stream);
        if (route->bytes && route->target == post_position(post) && !nccl_failed(result))
            result = nccl->ncclRecv(route_output(post, route), (size_t)route->bytes, ncclUint8,
                                    route->source, rank->communicator, rank->stream);
    }
    return result;
}

ncclResult_t nccl_enqueue(const Nccl *nccl, const Rank *rank, const Post *post)
{
    ncclResult_t result = enqueue_routes(nccl, rank, post);
    for (int part = 0; part < post->collective->part_count && !nccl_failed(result); part++)
        if (post->collective->parts[part].chunk_bytes)
            result = enqueue_part(nccl, rank, post, part);
    return result;
}
