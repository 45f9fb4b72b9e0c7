/* What a command works with: the parsed command line, and a daemon to ask. With --file that is a
 * private one, which already holds the files. */
#pragma once

#include "clients/common/private_daemon.h"
#include "clients/common/render/render.h"
#include "proto/record.h"

struct hpu_session {
    struct hpu_request request; /* As the command line asks; `streams` names the files' too. */
    struct hpu_style style;
    bool unit_given;
    char **operands; /* Those after the command, unless they are streams or files. */
    size_t operand_count;

    const char *socket; /* NULL for the default one. */
    struct hpu_list files;
    struct hpu_private_reading reading;
    const char *pattern;
    bool cluster;             /* The streams or files are the boards of one machine. */
    struct hpu_list programs; /* To name IOps after, as the session starts. */

    struct hpu_client client; /* Opened by the first query. */
    struct hpu_private daemon;
    char *file_streams[HPU_LIST_LIMIT]; /* Owned; one for each of `files`. */
    size_t repeated_name;               /* As hpu_name_files returns it. */
};

void hpu_session_init(struct hpu_session *session);
void hpu_session_fini(struct hpu_session *session);

/* Reads the files and programs, if any. Returns 0, an exit status whose reason has been logged, or
 * -1. */
int hpu_session_start(struct hpu_session *session, struct hpu_error *err);

/* Fails if writing to `path` would change one of its files or programs. */
int hpu_session_spare_inputs(const struct hpu_session *session, const char *path,
                             struct hpu_error *err);

/* As hpu_client_query and hpu_result_fetch, on the session's own connection. */
int hpu_session_query(struct hpu_session *session, const struct hpu_request *request,
                      const struct hpu_receiver *receiver, void *context, struct hpu_error *err);
int hpu_session_fetch(struct hpu_session *session, const struct hpu_request *request,
                      struct hpu_result *result, struct hpu_error *err);

/* A further connection to the same daemon, which the caller closes. Any thread may call this. */
int hpu_session_connect(const struct hpu_session *session, struct hpu_client *client,
                        struct hpu_error *err);
