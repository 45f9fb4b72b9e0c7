/* Timing a program live, from C and from Python. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "tests/support/peer.h"

SUITE(timing);

#define ASK(...) QUERY(__VA_ARGS__, "--unit", "ns")
#define MS INT64_C(1000000)
#define DAWN INT64_C(1750000000000000001)

static struct hputrace *open_timing(void)
{
    struct hputrace *trace = hputrace_new_spans("s");

    cr_assert(hputrace_set_socket(trace, scratch("socket")) == 0 &&
              hputrace_set(trace, HPUTRACE_PATIENCE_MS, 60000) == 0 && hputrace_open(trace) == 0);
    return trace;
}

static void close_timing(struct hputrace *trace)
{
    cr_assert_eq(hputrace_close(trace), 0, "%s", hputrace_error(trace));
    hputrace_free(trace);
}

/* The first on PATH may lack the distribution's packages. */
static struct process *start_python(const char *script, const char *argument)
{
    return start(
        ARGS("env", "PYTHONPATH=clients/python", python_with("msgpack"), "-B", script, argument));
}

static struct process *start_scenario(const char *name)
{
    return start_python("tests/python/scenarios.py", name);
}

/* Four epochs of ten batches, each 200 ms with 32 samples. Validation takes 100 ms times the
 * epoch's number, and the run has a second to spare: 10 s in all. scenarios.py does the same. */
static void train_on_paper(struct hputrace *trace)
{
    int64_t now = DAWN;

    hputrace_run_begin_at(trace, now);
    for (int64_t epoch = 1; epoch <= 4; epoch++) {
        hputrace_epoch_begin_at(trace, now);
        for (int batch = 0; batch < 10; batch++) {
            hputrace_batch_begin_at(trace, now);
            hputrace_begin_at(trace, "forward", "Model", "cpu", now);
            hputrace_begin_at(trace, "layer", NULL, NULL, now + 10 * MS);
            hputrace_end_at(trace, now + 40 * MS);
            hputrace_end_at(trace, now + 50 * MS);
            hputrace_batch_end_at(trace, 32, now += 200 * MS);
        }
        hputrace_epoch_end_at(trace, now += epoch * 100 * MS);
    }
    hputrace_epoch_begin_at(trace, now); /* Neither of these ends. */
    hputrace_batch_begin_at(trace, now);
    hputrace_run_end_at(trace, now + 1000 * MS);
}

static void assert_paper_figures(void)
{
    yajl_val epochs = QUERY("steps", "--by", "epoch", "--unit", "ms");
    yajl_val work = QUERY("summary", "--by", "name,type,category", "--unit", "ms");
    static const struct {
        const char *name;
        double value;
    } totals[] = {{"total_time", 10000},   {"batches", 40},    {"batches_per_second", 4},
                  {"samples", 1280},       {"batch_avg", 200}, {"samples_per_second", 128},
                  {"time_per_batch", 250}, {"epochs", 4},      {"epoch_min", 2100},
                  {"epoch_avg", 2250},     {"epoch_max", 2400}};

    for (size_t i = 0; i < HPU_COUNT(totals); i++)
        cr_assert_eq(total_real(epochs, totals[i].name), totals[i].value, "%s", totals[i].name);
    assert_column(epochs, "epoch", "1 2 3 4");
    assert_column(epochs, "duration", "2100 2200 2300 2400");
    assert_column(epochs, "batch_avg", "200 200 200 200");
    assert_column(epochs, "samples", "320 320 320 320");
    cr_assert_eq(warning_count(epochs, "unbalanced"), 2);
    assert_column(work, "type", "Model null");
    assert_column(work, "sum", "2000 1200");
    assert_column(work, "self", "800 1200");

    yajl_val last = ASK("spans", "--name", "layer", "--reverse", "--limit", "1");
    cr_assert_eq(cell_int(last, 0, "start"), DAWN + 8410 * MS);
    cr_assert(cell_int(last, 0, "step") == 40 && cell_int(last, 0, "epoch") == 4);
    cr_assert_eq(cell_int(last, 0, "depth"), 1);
}

Test(timing, supplied_timestamps_give_exact_figures_from_c)
{
    start_daemon(NULL);
    struct hputrace *trace = open_timing();

    train_on_paper(trace);
    close_timing(trace);
    assert_paper_figures();
}

Test(timing, supplied_timestamps_give_exact_figures_from_python)
{
    start_daemon(NULL);
    succeeded(finish(start_scenario("paper")));
    assert_paper_figures();
}

static void assert_example_figures(int64_t batches, int64_t samples, uint64_t began_ns)
{
    yajl_val epochs = ASK("steps", "--by", "epoch"), work = ASK("summary", "--sort", "name");
    int64_t total = total_int(epochs, "total_time");

    assert_column(epochs, "epoch", "1 2 3 4 5");
    for (size_t row = 0; row < 5; row++) {
        cr_assert_eq(cell_int(epochs, row, "batches"), batches);
        cr_assert_eq(cell_int(epochs, row, "samples"), samples);
        cr_assert_lt(cell_real(epochs, row, "batch_avg") * (double)batches,
                     cell_real(epochs, row, "duration"));
    }
    cr_assert(total_int(epochs, "duration") <= total && total < (int64_t)(hpu_now_ns() - began_ns));
    cr_assert_float_eq(
        total_real(epochs, "samples_per_second") * (double)total / 5e9 / (double)samples, 1, 1e-6);
    assert_column(work, "name", "gradient update validate");
    cr_assert(cell_int(work, 0, "count") == 5 * batches && cell_int(work, 2, "count") == 5);
    assert_same(warning_codes(epochs), "");
}

Test(timing, the_c_example_trains_with_a_daemon_or_without)
{
    const char *example = keep(hpu_file_sibling("../examples/train"), free);
    const struct process *alone = RUN_OK(example);
    uint64_t began_ns = hpu_now_ns();

    assert_contains(alone->out, "epoch 5: loss 0.0000");
    assert_contains(alone->err, "not traced");
    start_daemon(NULL);
    assert_same(RUN_OK(example)->err, "");
    assert_example_figures(25, 100000, began_ns);
}

Test(timing, the_python_example_trains_with_a_daemon_or_without)
{
    const struct process *alone = succeeded(finish(start_python("docs/examples/train.py", "s")));
    uint64_t began_ns = hpu_now_ns();

    assert_contains(alone->out, "epoch 5: loss 0.0000");
    assert_contains(alone->err, "not traced");
    start_daemon(NULL);
    assert_same(succeeded(finish(start_python("docs/examples/train.py", "s")))->err, "");
    assert_example_figures(20, 10000, began_ns);
}

Test(timing, watch_prints_each_nth_epoch_once_as_it_ends)
{
    start_daemon(NULL);
    struct process *watch = start(
        ARGS("hputrace-query", "watch", "--every", "2", "--interval", "10ms", "--unit", "ms"));
    struct hputrace *trace = open_timing();

    train_on_paper(trace);
    EVENTUALLY(strstr(read_file(watch->out_path, NULL), "epoch=4"));
    const char *once = read_file(watch->out_path, NULL);
    assert_contains(once, "s epoch=2 duration=2200");
    assert_contains(once, "ms samples=320 samples_per_second=133.3\n");
    cr_assert(!strstr(once, "epoch=1") && !strstr(once, "epoch=3") && !strstr(once, "epoch=5"));

    train_on_paper(trace);
    EVENTUALLY(strlen(read_file(watch->out_path, NULL)) >= 2 * strlen(once));
    assert_same(stop(watch, SIGTERM)->out, text("%s%s", once, once));
    close_timing(trace);
    assert_contains(
        RUN_OK("hputrace-query", "watch", "--every", "3", "--count", "1", "--format", "json")->out,
        "{\"schema\": 1, \"stream\": \"s\", \"epoch\": 3, \"duration\": 2300000,");
}

static void *time_many(void *trace)
{
    char name[8];

    for (int64_t i = 0; i < 20000; i++) {
        snprintf(name, sizeof name, "n%d", (int)(i % 2)); /* One address, two names. */
        hputrace_begin_at(trace, "outer", NULL, NULL, 10 * i);
        hputrace_begin_at(trace, name, NULL, NULL, 10 * i);
        hputrace_end_at(trace, 10 * i + 1 + i % 2);
        hputrace_end_at(trace, 10 * i + 5);
    }
    return NULL;
}

Test(timing, threads_have_their_own_tracks_and_lose_nothing_when_they_exit)
{
    pthread_t threads[4];

    start_daemon(NULL);
    struct hputrace *trace = open_timing();
    hputrace_name_thread(trace, "boss");
    for (size_t i = 0; i < HPU_COUNT(threads); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, time_many, trace), 0);
    time_many(trace);
    for (size_t i = 0; i < HPU_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    close_timing(trace);

    yajl_val names = ASK("summary");
    assert_column(names, "name", "outer n1 n0");
    assert_column(names, "self", "350000 100000 50000");
    assert_column(ASK("summary", "--by", "track", "--track", "boss"), "count", "40000");
    assert_same(warning_codes(names), "");
}

Test(timing, a_quiet_threads_span_arrives_by_itself_with_the_time_of_day)
{
    start_daemon(NULL);
    struct hputrace *trace = open_timing();
    int64_t before = hputrace_now(trace);

    hputrace_begin(trace, "nap");
    hpu_sleep_ns(HPU_MS);
    hputrace_end(trace);
    int64_t after = hputrace_now(trace);
    EVENTUALLY(stream_count("s", "events") == 1);

    yajl_val nap = ASK("spans");
    int64_t start = cell_int(nap, 0, "start"), duration = cell_int(nap, 0, "duration");
    cr_assert(before <= start && duration >= MS && start + duration <= after);
    cr_assert_lt(llabs(start - (int64_t)hpu_wall_ns()), 120000 * MS);
    assert_column(nap, "track", "thread 1");
    close_timing(trace);
}

Test(timing, with_no_daemon_it_drops_what_does_not_fit_and_says_so_to_a_later_one)
{
    struct hputrace *trace = open_timing();

    errno = EDOM;
    for (int i = 0; i < 10; i++)
        time_many(trace);
    cr_assert_eq(errno, EDOM);
    start_daemon(NULL);
    close_timing(trace);
    cr_assert_gt(stream_count("s", "lost"), 0);
    cr_assert_eq(stream_count("s", "events") + stream_count("s", "lost"), 400000);
    assert_column(ASK("summary"), "name", "outer n1 n0");
}

Test(timing, mistakes_are_counted_and_harm_nothing)
{
    start_daemon(NULL);
    struct hputrace *unopened = hputrace_new_spans("u"), *events = open_writer("e");
    struct hputrace *trace = open_timing();

    train_on_paper(NULL);
    train_on_paper(unopened);
    train_on_paper(events);
    hputrace_free(unopened);
    cr_assert(hputrace_flush(events) == 0 && stream_count("e", "events") == 0);
    cr_assert_eq(hputrace_events(trace, &(struct hputrace_event){0}, 1), -1);

    hputrace_end(trace);
    hputrace_batch_end(trace, 1);
    hputrace_epoch_end(trace);
    hputrace_run_end(trace);
    for (int i = 0; i < 1030; i++)
        hputrace_begin_at(trace, NULL, NULL, NULL, 5);
    for (int i = 1; i < 1030; i++)
        hputrace_end_at(trace, 4);
    cr_assert_eq(hputrace_close(trace), 0);
    time_many(trace);
    hputrace_free(trace);

    yajl_val all = ASK("summary", "--stream", "s");
    cr_assert(total_int(all, "count") == 1023 && total_int(all, "sum") == 0);
    cr_assert(warning_count(all, "unbalanced") == 5 && warning_count(all, "too-deep") == 6);
}

Test(timing, endless_names_are_pooled_with_a_warning)
{
    char name[16];

    DAEMON("--no-record");
    struct hputrace *trace = open_timing();
    for (int i = 0; i < 61000; i++) {
        snprintf(name, sizeof name, "%d", i);
        hputrace_begin(trace, name);
        hputrace_end(trace);
    }
    close_timing(trace);
    cr_assert_eq(warning_count(ASK("top", "-k", "1"), "pooled"), 1002, "two are tracks");
}

static pthread_barrier_t freed;

static void *outlive_the_handle(void *trace)
{
    hputrace_begin(trace, "early");
    hputrace_end(trace);
    pthread_barrier_wait(&freed);
    pthread_barrier_wait(&freed);
    return NULL;
}

Test(timing, a_forked_child_or_a_thread_that_outlives_the_handle_disturbs_nothing)
{
    pthread_t thread;
    int status;

    start_daemon(NULL);
    struct hputrace *trace = open_timing();
    pthread_barrier_init(&freed, NULL, 2);
    cr_assert_eq(pthread_create(&thread, NULL, outlive_the_handle, trace), 0);
    pthread_barrier_wait(&freed);
    hputrace_begin(trace, "parent");

    pid_t child = fork();
    if (child == 0) {
        time_many(trace);
        train_on_paper(trace);
        status = hputrace_close(trace);
        hputrace_free(trace);
        _exit(status == -1 ? 0 : 1);
    }
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    hputrace_end(trace);
    close_timing(trace);
    pthread_barrier_wait(&freed);
    pthread_join(thread, NULL);
    assert_column(ASK("summary", "--sort", "name"), "name", "early parent");
}

Test(timing, python_keeps_threads_tasks_exceptions_and_forks_apart)
{
    start_daemon(NULL);
    assert_same(succeeded(finish(start_scenario("mixed")))->err, "");

    yajl_val all = ASK("summary", "--sort", "name");
    assert_column(all, "name", "failing task work");
    assert_column(all, "count", "1 2 3000");
    assert_column(ASK("spans", "--name", "task"), "depth", "0 0");
    assert_column(ASK("summary", "--by", "track", "--name", "work"), "count", "1000 1000 1000");
    assert_column(ASK("steps"), "samples", "5");
    cr_assert_eq(warning_count(all, "unbalanced"), 1);
    cr_assert(stream_is("s", "closed"), "it closes at exit");
}

Test(timing, python_takes_a_path_object_any_callable_and_none_for_unknown_samples)
{
    start_daemon(NULL);
    assert_same(succeeded(finish(start_scenario("idioms")))->err, "");
    assert_column(ASK("summary"), "name", "partial");
    assert_column(ASK("steps"), "samples", "null");
}

Test(timing, python_gets_through_restarts_with_no_gap_and_no_repeat)
{
    struct process *daemon = start_daemon(NULL), *writer = start_scenario("endless");

    EVENTUALLY(*stream_cell("streams", "s", "events") && stream_count("s", "events") > 100);
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    int64_t recovered = *stream_cell("streams", "s", "events") ? stream_count("s", "events") : 0;
    EVENTUALLY(*stream_cell("streams", "s", "events") &&
               stream_count("s", "events") > recovered + 100);

    int64_t sent = strtoll(succeeded(stop(writer, SIGUSR1))->out, NULL, 10);
    yajl_val all = ASK("summary");
    assert_column(all, "name", "tick");
    cr_assert(total_int(all, "count") == sent && total_int(all, "sum") == sent * (sent + 1) / 2);
}

Test(timing, python_tells_its_names_again_to_a_daemon_that_has_forgotten_them)
{
    struct process *daemon = DAEMON("--no-record"), *writer = start_scenario("endless");

    EVENTUALLY(*stream_cell("streams", "s", "events") && stream_count("s", "events") > 100);
    stop(daemon, SIGTERM);
    DAEMON("--no-record");
    succeeded(stop(writer, SIGUSR1));
    assert_column(ASK("summary"), "name", "tick");
}

Test(timing, python_tells_of_a_loss_to_a_daemon_that_has_only_some_of_what_it_settled)
{
    succeeded(finish(start_scenario("resuming")));
}

Test(timing, python_reports_exactly_what_it_dropped)
{
    start_daemon(NULL);
    succeeded(finish(start_scenario("flood")));
    cr_assert_gt(stream_count("s", "lost"), 0);
    cr_assert_eq(stream_count("s", "events") + stream_count("s", "lost"), 20000);
}
