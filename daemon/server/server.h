/* The event loop, and all that it owns. */
#pragma once

#include <sys/queue.h>
#include <uv.h>

#include "daemon/server/allowance.h"
#include "daemon/server/listener.h"
#include "daemon/server/state_copies.h"
#include "daemon/server/streams.h"

struct hpu_pending_query;

struct hpu_server {
    const struct hpu_config *config;
    uv_loop_t loop;
    uv_pipe_t socket;
    uv_pipe_t parent; /* A private daemon's standard input. */
    uv_signal_t signals[3];
    uv_timer_t timer;
    uv_async_t wake; /* From the recorder, and from the loop itself. */
    int workers_fd;  /* From queries' threads. Never closed: one may write to it after its end. */
    uv_poll_t workers;
    uv_idle_t turns; /* Active while a connection waits for its next turn. */
    struct hpu_listener listener;

    struct hpu_streams streams;
    TAILQ_HEAD(, hpu_connection) connections; /* The longest silent first. */
    size_t connection_count, connection_limit;
    size_t queued_bytes;                             /* Of output, to all of them. */
    TAILQ_HEAD(, hpu_pending_query) pending_queries; /* The oldest first. */
    size_t query_threads; /* Running, or promised to a query that waits for memory. */
    struct hpu_query_memory query_memory;
    struct hpu_state_copies copies;

    uint64_t started_ns, watchdog_ns, petted_ns;
    bool stopping;
};

/* Serves until a signal asks it to stop. */
int hpu_server_run(const struct hpu_config *config, struct hpu_error *err);
