#include "clients/query/cli/session.h"

#include <stdio.h>

#include "clients/common/outfile.h"
#include "clients/query/cli/stream_names.h"
#include "clients/query/names/name.h"

void hpu_session_init(struct hpu_session *session)
{
    *session = (struct hpu_session){.style.unit = HPU_IN_US, .client.fd = -1};
    hpu_request_init(&session->request, NULL);
}

void hpu_session_fini(struct hpu_session *session)
{
    hpu_client_close(&session->client);
    hpu_private_stop(&session->daemon);
    for (size_t i = 0; i < session->files.count; i++)
        hpu_free(session->file_streams[i]);
}

/* Adds what only the client knows to an answer. */
static int add_warnings(const struct hpu_session *session, const struct hpu_receiver *receiver,
                        void *context, struct hpu_error *err)
{
    struct hpu_warning warning = {.code = "repeated-name", .count = 1};

    if (!session->repeated_name || !receiver->warning)
        return 0;
    snprintf(warning.message, sizeof warning.message,
             "%.600s would have the name of an earlier file, so it is called %s",
             session->files.items[session->repeated_name],
             session->file_streams[session->repeated_name]);
    return receiver->warning(context, &warning, err);
}

static int load_app(struct hpu_session *session, struct hpu_error *err)
{
    const char *path = session->request.app;

    if (!path)
        return 0;
    session->request.app = "(app)";
    return hpu_private_feed(&session->daemon, path, session->request.app,
                            &(struct hpu_private_reading){0}, err);
}

static int load_files(struct hpu_session *session, struct hpu_error *err)
{
    struct hpu_list *streams = &session->request.streams;
    const bool picked = streams->count > 0;

    if (session->files.count == 0)
        return 0;
    session->repeated_name =
        hpu_name_files(&session->files, session->pattern, session->file_streams);
    if (hpu_private_start(&session->daemon, err) < 0)
        return -1;
    session->socket = session->daemon.socket;
    for (size_t i = 0; i < session->files.count; i++) {
        const int status = hpu_private_feed(&session->daemon, session->files.items[i],
                                            session->file_streams[i], &session->reading, err);

        if (status != 0)
            return status;
        if (!picked)
            streams->items[streams->count++] = session->file_streams[i];
    }
    return load_app(session, err);
}

int hpu_session_start(struct hpu_session *session, struct hpu_error *err)
{
    const int status = load_files(session, err);

    return status != 0 ? status : hpu_name_programs(session, err);
}

int hpu_session_connect(const struct hpu_session *session, struct hpu_client *client,
                        struct hpu_error *err)
{
    return hpu_client_open(client, session->socket, 0, err);
}

static int stay_connected(struct hpu_session *session, struct hpu_error *err)
{
    return session->client.fd < 0 ? hpu_session_connect(session, &session->client, err) : 0;
}

int hpu_session_query(struct hpu_session *session, const struct hpu_request *request,
                      const struct hpu_receiver *receiver, void *context, struct hpu_error *err)
{
    if (stay_connected(session, err) < 0)
        return -1;
    return hpu_client_query(&session->client, request, receiver, context, err) < 0
               ? -1
               : add_warnings(session, receiver, context, err);
}

int hpu_session_fetch(struct hpu_session *session, const struct hpu_request *request,
                      struct hpu_result *result, struct hpu_error *err)
{
    *result = (struct hpu_result){0};
    if (stay_connected(session, err) < 0)
        return -1;
    return hpu_result_fetch(result, &session->client, request, err) < 0
               ? -1
               : add_warnings(session, &hpu_result_receiver, result, err);
}

int hpu_session_spare_inputs(const struct hpu_session *session, const char *path,
                             struct hpu_error *err)
{
    if (hpu_outfile_spare_inputs(path, &session->files, err) < 0)
        return -1;
    return hpu_outfile_spare_inputs(path, &session->programs, err);
}
