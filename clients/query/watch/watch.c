#include "clients/query/watch/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"

#define SHORTEST_INTERVAL_NS (10 * HPU_MS)

static uint64_t interval_ns = HPU_SECOND, sample_limit = HPU_NONE, every_epoch;
static volatile sig_atomic_t interrupted;

static int parse_interval(const char *text, void *target, struct hpu_error *err)
{
    /* A bare number is in seconds, as for watch(1). */
    char *time = hpu_format("%s%s%s", *text == '.' ? "0" : "", text,
                            text[strspn(text, "0123456789.")] ? "" : "s");
    const int result = hpu_parse_duration(time, target, err);

    hpu_free(time);
    if (result == 0 && *(uint64_t *)target < SHORTEST_INTERVAL_NS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the shortest is 10ms");
    return result;
}

const struct hpu_option hpu_watch_options[] = {
    HPU_OPTION("interval", "TIME", parse_interval, &interval_ns, "between samples (default 1s)"),
    HPU_OPTION("count", "N", hpu_parse_positive, &sample_limit, "stop after N samples"),
    HPU_OPTION("every", "N", hpu_parse_positive, &every_epoch,
               "print each Nth epoch of a run as it ends"),
    {.name = NULL},
};

static void interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static struct timespec time_until(uint64_t deadline_ns)
{
    const uint64_t now_ns = hpu_now_ns(), left_ns = deadline_ns - HPU_MIN(now_ns, deadline_ns);

    return (struct timespec){(time_t)(left_ns / HPU_SECOND), (long)(left_ns % HPU_SECOND)};
}

/* After a pause, carries on from now instead of catching up. */
static uint64_t next_deadline(uint64_t deadline_ns)
{
    const uint64_t now_ns = hpu_now_ns();

    return deadline_ns + interval_ns > now_ns ? deadline_ns + interval_ns : now_ns + interval_ns;
}

/* Signals get through only inside ppoll, so none is missed just before it. */
static void show(struct hpu_watch *watch, struct hpu_watch_screen *screen, const sigset_t *open)
{
    struct pollfd keys = {.fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN};
    uint64_t deadline_ns = hpu_now_ns() + interval_ns, samples = 1;

    while (!interrupted && !(keys.revents & ~POLLIN) && hpu_watch_screen_update(screen)) {
        const struct timespec timeout = time_until(deadline_ns);

        ppoll(&keys, 1, &timeout, open);
        if (hpu_now_ns() < deadline_ns)
            continue;
        if (samples++ == sample_limit)
            break;
        hpu_watch_sample(watch);
        deadline_ns = next_deadline(deadline_ns);
    }
}

/* Returns false if the terminal cannot show it. */
static bool show_on_screen(struct hpu_watch *watch)
{
    sigset_t held, open;

    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGWINCH);
    sigprocmask(SIG_BLOCK, &held, &open);

    struct hpu_watch_screen *screen = hpu_watch_screen_open(watch);
    const bool possible = screen != NULL;
    if (possible) {
        signal(SIGINT, interrupt);
        signal(SIGTERM, interrupt);
        show(watch, screen, &open);
        hpu_watch_screen_close(screen);
    }
    sigprocmask(SIG_SETMASK, &open, NULL);
    return possible;
}

static int print_sample(struct hpu_watch *watch)
{
    struct hpu_buf line = {0};

    if (every_epoch)
        hpu_watch_put_epochs(&line, watch, every_epoch);
    else if (watch->session->style.format == HPU_AS_JSON)
        hpu_watch_put_json(&line, watch);
    else
        hpu_watch_put_line(&line, watch);

    const int result = hpu_file_write_all(STDOUT_FILENO, line.data, line.size);
    hpu_buf_fini(&line);
    return result;
}

static int print_lines(struct hpu_watch *watch, struct hpu_error *err)
{
    uint64_t deadline_ns = hpu_now_ns();

    for (uint64_t samples = 1; print_sample(watch) == 0; samples++) {
        if (samples == sample_limit)
            return 0;
        deadline_ns = next_deadline(deadline_ns);

        const struct timespec timeout = time_until(deadline_ns);
        /* Asking for no event still reports a reader that has left. */
        if (ppoll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, &timeout, NULL) > 0)
            return 0;
        hpu_watch_sample(watch);
    }
    return errno == EPIPE ? 0 : hpu_fail_errno(err, "cannot write the output");
}

int hpu_watch_run(struct hpu_session *session, struct hpu_error *err)
{
    const struct hpu_style *style = &session->style;
    struct hpu_watch watch = {.session = session, .client.fd = -1, .interval_ns = interval_ns};
    int status = 0;

    if (style->format != HPU_AS_TABLE && style->format != HPU_AS_JSON)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the formats of watch are table and json");
    if (hpu_socket_await(session->socket, err) < 0)
        return -1;
    hpu_watch_sample(&watch);
    if (!hpu_watch_is_up(&watch)) {
        *err = watch.problem;
        status = -1;
    } else if (every_epoch || style->format == HPU_AS_JSON || !style->terminal.present ||
               !show_on_screen(&watch)) {
        status = print_lines(&watch, err);
    }
    hpu_watch_fini(&watch);
    return status;
}
