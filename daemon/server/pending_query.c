#include "daemon/server/pending_query.h"

#include "base/clock.h"
#include "daemon/server/naming.h"
#include "daemon/server/removal.h"
#include "daemon/server/worker.h"

/* A client that reads nothing for this long gives up its thread or memory if another needs it. */
#define STUCK_NS (500 * HPU_MS)
/* One that reads a little at a time must not keep others from memory for good either. */
#define SLOW_NS (30 * HPU_SECOND)
/* What a thread is allowed from its start, besides copies of span statistics. */
#define FIRST_BYTES HPU_MIB

struct hpu_pending_query {
    TAILQ_ENTRY(hpu_pending_query) link;
    struct hpu_connection *connection; /* NULL once it is cancelled. */
    struct hpu_request request;
    const struct hpu_command *command; /* NULL for names, prune and delete. */
    struct hpu_naming naming;
    struct hpu_removal removal;
    struct hpu_catalogue *names; /* Held: as they were when it was asked. */
    char default_stream[HPU_STREAM_NAME_SIZE];
    uint64_t awaited_job;
    bool has_place; /* Among the threads, and with that an allowance. */
    struct hpu_allowance allowance;
    struct hpu_worker *worker; /* NULL until it starts. */
};

static int check_records(const char *command, const struct hpu_view *view, struct hpu_error *err)
{
    if (hpu_command_named(command)->scope == HPU_ONE_HPU_STREAM &&
        view->analysis->record_type != HPU_RECORD_EVENT)
        return hpu_fail(err, "'%s' needs HPU events, and stream %s holds spans; try 'summary'",
                        command, view->name);
    return 0;
}

/* The application's own stream is often the last written, and is not the one meant. */
static struct hpu_stream *find_board(const struct hpu_streams *streams, struct hpu_stream *latest)
{
    struct hpu_stream *board = NULL;

    for (size_t i = 0; i < streams->count; i++) {
        struct hpu_stream *stream = streams->all[i];

        if (hpu_stream_view(stream).analysis->record_type == HPU_RECORD_EVENT &&
            (!board || stream->ledger.latest_wall_ns >= board->ledger.latest_wall_ns))
            board = stream;
    }
    return board ? board : latest;
}

/* Fills `streams`, which has room for all of them and for a full list. Returns how many. */
static int find_streams(struct hpu_server *server, const struct hpu_pending_query *pending,
                        struct hpu_stream **streams, struct hpu_error *err)
{
    const struct hpu_list *names = &pending->request.streams;
    enum hpu_scope scope =
        hpu_command_scope(hpu_command_named(pending->request.command), &pending->request);
    size_t count = HPU_MAX(names->count, 1);

    if (scope != HPU_SOME_STREAMS && scope != HPU_ALL_STREAMS && count > 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' takes one stream", pending->request.command);
    if (scope == HPU_ALL_STREAMS && names->count == 0) {
        for (size_t i = 0; i < server->streams.count; i++)
            streams[i] = server->streams.all[i];
        return (int)server->streams.count;
    }
    for (size_t i = 0; i < count; i++)
        if (!(streams[i] = hpu_streams_find(&server->streams, names->items[i], err)))
            return -1;
    if (!pending->request.app)
        return (int)count;
    if (names->count == 0)
        streams[0] = find_board(&server->streams, streams[0]);
    streams[count] = hpu_streams_find(&server->streams, pending->request.app, err);
    return streams[count] ? (int)count + 1 : hpu_error_wrap(err, "--app");
}

/* Another stream may be the last written by the time that the query runs. */
static void fix_default_stream(struct hpu_pending_query *pending, const struct hpu_query *query)
{
    struct hpu_list *names = &pending->request.streams;

    if (names->count > 0 || hpu_command_named(pending->request.command)->scope == HPU_ALL_STREAMS)
        return;
    stpcpy(pending->default_stream, query->views->name);
    names->items[names->count++] = pending->default_stream;
}

/* The streams as they are now. The caller finishes `subject` in any case. */
struct subject {
    struct hpu_stream **streams;
    struct hpu_view *views;
    struct hpu_query query;
};

static int subject_init(struct subject *subject, struct hpu_server *server,
                        const struct hpu_pending_query *pending, struct hpu_error *err)
{
    const struct hpu_config *config = server->config;
    size_t room = server->streams.count + pending->request.streams.count + 2;

    subject->streams = hpu_alloc(room, sizeof(struct hpu_stream *));
    subject->views = hpu_alloc(room, sizeof *subject->views);
    subject->query = (struct hpu_query){
        .request = &pending->request,
        .views = subject->views,
        .daemon = {.uptime_ns = hpu_now_ns() - server->started_ns,
                   .data_dir = config->data_dir,
                   .retain_size = config->retention.size_bytes,
                   .retain_ns = config->retention.age_ns,
                   .connections = server->connection_count,
                   .queries = server->query_threads,
                   .query_memory = server->query_memory.limit_bytes,
                   .query_memory_used = server->query_memory.used_bytes,
                   .replay_threads =
                       (unsigned)HPU_MIN(server->config->replay_threads, HPU_REPLAY_THREADS)},
        .answer.request = &pending->request,
    };

    int count = find_streams(server, pending, subject->streams, err);
    for (int i = 0; i < count; i++) {
        subject->views[subject->query.view_count++] = hpu_stream_view(subject->streams[i]);
        subject->views[i].names = pending->names;
        subject->views[i].trials = &server->streams.trials->memory;
        subject->views[i].owner = subject->streams[i]->ledger.owner;
        if (i == 0 && check_records(pending->request.command, &subject->views[i], err) < 0)
            return -1;
    }
    return count < 0 ? -1 : hpu_command_check(&pending->request, err);
}

static void subject_fini(struct subject *subject)
{
    hpu_free(subject->streams);
    hpu_free(subject->views);
}

static void discard(struct hpu_pending_query *pending)
{
    if (pending->connection) {
        pending->connection->pending = NULL;
        hpu_connection_yield(pending->connection);
    }
    hpu_request_fini(&pending->request);
    hpu_catalogue_release(pending->names);
    hpu_free(pending);
}

static void reply(struct hpu_pending_query *pending, struct hpu_answer *answer,
                  const struct hpu_error *error)
{
    hpu_answer_finish(answer, error);
    hpu_connection_send(pending->connection, &answer->out);
}

static void refuse(struct hpu_pending_query *pending, const struct hpu_error *error)
{
    reply(pending, &(struct hpu_answer){0}, error);
}

/* Returns 0 if answered, and 1 if it needs a thread. What it will read is then on its way to disk.
 */
static int answer_or_prepare(struct hpu_server *server, struct hpu_pending_query *pending,
                             struct hpu_error *err)
{
    const struct hpu_command *command = pending->command;
    struct subject subject;
    int result = subject_init(&subject, server, pending, err);

    if (result == 0)
        fix_default_stream(pending, &subject.query);
    if (result == 0 && command->needs_capture && command->needs_capture(&subject.query)) {
        for (size_t i = 0; i < subject.query.view_count; i++)
            hpu_stream_flush(subject.streams[i], false);
        pending->awaited_job = server->streams.submitted;
        result = server->streams.recorder
                     ? 1
                     : hpu_fail_as(err, HPU_FAULT_NO_CAPTURE,
                                   "this query needs the capture, and the daemon keeps only "
                                   "statistics (--no-record)");
    } else if (result == 0 && command->needs_capture && hpu_worker_copy_bytes(&subject.query)) {
        result = 1;
    } else if (result == 0) {
        reply(pending, &subject.query.answer, command->run(&subject.query, err) < 0 ? err : NULL);
    }
    subject_fini(&subject);
    return result;
}

static int prepare(struct hpu_server *server, struct hpu_pending_query *pending,
                   struct hpu_error *err)
{
    const struct hpu_connection *connection = pending->connection;
    const struct hpu_message *message = &connection->message;

    if (hpu_request_unpack(message->body, message->size, &pending->request, err) < 0)
        return -1;
    if (strcmp(pending->request.command, "names") == 0) {
        pending->naming = (struct hpu_naming){.streams = &server->streams,
                                              .user = connection->user,
                                              .wake_fd = server->workers_fd,
                                              .answer.request = &pending->request};
        hpu_naming_prepare(&pending->naming);
        return hpu_command_check(&pending->request, err) < 0 ? -1 : 1;
    }
    pending->names = hpu_catalogue_hold(server->streams.names.catalogue);
    if (hpu_removal_is(pending->request.command) && !server->streams.recorder)
        hpu_state_copies_await(&server->copies,
                               NULL); /* With no files, a stream is freed at once. */
    if (hpu_removal_is(pending->request.command))
        return hpu_command_check(&pending->request, err) < 0 ||
                       hpu_removal_begin(&pending->removal, &server->streams, &pending->request,
                                         connection->user, err) < 0
                   ? -1
                   : 1;
    if (!(pending->command = hpu_command_find(pending->request.command, err)))
        return -1;
    return answer_or_prepare(server, pending, err);
}

void hpu_pending_query_begin(struct hpu_connection *connection)
{
    struct hpu_server *server = connection->server;
    struct hpu_pending_query *pending = hpu_alloc(1, sizeof *pending);
    struct hpu_error err;

    pending->connection = connection;
    int result = prepare(server, pending, &err);
    if (result < 0)
        refuse(pending, &err);
    if (result <= 0) {
        discard(pending);
        return;
    }
    connection->pending = pending;
    if (!pending->command)
        pending->awaited_job = server->streams.submitted;
    TAILQ_INSERT_TAIL(&server->pending_queries, pending, link);
    uv_async_send(&server->wake);
}

bool hpu_pending_query_cancel(struct hpu_pending_query *pending, const struct hpu_error *reason)
{
    pending->connection->pending = NULL;
    pending->connection = NULL;
    if (pending->worker)
        hpu_worker_cancel(pending->worker, reason);
    return pending->worker;
}

bool hpu_pending_query_is_stuck(const struct hpu_pending_query *pending)
{
    return pending->worker && hpu_worker_blocked_ns(pending->worker) > STUCK_NS;
}

void hpu_pending_queries_job_done(struct hpu_server *server, const struct hpu_job *job)
{
    struct hpu_pending_query *pending;

    TAILQ_FOREACH (pending, &server->pending_queries, link) {
        if (pending->command || pending->awaited_job != server->streams.completed)
            continue;
        if (job->unfinished)
            pending->awaited_job = server->streams.submitted;
        else
            hpu_removal_job_done(&pending->removal, job);
    }
}

/* Returns 0 whether it has started or must still wait. */
static int start_worker(struct hpu_server *server, struct hpu_pending_query *pending,
                        const struct hpu_query *query, struct hpu_error *err)
{
    size_t copy_bytes = hpu_worker_copy_bytes(query);
    uv_os_fd_t fd;

    if (!hpu_allowance_try(&pending->allowance, FIRST_BYTES + copy_bytes) ||
        (copy_bytes && !hpu_state_copies_may_start(&server->copies)))
        return 0;
    if (hpu_allowance_check(&pending->allowance, err) < 0)
        return -1;
    uv_fileno((uv_handle_t *)&pending->connection->pipe, &fd);
    pending->worker =
        hpu_worker_start(pending->command, query, &pending->allowance, fd, server->workers_fd, err);
    if (pending->worker && copy_bytes)
        hpu_state_copies_add(&server->copies, pending->worker);
    return pending->worker ? 0 : -1;
}

/* Returns whether it has been refused. */
static bool try_to_start(struct hpu_server *server, struct hpu_pending_query *pending)
{
    struct subject subject;
    struct hpu_error err;
    bool refused = subject_init(&subject, server, pending, &err) < 0 ||
                   start_worker(server, pending, &subject.query, &err) < 0;

    if (refused)
        refuse(pending, &err);
    subject_fini(&subject);
    return refused;
}

static void evict(struct hpu_pending_query *pending, const char *needed)
{
    struct hpu_error reason;

    hpu_error_set(&reason, HPU_FAULT_BUSY,
                  "the answer was cut short: it was not being read, and another query needed its "
                  "%s; write it to a file first, or add --limit",
                  needed);
    hpu_connection_close(pending->connection, &reason);
}

/* One at a time, since the thread that is on its way out may be all that is needed. */
static void evict_one_stuck(struct hpu_server *server)
{
    struct hpu_pending_query *pending, *oldest = NULL;

    TAILQ_FOREACH (pending, &server->pending_queries, link) {
        if (!hpu_pending_query_is_stuck(pending))
            continue;
        if (!pending->connection)
            return;
        oldest = oldest ? oldest : pending;
    }
    if (oldest)
        evict(oldest, "thread");
}

static bool keeps_others_from_memory(const struct hpu_pending_query *pending)
{
    return (hpu_pending_query_is_stuck(pending) ||
            hpu_worker_delayed_ns(pending->worker) > SLOW_NS) &&
           hpu_allowance_is_awaited(&pending->allowance);
}

/* A change that was asked for is made even if its client has left. */
static bool advance_naming(struct hpu_pending_query *pending)
{
    struct hpu_naming *naming = &pending->naming;

    if (!hpu_naming_advance(naming))
        return false;
    hpu_answer_finish(&naming->answer, naming->failed ? &naming->error : NULL);
    if (pending->connection)
        hpu_connection_send(pending->connection, &naming->answer.out);
    else
        hpu_buf_fini(&naming->answer.out);
    return true;
}

/* Returns whether it is over. */
static bool advance(struct hpu_server *server, struct hpu_pending_query *pending)
{
    if (pending->naming.streams)
        return advance_naming(pending);
    if (pending->worker && pending->connection && keeps_others_from_memory(pending))
        evict(pending, "memory");
    if (pending->worker)
        return hpu_worker_is_done(pending->worker);
    if (!pending->connection)
        return true;
    if (server->streams.completed < pending->awaited_job)
        return false;
    if (!pending->command) {
        struct hpu_answer answer = {.request = &pending->request};

        reply(pending, &answer, hpu_removal_answer(&pending->removal, &answer));
        return true;
    }
    if (!pending->has_place && server->query_threads < HPU_QUERY_THREADS) {
        server->query_threads++;
        pending->has_place = true;
        hpu_allowance_init(&pending->allowance, &server->query_memory);
    }
    if (pending->has_place)
        return try_to_start(server, pending);
    evict_one_stuck(server);
    return false;
}

static void finish(struct hpu_server *server, struct hpu_pending_query *pending)
{
    if (pending->worker) {
        hpu_state_copies_forget(&server->copies, pending->worker);
        hpu_worker_free(pending->worker);
    }
    if (pending->has_place) {
        hpu_allowance_fini(&pending->allowance);
        server->query_threads--;
        if (!server->stopping) /* An older query may be waiting for either. */
            uv_async_send(&server->wake);
    }
    TAILQ_REMOVE(&server->pending_queries, pending, link);
    discard(pending);
}

void hpu_pending_queries_tend(struct hpu_server *server)
{
    for (struct hpu_pending_query *pending = TAILQ_FIRST(&server->pending_queries), *next; pending;
         pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (advance(server, pending))
            finish(server, pending);
    }
}

void hpu_pending_queries_cancel(struct hpu_server *server)
{
    struct hpu_pending_query *pending;

    TAILQ_FOREACH (pending, &server->pending_queries, link)
        if (pending->connection)
            hpu_connection_close(pending->connection, NULL);
    /* In no fixed order: a thread may be waiting for the memory of any other. */
    for (; !TAILQ_EMPTY(&server->pending_queries); hpu_sleep_ns(HPU_MS))
        hpu_pending_queries_tend(server);
}
