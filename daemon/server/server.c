#include "daemon/server/server.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/version.h"
#include "daemon/server/connection.h"
#include "daemon/server/ingest.h"
#include "daemon/server/pending_query.h"

#define TICK_MS 100
/* Descriptors: the daemon's own, and the most that one connection keeps open with its files. */
#define OWN_DESCRIPTORS 24
#define CONNECTION_DESCRIPTORS 3

static void collect_jobs(struct hpu_server *server)
{
    struct hpu_recorder *recorder = server->streams.recorder;

    for (struct hpu_job *job = recorder ? hpu_recorder_collect(recorder) : NULL, *next; job;
         job = next) {
        if (job->action == HPU_JOB_DELETE)
            hpu_state_copies_await(&server->copies, NULL);

        struct hpu_stream *stream = hpu_streams_job_done(&server->streams, job);

        next = job->next;
        if (stream && stream->writer)
            hpu_ingest_report(stream->writer);
        job->unfinished &= stream && !stream->deleting && !server->stopping;
        if (job->unfinished)
            hpu_stream_prune_further(stream, job);
        hpu_pending_queries_job_done(server, job);
        hpu_job_free(job);
    }
}

static void on_rested(uv_timer_t *timer)
{
    hpu_pending_queries_tend(timer->loop->data);
}

static void tend(struct hpu_server *server)
{
    collect_jobs(server);
    hpu_state_copies_tend(&server->copies, on_rested);
    hpu_pending_queries_tend(server);
    hpu_connections_tend(server);
    for (size_t i = 0; i < server->streams.count; i++)
        hpu_stream_tend(server->streams.all[i]);
}

static void on_wake(uv_async_t *wake)
{
    tend(wake->loop->data);
}

static void on_workers(uv_poll_t *workers, int status, int events)
{
    struct hpu_server *server = workers->loop->data;

    (void)status, (void)events;
    eventfd_read(server->workers_fd, &(eventfd_t){0});
    tend(server);
}

static void wake_loop(void *server)
{
    uv_async_send(&((struct hpu_server *)server)->wake);
}

static void on_tick(uv_timer_t *timer)
{
    struct hpu_server *server = timer->loop->data;
    uint64_t now_ns = hpu_now_ns();

    tend(server);
    if (server->watchdog_ns && now_ns - server->petted_ns >= server->watchdog_ns / 4) {
        sd_notify(0, "WATCHDOG=1");
        server->petted_ns = now_ns;
    }
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Writers hear that their last records are on disk before their connections close. */
static void stop(struct hpu_server *server)
{
    if (server->stopping)
        return;
    server->stopping = true;
    sd_notify(0, "STOPPING=1");
    hpu_pending_queries_cancel(server);
    hpu_streams_stop(&server->streams);
    collect_jobs(server);
    hpu_listener_unlink(&server->listener);
    while (!TAILQ_EMPTY(&server->connections))
        hpu_connection_close(TAILQ_FIRST(&server->connections), NULL);
    uv_walk(&server->loop, close_handle, NULL);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    stop(handle->loop->data);
}

static void lend_byte(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char byte;

    (void)handle, (void)suggested;
    *buffer = uv_buf_init(&byte, 1);
}

static void on_parent(uv_stream_t *parent, ssize_t size, const uv_buf_t *buffer)
{
    (void)buffer;
    if (size < 0)
        stop(parent->loop->data);
}

static void on_connection(uv_stream_t *socket, int status)
{
    if (status == 0)
        hpu_connection_accept(socket->loop->data);
}

/* At the limit of descriptors libuv drops clients in silence, so that limit is never reached. */
static size_t connection_limit(const struct hpu_config *config)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);

    size_t spare =
        HPU_MAX(limit.rlim_cur, OWN_DESCRIPTORS + 2 * CONNECTION_DESCRIPTORS) - OWN_DESCRIPTORS;
    return HPU_MIN(config->connection_limit, spare / CONNECTION_DESCRIPTORS);
}

/* The other half of what the process may have is for ingest, and for what no meter sees. */
static size_t query_memory_limit(const struct hpu_config *config)
{
    const uint64_t of_group = uv_get_constrained_memory();
    uint64_t most = uv_get_total_memory();
    struct rlimit space, data;

    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    most = most ? most : UINT64_MAX;
    most = of_group ? HPU_MIN(most, of_group) : most;
    most = HPU_MIN(most, space.rlim_cur);
    most = HPU_MIN(most, data.rlim_cur) / 2;
    if (config->query_memory_bytes <= most)
        return config->query_memory_bytes;
    if (!config->is_private)
        hpu_log("queries share %zu MiB, half of the memory that this process may have",
                (size_t)(most / HPU_MIB));
    return most;
}

static void watch_signals(struct hpu_server *server)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct sigaction hangup;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigaction(SIGHUP, NULL, &hangup);
    for (size_t i = 0; i < HPU_COUNT(numbers); i++) {
        uv_signal_init(&server->loop, &server->signals[i]);
        if (numbers[i] != SIGHUP || hangup.sa_handler != SIG_IGN) /* As under nohup. */
            uv_signal_start(&server->signals[i], on_signal, numbers[i]);
    }
}

static int start(struct hpu_server *server, struct hpu_error *err)
{
    const struct hpu_config *config = server->config;
    uint64_t watchdog_us = 0;
    int status;

    watch_signals(server);
    uv_idle_init(&server->loop, &server->turns);
    uv_timer_init(&server->loop, &server->timer);
    uv_timer_start(&server->timer, on_tick, TICK_MS, TICK_MS);
    uv_timer_init(&server->loop, &server->copies.rest);
    uv_pipe_init(&server->loop, &server->socket, 0);
    uv_pipe_init(&server->loop, &server->parent, 0);
    if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        server->watchdog_ns = watchdog_us * HPU_US;

    /* Clients that come during recovery wait in the socket's backlog. */
    if (hpu_listener_open(&server->listener, config->socket_path, err) < 0)
        return -1;
    if ((server->workers_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return hpu_fail_errno(err, "cannot serve %s", config->socket_path);
    if ((status = uv_async_init(&server->loop, &server->wake, on_wake)) < 0 ||
        (status = uv_poll_init(&server->loop, &server->workers, server->workers_fd)) < 0 ||
        (status = uv_poll_start(&server->workers, UV_READABLE, on_workers)) < 0 ||
        (status = uv_pipe_open(&server->socket, server->listener.fd)) < 0 ||
        (status = uv_listen((uv_stream_t *)&server->socket, SOMAXCONN, on_connection)) < 0)
        return hpu_fail(err, "cannot serve %s: %s", config->socket_path, uv_strerror(status));
    if (config->is_private &&
        (uv_guess_handle(STDIN_FILENO) != UV_NAMED_PIPE ||
         uv_pipe_open(&server->parent, STDIN_FILENO) < 0 ||
         uv_read_start((uv_stream_t *)&server->parent, lend_byte, on_parent) < 0))
        return hpu_fail(err, "--private needs a pipe on standard input");
    return hpu_streams_open(&server->streams, config, wake_loop, server, err);
}

static void announce(const struct hpu_server *server)
{
    const struct hpu_config *config = server->config;

    sd_notify(0, "READY=1");
    if (config->is_private) {
        puts("ready");
        fflush(stdout);
        return;
    }
    hpu_log("version %s is listening at %s; %s%s", HPU_VERSION,
            server->listener.path ? server->listener.path : "systemd's socket",
            config->data_dir ? "recording to " : "not recording",
            config->data_dir ? config->data_dir : "");
}

int hpu_server_run(const struct hpu_config *config, struct hpu_error *err)
{
    struct hpu_server server = {.config = config};
    int status = uv_loop_init(&server.loop);

    if (status < 0)
        return hpu_fail(err, "cannot start the event loop: %s", uv_strerror(status));
    server.loop.data = &server;
    server.started_ns = hpu_now_ns();
    server.connection_limit = connection_limit(config);
    hpu_query_memory_init(&server.query_memory, query_memory_limit(config));
    TAILQ_INIT(&server.connections);
    TAILQ_INIT(&server.pending_queries);

    int result = start(&server, err);
    if (result == 0)
        announce(&server);
    else
        stop(&server);
    uv_run(&server.loop, UV_RUN_DEFAULT);
    hpu_state_copies_fini(&server.copies);
    hpu_streams_close(&server.streams);
    if (uv_loop_close(&server.loop) < 0 && result == 0)
        return hpu_fail(err, "the event loop still had work when it ended");
    return result;
}
