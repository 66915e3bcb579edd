/* Compiles only if Plait's declarations agree with the header that jaxlib ships. */
#include "ffi/abi.h"

#include <xla/ffi/api/c_api.h>

#define FIELD(Ours, ours, Theirs, theirs)                                                          \
    _Static_assert(offsetof(Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs) &&                   \
                       FFI_SIZE(Ours, ours) == FFI_SIZE(XLA_FFI_##Theirs, theirs),                 \
                   #Ours "." #ours)
#define LAST(Ours, ours, Theirs, theirs)                                                           \
    FIELD(Ours, ours, Theirs, theirs);                                                             \
    _Static_assert(FFI_SIZE(Ours, ours) == XLA_FFI_##Theirs##_STRUCT_SIZE, #Ours)
#define VALUE(ours, theirs) _Static_assert((int)(ours) == (int)XLA_FFI_##theirs, #ours)
#define SERVICE(ours, theirs) FIELD(FfiApi, ours, Api, XLA_FFI_##theirs)

VALUE(FFI_MAJOR, API_MAJOR);
_Static_assert(FFI_MINOR >= XLA_FFI_API_MINOR, "a handler may ask for a service that we lack");
VALUE(FFI_CANCELLED, Error_Code_CANCELLED);
VALUE(FFI_INVALID_ARGUMENT, Error_Code_INVALID_ARGUMENT);
VALUE(FFI_RESOURCE_EXHAUSTED, Error_Code_RESOURCE_EXHAUSTED);
VALUE(FFI_FAILED_PRECONDITION, Error_Code_FAILED_PRECONDITION);
VALUE(FFI_UNIMPLEMENTED, Error_Code_UNIMPLEMENTED);
VALUE(FFI_INSTANTIATE, ExecutionStage_INSTANTIATE);
VALUE(FFI_EXECUTE, ExecutionStage_EXECUTE);
VALUE(FFI_BUFFER, ArgType_BUFFER);
VALUE(FFI_BUFFER, RetType_BUFFER);
VALUE(FFI_ARRAY, AttrType_ARRAY);
VALUE(FFI_DICTIONARY, AttrType_DICTIONARY);
VALUE(FFI_SCALAR, AttrType_SCALAR);
VALUE(FFI_STRING, AttrType_STRING);

FIELD(FfiString, chars, ByteSpan, ptr);
FIELD(FfiString, length, ByteSpan, len);
FIELD(FfiScalar, element, Scalar, dtype);
FIELD(FfiScalar, value, Scalar, value);
FIELD(FfiArray, element, Array, dtype);
FIELD(FfiArray, count, Array, size);
FIELD(FfiArray, data, Array, data);
FIELD(FfiBuffer, element, Buffer, dtype);
FIELD(FfiBuffer, data, Buffer, data);
FIELD(FfiBuffer, rank, Buffer, rank);
LAST(FfiBuffer, dims, Buffer, dims);
FIELD(FfiBuffers, count, Args, size);
FIELD(FfiBuffers, kinds, Args, types);
LAST(FfiBuffers, items, Args, args);
FIELD(FfiBuffers, count, Rets, size);
FIELD(FfiBuffers, kinds, Rets, types);
LAST(FfiBuffers, items, Rets, rets);
FIELD(FfiDictionary, count, Attrs, size);
FIELD(FfiDictionary, kinds, Attrs, types);
FIELD(FfiDictionary, names, Attrs, names);
LAST(FfiDictionary, values, Attrs, attrs);
FIELD(FfiFrame, api, CallFrame, api);
FIELD(FfiFrame, context, CallFrame, ctx);
FIELD(FfiFrame, stage, CallFrame, stage);
FIELD(FfiFrame, arguments, CallFrame, args);
FIELD(FfiFrame, results, CallFrame, rets);
LAST(FfiFrame, attributes, CallFrame, attrs);
FIELD(FfiFrame, future, CallFrame, future);

FIELD(FfiErrorCreate, message, Error_Create_Args, message);
FIELD(FfiErrorCreate, code, Error_Create_Args, errc);
FIELD(FfiErrorUse, error, Error_Destroy_Args, error);
FIELD(FfiState, context, State_Set_Args, ctx);
FIELD(FfiState, stage, State_Set_Args, stage);
FIELD(FfiState, type_id, State_Set_Args, type_id);
FIELD(FfiState, state, State_Set_Args, state);
FIELD(FfiState, type_id, State_Get_Args, type_id);
FIELD(FfiState, state, State_Get_Args, state);
FIELD(FfiAllocate, size, DeviceMemory_Allocate_Args, size);
FIELD(FfiAllocate, alignment, DeviceMemory_Allocate_Args, alignment);
FIELD(FfiAllocate, data, DeviceMemory_Allocate_Args, data);
FIELD(FfiFree, data, DeviceMemory_Free_Args, data);
FIELD(FfiSchedule, task, ThreadPool_Schedule_Args, task);
FIELD(FfiSchedule, data, ThreadPool_Schedule_Args, data);
FIELD(FfiFutureUse, future, Future_Create_Args, future);
FIELD(FfiFutureUse, future, Future_SetAvailable_Args, future);
FIELD(FfiFutureUse, error, Future_SetError_Args, error);
FIELD(FfiQuery, thread_count, ThreadPool_NumThreads_Args, num_threads);
FIELD(FfiQuery, run_id, RunId_Get_Args, run_id);
FIELD(FfiQuery, device, DeviceOrdinal_Get_Args, device_ordinal);

FIELD(FfiApi, version, Api, api_version);
FIELD(FfiApi, version.minor, Api, api_version.minor_version);
FIELD(FfiApi, internal, Api, internal_api);
SERVICE(create_error, Error_Create);
SERVICE(destroy_error, Error_Destroy);
SERVICE(register_handler, Handler_Register);
SERVICE(get_stream, Stream_Get);
SERVICE(register_type, Type_Register);
SERVICE(set_state, State_Set);
SERVICE(get_state, State_Get);
SERVICE(allocate, DeviceMemory_Allocate);
SERVICE(free, DeviceMemory_Free);
SERVICE(schedule, ThreadPool_Schedule);
SERVICE(count_threads, ThreadPool_NumThreads);
SERVICE(create_future, Future_Create);
SERVICE(complete_future, Future_SetAvailable);
SERVICE(fail_future, Future_SetError);
SERVICE(get_run_id, RunId_Get);
SERVICE(get_device, DeviceOrdinal_Get);

#if XLA_FFI_API_MINOR < 5
FIELD(FfiErrorUse, message, Error_GetMessage_Args, message);
SERVICE(get_details, Error_GetMessage);
SERVICE(get_user_data, ExecutionContext_Get);
#else
FIELD(FfiErrorUse, message, Error_GetDetails_Args, message);
LAST(FfiErrorUse, code, Error_GetDetails_Args, errc);
LAST(FfiQuery, options, CustomOptions_Get_Args, attrs);
LAST(FfiFindExtension, extension, InvokeContext_FindExtension_Args, extension);
SERVICE(get_details, Error_GetDetails);
SERVICE(get_user_data, InvokeContext_Get);
SERVICE(find_extension, InvokeContext_FindExtension);
LAST(FfiApi, get_options, Api, XLA_FFI_CustomOptions_Get);
#endif
