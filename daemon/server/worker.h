/* The thread that runs one command and writes its answer to the client.
 *
 * It has a low priority, so on a busy machine it can stand still for tens of milliseconds, and the
 * loop must never wait for it. That is why it is not joined, and why it wakes the loop through an
 * eventfd: libuv spins until a caller of uv_async_send has returned. */
#pragma once

#include <uv.h>

#include "daemon/answer/query.h"
#include "daemon/server/allowance.h"

struct hpu_worker;

/* What the copies of the query's streams will take, if the loop should not make them; else 0. */
size_t hpu_worker_copy_bytes(const struct hpu_query *query);

/* Copies the query's views, and duplicates `fd`, so that it shares nothing with the loop but the
 * request and the allowance, which must outlive it, and for a moment what it borrows. Writes to
 * `wake_fd` when it has given that back, and when it is done. NULL on failure. */
struct hpu_worker *hpu_worker_start(const struct hpu_command *command,
                                    const struct hpu_query *query, struct hpu_allowance *allowance,
                                    int fd, int wake_fd, struct hpu_error *err);

/* Whether it still reads this analysis, or any if that is NULL. */
bool hpu_worker_borrows(const struct hpu_worker *worker, const struct hpu_analysis *analysis);

/* Ends the command at its next message or frame. It tells the client `reason`, unless NULL. */
void hpu_worker_cancel(struct hpu_worker *worker, const struct hpu_error *reason);

/* How long it has been waiting for the client to read; 0 if it is not. */
uint64_t hpu_worker_blocked_ns(const struct hpu_worker *worker);
/* The same for all earlier waits together. */
uint64_t hpu_worker_delayed_ns(const struct hpu_worker *worker);
bool hpu_worker_is_done(const struct hpu_worker *worker);

/* Once it is done. */
void hpu_worker_free(struct hpu_worker *worker);
