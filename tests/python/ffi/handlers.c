/* Handlers as a user would write them, against jaxlib's header. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xla/ffi/api/c_api.h>

XLA_FFI_Handler ramp, describe, complain, later, make_counter, count;

#define CALL(frame, service, ...)                                                                  \
    (frame)->api->XLA_FFI_##service(                                                               \
        &(XLA_FFI_##service##_Args){XLA_FFI_##service##_Args_STRUCT_SIZE, NULL, __VA_ARGS__})

/* XLA asks this of a handler when it is registered for the CPU. */
static int is_asked_version(const XLA_FFI_CallFrame *frame)
{
    if (!frame->extension_start)
        return 0;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL,
                                                  XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    return 1;
}

/* Adds to each element its position in memory. A second result tells if it worked in place. */
XLA_FFI_Error *ramp(XLA_FFI_CallFrame *frame)
{
    if (is_asked_version(frame))
        return NULL;
    const XLA_FFI_Buffer *x = frame->args.args[0], *y = frame->rets.rets[0];
    int64_t size = 1;
    for (int d = 0; d < x->rank; d++)
        size *= x->dims[d];
    for (int64_t at = 0; at < size; at++)
        ((float *)y->data)[at] = ((float *)x->data)[at] + (float)at;
    if (frame->rets.size > 1)
        *(char *)((XLA_FFI_Buffer *)frame->rets.rets[1])->data = (char)(x->data == y->data);
    return NULL;
}

static void print_element(FILE *out, XLA_FFI_DataType type, const void *data, size_t at)
{
    switch (type) {
    case XLA_FFI_DataType_PRED: fprintf(out, "bool %d", ((const char *)data)[at]); break;
    case XLA_FFI_DataType_S8: fprintf(out, "s8 %d", ((const int8_t *)data)[at]); break;
    case XLA_FFI_DataType_S32: fprintf(out, "s32 %d", ((const int32_t *)data)[at]); break;
    case XLA_FFI_DataType_S64: fprintf(out, "s64 %ld", ((const int64_t *)data)[at]); break;
    case XLA_FFI_DataType_U64: fprintf(out, "u64 %lu", ((const uint64_t *)data)[at]); break;
    case XLA_FFI_DataType_F32: fprintf(out, "f32 %g", ((const float *)data)[at]); break;
    case XLA_FFI_DataType_F64: fprintf(out, "f64 %g", ((const double *)data)[at]); break;
    default: fprintf(out, "?");
    }
}

static void print_attributes(FILE *out, const XLA_FFI_Attrs *attrs)
{
    for (int at = 0; at < attrs->size; at++) {
        fprintf(out, "%.*s(", (int)attrs->names[at]->len, attrs->names[at]->ptr);
        const XLA_FFI_Scalar *scalar = attrs->attrs[at];
        const XLA_FFI_Array *array = attrs->attrs[at];
        const XLA_FFI_ByteSpan *string = attrs->attrs[at];
        switch (attrs->types[at]) {
        case XLA_FFI_AttrType_SCALAR: print_element(out, scalar->dtype, scalar->value, 0); break;
        case XLA_FFI_AttrType_STRING: fwrite(string->ptr, 1, string->len, out); break;
        case XLA_FFI_AttrType_DICTIONARY: print_attributes(out, attrs->attrs[at]); break;
        case XLA_FFI_AttrType_ARRAY:
            for (size_t item = 0; item < array->size; item++) {
                print_element(out, array->dtype, array->data, item);
                fputc(',', out);
            }
        }
        fputc(')', out);
    }
}

/* Writes the types of its arguments, and its attributes, as text. */
XLA_FFI_Error *describe(XLA_FFI_CallFrame *frame)
{
    if (is_asked_version(frame))
        return NULL;
    const XLA_FFI_Buffer *text = frame->rets.rets[0];
    FILE *out = fmemopen(text->data, (size_t)text->dims[0], "w");
    for (int at = 0; at < frame->args.size; at++) {
        const XLA_FFI_Buffer *argument = frame->args.args[at];
        for (int d = 0; d < argument->rank; d++)
            fprintf(out, "%ldx", argument->dims[d]);
        fprintf(out, "%d ", argument->dtype);
    }
    print_attributes(out, &frame->attrs);
    fclose(out);
    return NULL;
}

XLA_FFI_Error *complain(XLA_FFI_CallFrame *frame)
{
    XLA_FFI_Error *error =
        CALL(frame, Error_Create, "the moon is full", XLA_FFI_Error_Code_INVALID_ARGUMENT);
#if XLA_FFI_API_MINOR >= 5 /* the services that came later must have their say */
    XLA_FFI_Error_GetDetails_Args details = {XLA_FFI_Error_GetDetails_Args_STRUCT_SIZE, NULL,
                                             error};
    XLA_FFI_CustomOptions_Get_Args options = {XLA_FFI_CustomOptions_Get_Args_STRUCT_SIZE, NULL,
                                              frame->ctx};
    frame->api->XLA_FFI_Error_GetDetails(&details);
    if (details.errc != XLA_FFI_Error_Code_INVALID_ARGUMENT ||
        frame->api->XLA_FFI_CustomOptions_Get(&options) || options.attrs->size ||
        CALL(frame, InvokeContext_FindExtension, frame->ctx, 1))
        return NULL;
#endif
    return error;
}

static void *finish(void *context)
{
    XLA_FFI_CallFrame frame = *(XLA_FFI_CallFrame *)context;
    const float *x = ((XLA_FFI_Buffer *)frame.args.args[0])->data;
    if (*x < 0) {
        CALL(&frame, Future_SetError, frame.future, complain(&frame));
    } else {
        ramp(&frame);
        CALL(&frame, Future_SetAvailable, frame.future);
    }
    return NULL;
}

/* Does what `ramp` does, on a thread of its own, or fails there if the first element is negative.
 */
XLA_FFI_Error *later(XLA_FFI_CallFrame *frame)
{
    XLA_FFI_Future_Create_Args request = {XLA_FFI_Future_Create_Args_STRUCT_SIZE, NULL, NULL};
    frame->api->XLA_FFI_Future_Create(&request);
    frame->future = request.future;
    pthread_t thread;
    pthread_create(&thread, NULL, finish, frame);
    pthread_detach(thread);
    return NULL;
}

int live_counters;

static void free_counter(void *counter)
{
    free(counter);
    live_counters--;
}

XLA_FFI_TypeId counter_id;
XLA_FFI_TypeInfo counter_info = {XLA_FFI_TypeInfo_STRUCT_SIZE, NULL, free_counter};

XLA_FFI_Error *make_counter(XLA_FFI_CallFrame *frame)
{
    if (is_asked_version(frame))
        return NULL;
    live_counters++;
    return CALL(frame, State_Set, frame->ctx, frame->stage, &counter_id, calloc(1, sizeof(int)));
}

/* Gives the number of times that this call site has run. */
XLA_FFI_Error *count(XLA_FFI_CallFrame *frame)
{
    if (is_asked_version(frame))
        return NULL;
    XLA_FFI_State_Get_Args request = {.struct_size = XLA_FFI_State_Get_Args_STRUCT_SIZE,
                                      .ctx = frame->ctx,
                                      .stage = XLA_FFI_ExecutionStage_INSTANTIATE,
                                      .type_id = &counter_id};
    XLA_FFI_Error *error = frame->api->XLA_FFI_State_Get(&request);
    if (!error)
        *(int *)((XLA_FFI_Buffer *)frame->rets.rets[0])->data = ++*(int *)request.state;
    return error;
}
