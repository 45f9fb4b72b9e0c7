#include "daemon/server/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/replay/replay.h"
#include "daemon/server/close_reason.h"
#include "daemon/spans/copy.h"

#define STACK_SIZE HPU_MIB
/* Ingest comes first when the cores are busy. */
#define NICENESS 5
/* Span statistics of this size take the loop about a millisecond to summarise. */
#define LARGE_STATE_BYTES (128 * HPU_KIB)
/* How often a thread that waits for its client looks whether it has been evicted. */
#define LOOK_MS 50

struct hpu_worker {
    const struct hpu_command *command;
    struct hpu_query query;
    struct hpu_view *views;                /* Their texts and analyses are owned. */
    const struct hpu_analysis **originals; /* For each view, if its fold is borrowed. */
    struct hpu_allowance *allowance;
    int fd;
    int wake_fd;
    _Atomic uint64_t blocked_since_ns, delayed_ns;
    struct hpu_error eviction; /* Written before `evicted` is set. */
    atomic_bool borrowing, evicted, done;
    bool hung_up;
};

static char *copy_or_null(const char *text)
{
    return text ? hpu_strdup(text) : NULL;
}

size_t hpu_worker_copy_bytes(const struct hpu_query *query)
{
    size_t bytes = 0;

    for (size_t i = 0; i < query->view_count; i++)
        if (query->views[i].analysis->record_type != HPU_RECORD_EVENT)
            bytes += hpu_span_copy_bytes(query->views[i].analysis->fold);
    return bytes >= LARGE_STATE_BYTES ? bytes : 0;
}

static void fill_copies(struct hpu_worker *worker)
{
    for (size_t i = 0; i < worker->query.view_count; i++)
        if (worker->originals[i])
            hpu_span_copy_fill(worker->views[i].analysis->fold, worker->originals[i]->fold);
}

static void copy_views(struct hpu_worker *worker, const struct hpu_query *query)
{
    worker->views = hpu_alloc(query->view_count, sizeof *worker->views);
    worker->originals = hpu_alloc(query->view_count, sizeof(struct hpu_analysis *));
    for (size_t i = 0; i < query->view_count; i++) {
        struct hpu_view *view = &worker->views[i];

        *view = query->views[i];
        view->name = hpu_strdup(view->name);
        view->directory = copy_or_null(view->directory);
        view->problem = copy_or_null(view->problem);
        if (view->analysis->record_type == HPU_RECORD_EVENT) {
            view->analysis = hpu_analysis_copy(view->analysis);
        } else {
            worker->originals[i] = view->analysis;
            view->analysis = hpu_span_copy_begin(view->analysis);
        }
    }
    worker->query.views = worker->views;
    worker->borrowing = hpu_worker_copy_bytes(query) > 0;
    if (!worker->borrowing)
        fill_copies(worker);
}

static void free_views(struct hpu_worker *worker)
{
    for (size_t i = 0; i < worker->query.view_count; i++) {
        hpu_free((char *)worker->views[i].name);
        hpu_free((char *)worker->views[i].directory);
        hpu_free((char *)worker->views[i].problem);
        hpu_analysis_free((struct hpu_analysis *)worker->views[i].analysis);
    }
    hpu_free(worker->views);
}

void hpu_worker_free(struct hpu_worker *worker)
{
    if (worker->fd >= 0)
        close(worker->fd);
    hpu_free(worker->originals);
    hpu_free(worker);
}

static bool client_is_there(const struct hpu_worker *worker)
{
    struct pollfd client = {.fd = worker->fd, .events = POLLOUT};

    poll(&client, 1, 0);
    return !(client.revents & (POLLHUP | POLLERR));
}

static bool await_client(struct hpu_worker *worker)
{
    struct pollfd client = {.fd = worker->fd, .events = POLLOUT};

    worker->blocked_since_ns = hpu_now_ns();
    while (!worker->evicted && poll(&client, 1, LOOK_MS) == 0)
        continue;
    worker->delayed_ns += hpu_worker_blocked_ns(worker);
    worker->blocked_since_ns = 0;
    return !(client.revents & (POLLHUP | POLLERR));
}

static int drain(void *context, struct hpu_buf *out, struct hpu_error *err)
{
    struct hpu_worker *worker = context;
    bool there = !worker->hung_up && (out->size > 0 || client_is_there(worker));
    size_t at = 0;

    while (there && at < out->size && !worker->evicted) {
        ssize_t sent = send(worker->fd, out->data + at, out->size - at, MSG_NOSIGNAL);

        if (sent >= 0)
            at += (size_t)sent;
        else
            there = (errno == EAGAIN || errno == EINTR) && await_client(worker);
    }
    if (there && worker->evicted) {
        hpu_send_close_reason(worker->fd, out, at, &worker->eviction);
        there = false;
    }
    out->size = 0;
    worker->hung_up = !there;
    if (there)
        hpu_meter_wait(0);
    return there ? hpu_allowance_check(worker->allowance, err)
                 : hpu_fail(err, "the client has left");
}

/* An answer about one IOp, or about a cluster, is on the clock under which that ran. */
static int take_own_clocks(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_request *request = query->request;

    if (request->params.freq_mhz > 0 ||
        (request->iop == HPU_NONE && strcmp(request->command, "cluster") != 0))
        return 0;
    for (const struct hpu_view *view = query->views; view < query->views + query->view_count;
         view++) {
        double mhz = 0;

        if (view->analysis->earlier.count > 0 && hpu_replay_find_clock(query, view, &mhz, err) < 0)
            return -1;
        if (isnan(mhz) && request->retime)
            return hpu_fail_as(err, HPU_FAULT_USAGE,
                               "the clock of %s changed in this range: narrow it with --since and "
                               "--until, or give --freq-mhz",
                               view->name);
        if (mhz > 0) /* The analysis is this thread's own copy. */
            ((struct hpu_analysis *)view->analysis)->params.freq_mhz = mhz;
    }
    return 0;
}

static void run(void *argument)
{
    struct hpu_worker *worker = argument;
    struct hpu_answer *answer = &worker->query.answer;
    const int wake_fd = worker->wake_fd; /* The worker is freed once it is done. */
    struct hpu_error err;

    /* A writer may be waiting for the copy, so it is made before this turns nice. */
    hpu_meter_use(&worker->allowance->meter);
    if (worker->borrowing) {
        fill_copies(worker);
        worker->borrowing = false;
        eventfd_write(wake_fd, 1);
    }
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, 0) + NICENESS);
    answer->drain = drain;
    answer->context = worker;

    bool failed = hpu_answer_check(answer, &err) < 0 || take_own_clocks(&worker->query, &err) < 0 ||
                  worker->command->run(&worker->query, &err) < 0;
    hpu_answer_finish(answer, failed ? &err : NULL);
    hpu_buf_fini(&answer->out);
    free_views(worker);
    hpu_meter_use(NULL);
    worker->done = true;
    eventfd_write(wake_fd, 1);
}

struct hpu_worker *hpu_worker_start(const struct hpu_command *command,
                                    const struct hpu_query *query, struct hpu_allowance *allowance,
                                    int fd, int wake_fd, struct hpu_error *err)
{
    uv_thread_t thread;
    const uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, STACK_SIZE};
    struct hpu_worker *worker = hpu_alloc(1, sizeof *worker);

    worker->command = command;
    worker->query = *query;
    worker->allowance = allowance;
    worker->wake_fd = wake_fd;
    hpu_meter_use(&allowance->meter);
    copy_views(worker, query);
    hpu_meter_use(NULL);
    worker->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (worker->fd >= 0 && (errno = -uv_thread_create_ex(&thread, &options, run, worker)) == 0) {
        pthread_detach(thread);
        return worker;
    }
    hpu_error_set_errno(err, "the daemon cannot start the query");
    err->fault = HPU_FAULT_BUSY;
    free_views(worker);
    hpu_worker_free(worker);
    return NULL;
}

bool hpu_worker_borrows(const struct hpu_worker *worker, const struct hpu_analysis *analysis)
{
    bool concerned = !analysis;

    for (size_t i = 0; i < worker->query.view_count; i++)
        concerned |= worker->originals[i] == analysis;
    return concerned && worker->borrowing;
}

void hpu_worker_cancel(struct hpu_worker *worker, const struct hpu_error *reason)
{
    if (!reason) {
        shutdown(worker->fd, SHUT_RDWR);
        return;
    }
    worker->eviction = *reason;
    worker->evicted = true;
}

uint64_t hpu_worker_delayed_ns(const struct hpu_worker *worker)
{
    return worker->delayed_ns;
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
