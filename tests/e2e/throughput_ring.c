/* An application beside a board. The test plays both in real time, so it knows when each IOp ran.
 */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/support/exported.h"
#include "tests/support/feeding.h"
#include "tests/support/peer.h"

SUITE(throughput_ring);

#define IOPS 30
#define RECORD_SIZE 16

struct truth {
    uint64_t start_ns[IOPS]; /* Times of day. */
    uint64_t late_ns;        /* The longest that a record took to reach the ring. */
};

static uint64_t ns_of(uint64_t cycles)
{
    return cycles * 5 / 2;
}

static struct truth play(struct events events, const char *ring)
{
    const struct hpu_text records = encode_events(events, HPU_ENCODE_B16);
    struct hputrace *app = hputrace_new_spans("app");
    const int fd = open(ring, O_WRONLY | O_CLOEXEC);
    struct truth truth = {0};
    size_t iops = 0;

    cr_assert_eq(hputrace_open(app), 0);
    hputrace_begin(app, "decrypt");

    const uint64_t origin_ns = hpu_wall_ns();
    for (size_t i = 0; i < events.count; i++) {
        const struct hpu_event *event = &events.at[i];
        const uint64_t due_ns = origin_ns + ns_of(event->time), now_ns = hpu_wall_ns();

        if (now_ns < due_ns)
            hpu_sleep_ns(due_ns - now_ns);
        if (i == 0 || event->sync_id != event[-1].sync_id) {
            truth.start_ns[iops++] = due_ns;
            hputrace_end(app);
            hputrace_begin(app, "wait for the board");
        }
        cr_assert_eq(write(fd, records.data + i * RECORD_SIZE, RECORD_SIZE), RECORD_SIZE);

        const uint64_t written_ns = hpu_wall_ns();
        truth.late_ns = HPU_MAX(truth.late_ns, written_ns - HPU_MIN(due_ns, written_ns));
        if (i + 1 == events.count || event->sync_id != event[1].sync_id) {
            hputrace_end(app);
            hputrace_begin(app, "decrypt");
        }
    }
    hputrace_end(app);
    cr_assert_eq(hputrace_close(app), 0, "%s", hputrace_error(app));
    hputrace_free(app);
    close(fd);
    return truth;
}

static double number_at(yajl_val object, const char *key)
{
    return member(object, key)->u.number.d;
}

static void assert_placed(const char *path, const struct truth *truth)
{
    yajl_val file = parse_json(read_file(path, NULL)), events = member(file, "traceEvents");
    const int64_t base_ns = member(file, "baseTimeNanoseconds")->u.number.i;
    size_t found = 0;

    for (size_t i = 0; i < events->u.array.len; i++) {
        yajl_val event = events->u.array.values[i];
        yajl_val error =
            yajl_tree_get(event, (const char *[]){"args", "uncertainty_us", NULL}, yajl_t_number);

        if (error) {
            const double true_us = (double)((int64_t)truth->start_ns[found++] - base_ns) / 1000;
            const double off_us = fabs(number_at(event, "ts") - true_us);

            cr_assert_leq(off_us, error->u.number.d + (double)truth->late_ns / 1000);
        }
    }
    cr_assert_eq(found, IOPS);
}

Test(throughput_ring, the_idle_time_lies_where_the_application_sleeps)
{
    const char *ring = scratch("ring"), *timeline = scratch("both.json");
    struct hpu_model_config config = hpu_model_defaults();

    config.gap = 16000000; /* 40 ms. */
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--ring", ring, "--iops=0");

    const struct events events = model_events(config, "add", 8, IOPS);
    struct process *feed = start(ARGS("hputrace-feed", "--stream=board", "--device", ring));
    EVENTUALLY(*stream_cell("streams", "board", "state"));

    char since[HPU_TIMESTAMP_SIZE], until[HPU_TIMESTAMP_SIZE];
    hpu_text_of_time(hpu_wall_ns(), since);

    const struct truth truth = play(events, ring);
    hpu_text_of_time(hpu_wall_ns(), until);
    succeeded(stop(feed, SIGTERM));

    yajl_val answer = QUERY("throughput", "--app", "app", "--since", since, "--until", until);
    yajl_val phases = member(member(answer, "sections"), "phases");
    const double share =
        cell_real(phases, find_row(phases, "name", "decrypt"), "idle") / total_real(phases, "idle");

    cr_assert_geq(share, 0.9, "%g, with records up to %ju ns late", share,
                  (uintmax_t)truth.late_ns);
    cr_assert_float_eq(total_real(phases, "idle"), cell_real(answer, 0, "time"),
                       total_real(answer, "time") / 1000);
    assert_contains(scalar_text(member(member(answer, "totals"), "verdict")), "in 'decrypt'");
    RUN_OK("hputrace-query", "export", "--stream=board", "--stream=app", "--to=chrome", "-o",
           timeline);
    assert_placed(timeline, &truth);
}
