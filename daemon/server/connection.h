/* One client: reading its messages, taking turns with the others, and writing to it.
 *
 * A connection is not read while its answer is being made or is still unsent, nor, if it is a
 * writer, while the recorder is behind. So a client can hold one answer and one message at most,
 * and a fast writer waits in its own socket. */
#pragma once

#include "daemon/server/server.h"
#include "proto/message.h"

/* For a client that is not a writer. */
#define HPU_REQUEST_LIMIT (128 * HPU_KIB)
/* For all clients together. Past it, those that have read nothing for longest are closed. */
#define HPU_OUTPUT_LIMIT (64 * HPU_MIB)

struct hpu_connection {
    uv_pipe_t pipe; /* Its close callback frees the connection. */
    TAILQ_ENTRY(hpu_connection) link;
    struct hpu_server *server;
    uid_t user;
    pid_t process;

    struct hpu_buf input;
    size_t consumed; /* Of `input`. */
    struct hpu_message message;
    size_t queued_bytes;
    const struct hpu_buf *last_queued; /* Valid while `queued_bytes` is not 0. */

    struct hpu_stream *stream;         /* The one that it writes, if any. */
    struct hpu_pending_query *pending; /* Its query, while that is not done. */
    bool greeted, reading, closed;
    bool has_read; /* A full buffer, just now. */
    bool yielded;  /* It has had its turn in this round of the loop. */
    bool held;     /* It waits for the recorder, or for a copy of its state. */
    bool input_ended;
};

void hpu_connection_accept(struct hpu_server *server);

/* Tells the client why, if `reason` is not NULL. */
void hpu_connection_close(struct hpu_connection *connection, const struct hpu_error *reason);

/* Takes over the buffer. */
void hpu_connection_send(struct hpu_connection *connection, struct hpu_buf *bytes);

/* Goes on with it in the next round, if nothing then holds it back. */
void hpu_connection_yield(struct hpu_connection *connection);

/* Lets writers go on that waited for the recorder or for a copy of its state. */
void hpu_connections_tend(struct hpu_server *server);
