/* A replay on several threads against the same replay on one. */
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "daemon/replay/iops.h"
#include "tests/support/feeding.h"
#include "tests/support/peer.h"

SUITE(helpers);

#define EPOCH_NS (UINT64_C(1735689600) * HPU_SECOND)
#define EVENTS 1500000
#define QUESTIONS 14
#define SEED 2

static struct events trace_of(const char *layout, bool queued)
{
    const char *path = scratch(text("%s-%d", layout, queued));

    RUN_OK("hputrace-mockup", "--iops=60", "--jitter=3", "--output", path, "--output-format",
           layout, queued ? "--queued" : NULL);
    return read_path(path)->events;
}

struct recording {
    struct process *daemon;
    struct hputrace *writer;
    uint64_t seed, time, events;
};

/* In frames of any size. */
static void send_events(struct recording *recording, const struct hpu_event *events, size_t count)
{
    struct hpu_event *shifted = hpu_alloc(count, sizeof *shifted);

    for (size_t i = 0; i < count; i++) {
        shifted[i] = events[i];
        shifted[i].time += recording->time - events->time;
    }
    for (size_t at = 0, part; at < count; at += part) {
        part = 1 + hpu_random_below(&recording->seed, 40000);
        part = HPU_MIN(part, count - at);
        cr_assert_eq(hputrace_events(recording->writer, (void *)(shifted + at), part), 0);
        cr_assert_eq(hputrace_flush(recording->writer), 0);
    }
    recording->time = shifted[count - 1].time + 100000;
    recording->events += count;
    hpu_free(shifted);
}

static void cause_a_mishap(struct recording *recording, uint64_t mishap)
{
    struct hputrace *writer = recording->writer;

    if (mishap == 0) {
        hputrace_loss(writer, 17);
    } else if (mishap == 1) {
        hputrace_break(writer);
    } else if (mishap == 2) {
        hputrace_clock(writer, recording->time, EPOCH_NS + recording->time * 5 / 2, 0);
    } else if (mishap == 3) {
        stop(recording->daemon, hpu_random(&recording->seed) & 1 ? SIGKILL : SIGTERM);
        recording->daemon = start_daemon(NULL);
    } else if (mishap == 4) {
        recording->time -= recording->time / 16;
    }
}

/* Runs of each kind, whole or cut at both ends, with a mishap between any two. */
static struct recording record(uint64_t seed)
{
    const struct events traces[] = {trace_of("b16", false), trace_of("b16", true),
                                    trace_of("p28", false), trace_of("p28", true)};
    struct recording recording = {.daemon = start_daemon(NULL), .seed = seed, .time = 1};
    uint64_t *random = &recording.seed;
    const uint64_t clock_change = hpu_random_below(random, EVENTS);

    recording.writer = open_writer("s");
    for (bool changed = false; recording.events < EVENTS;) {
        const struct events trace = traces[hpu_random_below(random, HPU_COUNT(traces))];
        const bool cut = hpu_random_below(random, 3) == 0;
        const size_t first = cut ? hpu_random_below(random, trace.count / 4) : 0;

        send_events(&recording, trace.at + first, trace.count - 2 * first);
        cause_a_mishap(&recording, hpu_random_below(random, 7));
        if (!changed && (changed = recording.events > clock_change))
            hputrace_params(recording.writer, 300, 0, 0, 0);
    }
    cr_assert_eq(hputrace_close(recording.writer), 0);
    return recording;
}

static const char *moment(const char *option, uint64_t cycle, bool dated)
{
    char date[HPU_TIMESTAMP_SIZE];

    return dated ? text("--%s=%s", option, hpu_text_of_time(EPOCH_NS + cycle * 5 / 2, date))
                 : text("--%s=@%" PRIu64, option, cycle);
}

static const char *answer_to(size_t question, uint64_t seed, uint64_t end_time)
{
    static const char *const commands[] = {
        "latency",    "latency --batch-size", "latency --by lut",     "iops",
        "throughput", "history --by label",   "iops --by fingerprint"};
    /* The first two split every batch and join most. */
    static const char *const changes[] = {"--threshold=20", "--threshold=900000",
                                          "--threshold=5001", "--batch-capacity=9",
                                          "--batch-timeout=70000"};
    const char *arguments[16] = {"hputrace-query", "--format=json"};
    size_t count = 2;

    seed += question << 32;
    for (char *rest = (char *)text("%s", commands[question % HPU_COUNT(commands)]); rest;)
        arguments[count++] = strsep(&rest, " ");
    arguments[count++] = changes[hpu_random_below(&seed, HPU_COUNT(changes))];
    if (question >= HPU_COUNT(commands)) {
        const bool dated = hpu_random(&seed) & 1;
        const uint64_t since = hpu_random_below(&seed, end_time * 2 / 3);

        arguments[count++] = moment("since", since, dated);
        arguments[count++] = moment("until", since + end_time / 2, dated);
    }
    return succeeded(finish(start(arguments)))->out;
}

static void assert_threads_change_nothing(struct recording *recording, uint64_t seed)
{
    const char *alone[QUESTIONS];

    for (const char *const *threads = ARGS("1", "2", "5"); *threads; threads++) {
        stop(recording->daemon, SIGTERM);
        recording->daemon = DAEMON("--replay-threads", *threads);
        for (size_t i = 0; i < QUESTIONS; i++) {
            const char *answer = answer_to(i, seed, recording->time);

            alone[i] = **threads == '1' ? answer : alone[i];
            cr_assert(strcmp(answer, alone[i]) == 0,
                      "seed %" PRIu64 ": question %zu differs on %s threads", seed, i, *threads);
        }
    }
}

Test(helpers, leave_every_answer_as_it_is_on_one_thread)
{
    struct recording recording = record(SEED);

    assert_threads_change_nothing(&recording, SEED);
}

/* The rest run the replay in this process, to see what became of each stretch. */

struct trial {
    struct hpu_request request;
    struct hpu_view view;
    struct hpu_query query;
    uint64_t spans, batches;
    unsigned frames_left; /* Until its client leaves, if not 0. */
    struct hpu_scan_findings found;
};

static void add_up(void *context, const struct hpu_iop_record *record)
{
    struct trial *trial = context;

    trial->spans += hpu_iop_complete(&record->iop) ? hpu_iop_span(&record->iop) : 0;
    trial->batches += record->iop.batches;
}

static int drain(void *context, struct hpu_buf *out, struct hpu_error *err)
{
    struct trial *trial = context;

    out->size = 0;
    return --trial->frames_left == 0 ? hpu_fail(err, "the client has left") : 0;
}

static int run(struct trial *trial, unsigned threads)
{
    struct hpu_analysis *lifetime = hpu_analysis_new(HPU_RECORD_EVENT);
    struct hpu_iops_replay replay = {.context = trial, .selected = add_up};
    struct hpu_error err;

    hpu_request_init(&trial->request, "iops");
    trial->request.params.threshold = 20;
    trial->view = (struct hpu_view){.name = "s",
                                    .analysis = lifetime,
                                    .directory = scratch("data/streams/0000000001"),
                                    .end = {.segment = UINT32_MAX}};
    trial->query = (struct hpu_query){
        .request = &trial->request,
        .daemon = {.replay_threads = threads},
        .answer = {.request = &trial->request, .drain = drain, .context = trial}};

    const int result = hpu_iops_replay_run(&replay, &trial->query, &trial->view, &err);
    trial->found = replay.replay.scan.found;
    hpu_answer_finish(&trial->query.answer, NULL);
    hpu_buf_fini(&trial->query.answer.out);
    hpu_analysis_free(lifetime);
    return result;
}

static void record_a_busy_board(void)
{
    const struct events trace = trace_of("p28", true);
    struct recording recording = {.daemon = start_daemon(NULL), .seed = 1, .time = 1};

    recording.writer = open_writer("s");
    while (recording.events < EVENTS)
        send_events(&recording, trace.at, trace.count);
    stop(recording.daemon, SIGTERM);
}

static size_t thread_count(void)
{
    glob_t found;

    cr_assert_eq(glob("/proc/self/task/*", 0, NULL, &found), 0);

    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void spoil_a_frame(size_t nth)
{
    struct hpu_segment segment;
    struct hpu_error err;
    FILE *file = fopen(segment_paths()[0], "r+e");

    cr_assert_eq(hpu_segment_open_path(&segment, hpu_strdup(segment_paths()[0]), UINT64_MAX, &err),
                 0);
    while (nth > 0 && hpu_segment_next(&segment, &err) == HPU_SEGMENT_FRAME)
        nth -= segment.frame.type == HPU_FRAME_RECORDS;
    cr_assert_eq(pwrite(fileno(file), "spoilt", 6, (off_t)segment.next - 6), 6);
    hpu_segment_close(&segment);
    fclose(file);
}

static struct hpu_scan_findings assert_as_alone(void)
{
    struct trial alone = {0}, helped = {0};

    cr_assert_eq(run(&alone, 1), 0);
    cr_assert_eq(run(&helped, 4), 0);
    cr_assert(alone.batches > 0 && alone.found.shared + alone.found.redone == 0);
    cr_assert(helped.spans == alone.spans && helped.batches == alone.batches &&
              helped.found.damaged == alone.found.damaged &&
              helped.found.missing == alone.found.missing);
    return helped.found;
}

static bool has_no_spare(struct hpu_meter *meter, size_t bytes)
{
    (void)meter, (void)bytes;
    return false;
}

static void never_wait(struct hpu_meter *meter, size_t coming_bytes)
{
    (void)meter, (void)coming_bytes;
}

static bool has_spare(struct hpu_meter *meter, size_t bytes)
{
    return !has_no_spare(meter, bytes);
}

Test(helpers, are_trusted_only_where_their_state_fits_and_end_with_the_query)
{
    record_a_busy_board();

    struct hpu_scan_findings found = assert_as_alone();
    cr_assert(found.shared >= 3 && found.redone == 0, "%" PRIu64 " shared, %" PRIu64 " redone",
              found.shared, found.redone);

    struct hpu_meter meter = {.wait = never_wait, .reserve = has_no_spare};
    hpu_meter_use(&meter);
    found = assert_as_alone();
    hpu_meter_use(NULL);
    cr_assert_eq(found.shared + found.redone, 0, "they ran without memory");

    const size_t threads = thread_count();
    struct trial left = {.frames_left = 3};
    meter = (struct hpu_meter){.wait = never_wait, .reserve = has_spare};
    hpu_meter_use(&meter);
    cr_assert_eq(run(&left, 4), -1);
    hpu_meter_use(NULL);
    cr_assert_lt(labs(meter.bytes), 4096, "%td bytes are still counted", meter.bytes);
    EVENTUALLY(thread_count() <= threads);

    /* The checkpoints were made with the events that the scan now lacks. */
    spoil_a_frame(2);
    found = assert_as_alone();
    cr_assert(found.damaged == 1 && found.shared == 0 && found.redone >= 3);
}
