#include "daemon/server/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

#define STACK_SIZE HPU_MIB
/* Ingest comes first when the cores are busy. */
#define NICENESS 5

struct hpu_worker {
    uv_thread_t thread;
    const struct hpu_command *command;
    struct hpu_query query;
    struct hpu_view *views; /* Their texts and analyses are owned. */
    int fd;
    uv_async_t *wake;
    _Atomic uint64_t blocked_since_ns;
    atomic_bool done;
};

static char *copy_or_null(const char *text)
{
    return text ? hpu_strdup(text) : NULL;
}

static void copy_views(struct hpu_worker *worker, const struct hpu_query *query)
{
    worker->views = hpu_alloc(query->view_count, sizeof *worker->views);
    for (size_t i = 0; i < query->view_count; i++) {
        struct hpu_view *view = &worker->views[i];

        *view = query->views[i];
        view->name = hpu_strdup(view->name);
        view->directory = copy_or_null(view->directory);
        view->problem = copy_or_null(view->problem);
        view->analysis = hpu_analysis_copy(view->analysis);
    }
    worker->query.views = worker->views;
}

static void release(struct hpu_worker *worker)
{
    for (size_t i = 0; i < worker->query.view_count; i++) {
        free((char *)worker->views[i].name);
        free((char *)worker->views[i].directory);
        free((char *)worker->views[i].problem);
        hpu_analysis_free((struct hpu_analysis *)worker->views[i].analysis);
    }
    if (worker->fd >= 0)
        close(worker->fd);
    free(worker->views);
    free(worker);
}

static bool client_is_there(const struct hpu_worker *worker, int wait_ms)
{
    struct pollfd client = {.fd = worker->fd, .events = POLLOUT};

    poll(&client, 1, wait_ms);
    return !(client.revents & (POLLHUP | POLLERR));
}

static int drain(void *context, struct hpu_buf *out, struct hpu_error *err)
{
    struct hpu_worker *worker = context;
    bool there = out->size > 0 || client_is_there(worker, 0);

    for (size_t at = 0; there && at < out->size;) {
        ssize_t sent = send(worker->fd, out->data + at, out->size - at, MSG_NOSIGNAL);

        if (sent >= 0) {
            at += (size_t)sent;
        } else if ((there = errno == EAGAIN || errno == EINTR)) {
            worker->blocked_since_ns = hpu_now_ns();
            there = client_is_there(worker, -1);
            worker->blocked_since_ns = 0;
        }
    }
    out->size = 0;
    return there ? 0 : hpu_fail(err, "the client has left");
}

static void run(void *argument)
{
    struct hpu_worker *worker = argument;
    struct hpu_answer *answer = &worker->query.answer;
    struct hpu_error err;

    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    answer->drain = drain;
    answer->context = worker;
    hpu_answer_finish(answer, worker->command->run(&worker->query, &err) < 0 ? &err : NULL);
    hpu_buf_fini(&answer->out);
    worker->done = true;
    uv_async_send(worker->wake);
}

struct hpu_worker *hpu_worker_start(const struct hpu_command *command,
                                    const struct hpu_query *query, int fd, uv_async_t *wake,
                                    struct hpu_error *err)
{
    const uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, STACK_SIZE};
    struct hpu_worker *worker = hpu_alloc(1, sizeof *worker);

    worker->command = command;
    worker->query = *query;
    worker->wake = wake;
    copy_views(worker, query);
    worker->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (worker->fd >= 0 &&
        (errno = -uv_thread_create_ex(&worker->thread, &options, run, worker)) == 0)
        return worker;
    hpu_error_set_errno(err, "the daemon cannot start the query");
    err->fault = HPU_FAULT_BUSY;
    release(worker);
    return NULL;
}

void hpu_worker_cancel(struct hpu_worker *worker)
{
    shutdown(worker->fd, SHUT_RDWR);
}

uint64_t hpu_worker_blocked_ns(const struct hpu_worker *worker)
{
    uint64_t since_ns = worker->blocked_since_ns;

    return since_ns ? hpu_now_ns() - since_ns : 0;
}

bool hpu_worker_is_done(const struct hpu_worker *worker)
{
    return worker->done;
}

void hpu_worker_join(struct hpu_worker *worker)
{
    uv_thread_join(&worker->thread);
    release(worker);
}
