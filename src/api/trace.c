/* plait.h: traces. */
#include "api/handles.h"

#include "runtime/observe.h"

plait_status plait_trace_start(plait_client *client, const char *path, plait_error *error)
{
    REQUIRE(client);
    REQUIRE(path);
    Error cause;
    return api_finish(client_trace_to((Client *)client, path, &cause), &cause, error);
}

plait_status plait_trace_stop(plait_client *client, plait_error *error)
{
    REQUIRE(client);
    Error cause;
    return api_finish(client_trace_to((Client *)client, NULL, &cause), &cause, error);
}
