/* The thread that runs one command over the capture and writes its answer to the client. */
#pragma once

#include <uv.h>

#include "daemon/answer/query.h"

struct hpu_worker;

/* Copies the query's views, and duplicates `fd`, so that it shares nothing with the loop but the
 * request, which must outlive it. Sends to `wake` when it is done. NULL on failure. */
struct hpu_worker *hpu_worker_start(const struct hpu_command *command,
                                    const struct hpu_query *query, int fd, uv_async_t *wake,
                                    struct hpu_error *err);

/* Shuts the client's socket, which ends the command at its next row or frame. */
void hpu_worker_cancel(struct hpu_worker *worker);

/* How long it has been waiting for the client to read; 0 if it is not. */
uint64_t hpu_worker_blocked_ns(const struct hpu_worker *worker);
bool hpu_worker_is_done(const struct hpu_worker *worker);

/* Waits for it, and frees it. */
void hpu_worker_join(struct hpu_worker *worker);
