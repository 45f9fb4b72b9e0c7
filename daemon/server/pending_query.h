/* A query on its way to an answer.
 *
 * If the live state can answer it quickly, that happens at once, on the loop. Otherwise it becomes
 * a pending query: it waits until the recorder has written all that came before it, if it reads the
 * capture, then for a free thread and for memory, and that thread writes straight to the client's
 * socket. The loop leaves the connection alone meanwhile, so a slow reader holds back only its own
 * thread. */
#pragma once

#include "daemon/server/connection.h"

#define HPU_QUERY_THREADS 16
#define HPU_REPLAY_THREADS 64 /* The most for one of those. */

/* Answers the connection's message, or starts to. */
void hpu_pending_query_begin(struct hpu_connection *connection);

/* Its connection is closing. The thread, if it has one, ends soon and on its own. Returns whether
 * it has one, which then tells the client `reason`, unless that is NULL. */
bool hpu_pending_query_cancel(struct hpu_pending_query *pending, const struct hpu_error *reason);

/* Whether its client has stopped reading. */
bool hpu_pending_query_is_stuck(const struct hpu_pending_query *pending);

void hpu_pending_queries_job_done(struct hpu_server *server, const struct hpu_job *job);
/* Starts those that can start, and ends those that are done. */
void hpu_pending_queries_tend(struct hpu_server *server);
/* Cancels all, and waits for their threads. */
void hpu_pending_queries_cancel(struct hpu_server *server);
