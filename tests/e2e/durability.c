#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/peer.h"

SUITE(durability);

/* Leaves only what the faulty disk saw synced. */
static void pull_the_plug(struct process *daemon)
{
    struct stat synced, status;

    stop(daemon, SIGKILL);
    for (char **path = segment_paths(); *path; path++) {
        if (access(text("%s.linked", *path), F_OK) < 0 ||
            stat(text("%s.synced", *path), &synced) < 0)
            unlink(*path);
        else if (stat(*path, &status) == 0 && status.st_size > synced.st_size)
            cr_assert_eq(truncate(*path, synced.st_size), 0);
    }
}

/* Sends a run in `rounds` parts, and crashes the daemon at a random moment after each. */
static void crash_repeatedly(unsigned rounds, void (*crash)(struct process *))
{
    const char *const *options = ARGS("--retain-size", "16MiB");
    struct process *daemon = start_daemon(options);
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = {0};
    struct hpu_model_block block;
    struct hpu_error err;
    uint64_t seed = 1;

    config.machine = *HPU_DEFAULT_HARDWARE;
    config.queued = true;
    config.iops = 6 * rounds;
    cr_assert_eq(hpu_workload_generate(&workload, "mix", 8, 1, &err), 0);
    struct hpu_model *model = hpu_model_new(&config, &workload, &err);
    struct hputrace *writer = open_writer("crashed");

    for (unsigned iop = 0; hpu_model_next(model, &block);) {
        if (block.label && iop++ % 6 == 3) {
            /* Sometimes into a commit, sometimes before one, sometimes while resuming. */
            if (hpu_random_below(&seed, 3) == 0)
                cr_assert_eq(hputrace_flush(writer), 0, "%s", hputrace_error(writer));
            struct process *asking = start(ARGS("hputrace-query", "iops", "--limit", "0"));
            hpu_sleep_ns(hpu_random_below(&seed, 12 * HPU_MS));
            crash(daemon);
            stop(asking, SIGKILL);
            daemon = start_daemon(options);
        }
        if ((block.label && hputrace_label(writer, block.label) < 0) ||
            hputrace_events(writer, (const void *)block.events, block.count) < 0)
            cr_assert_fail("%s", hputrace_error(writer));
    }
    cr_assert_eq(hputrace_close(writer), 0, "%s", hputrace_error(writer));
    hpu_model_free(model);
    hpu_workload_fini(&workload);

    RUN_MOCKUP("--stream", "calm", "--width", "8", "--seed", "1", "--queued", "--iops",
               text("%u", 6 * rounds));
    assert_same(stream_tables("crashed"), stream_tables("calm"));
}

static void kill_outright(struct process *daemon)
{
    stop(daemon, SIGKILL);
}

Test(durability, kills_between_commits_leave_the_tables_of_an_undisturbed_run)
{
    crash_repeatedly(40, kill_outright);
}

Test(durability, so_do_losses_of_power)
{
    use_faulty_disk();
    crash_repeatedly(40, pull_the_plug);
}

/* Leaves a killed daemon's segment with an IOp in each of three frames, which end at `ends`. */
static const char *crash_after_three_frames(off_t ends[3])
{
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = hputrace_new("s");

    cr_assert_eq(hputrace_open(writer), 0);
    for (uint64_t i = 0; i < 3; i++) {
        cr_assert(send_small_iop(writer, i, NULL) == 0 && hputrace_flush(writer) == 0);
        ends[i] = size_of(*segment_paths());
    }
    stop(daemon, SIGKILL);
    hputrace_free(writer);
    return *segment_paths();
}

Test(durability, a_torn_tail_is_cut_and_the_stream_goes_on)
{
    off_t ends[3];
    const char *path = crash_after_three_frames(ends), *whole = read_file(path, NULL);

    for (off_t size = ends[1] + 1; size < ends[2]; size += 37) {
        write_file(path + strlen(scratch("")), whole, (size_t)size);
        struct process *daemon = start_daemon(NULL);
        yajl_val iops = QUERY("iops");

        assert_column(iops, "span", "500 500");
        assert_same(warning_codes(iops), "");
        stop(daemon, SIGKILL);
    }
    start_daemon(NULL);
    cr_assert(stream_is("s", "feed-lost"));
    RUN_MOCKUP("--stream", "s", "--iops", "1");
    assert_column(QUERY("iops"), "complete", "true true true");
}

Test(durability, a_flipped_bit_gives_the_right_figures_or_a_warning)
{
    off_t ends[3];
    const char *path = crash_after_three_frames(ends);
    char *bytes =
        keep(memcpy(hpu_alloc((size_t)ends[2], 1), read_file(path, NULL), (size_t)ends[2]), free);

    for (off_t at = 0; at < ends[2]; at += 29) {
        bytes[at] ^= 4;
        write_file(path + strlen(scratch("")), bytes, (size_t)ends[2]);
        bytes[at] ^= 4;
        struct process *daemon = start_daemon(NULL);
        yajl_val latency = QUERY("latency"), iops = QUERY("iops");

        cr_assert(total_int(latency, "count") == 3 || warning_count(latency, "corrupt"), "%d",
                  (int)at);
        cr_assert_geq(total_int(latency, "count"), 2);
        cr_assert_eq(total_int(iops, "span"), 500 * total_int(latency, "count"), "%d", (int)at);
        if (at >= ends[0] && at < ends[1]) {
            assert_column(iops, "iop", "0 2");
            cr_assert(stream_count("s", "lost") == 4 &&
                      size_of(text("%s.corrupt", path)) >= ends[1] - ends[0]);
        }
        stop(daemon, SIGKILL);
    }
}

Test(durability, a_writer_is_not_joined_across_a_last_frame_that_is_corrupt)
{
    const struct hputrace_event load[] = {
        {.time = 100, .word = 0x80002800, .kind = HPUTRACE_ISSUE},
        {.time = 500, .word = 0x80002800, .kind = HPUTRACE_RETIRE},
        {.time = 600, .word = 0x80002800, .kind = HPUTRACE_ISSUE},
        {.time = 1000, .word = 0x80002800, .kind = HPUTRACE_RETIRE}};
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");
    size_t size;

    cr_assert(hputrace_events(writer, load, 1) == 0 && hputrace_flush(writer) == 0);
    cr_assert(hputrace_events(writer, load + 1, 2) == 0 && hputrace_flush(writer) == 0);
    stop(daemon, SIGKILL);

    const char *path = *segment_paths();
    char *bytes = (char *)read_file(path, &size);
    bytes[size - 1] ^= 1;
    write_file(path + strlen(scratch("")), bytes, size);
    start_daemon(NULL);
    cr_assert(hputrace_events(writer, load + 3, 1) == 0 && hputrace_close(writer) == 0);

    yajl_val latency = QUERY("latency");
    cr_assert_eq(row_count(latency), 0);
    cr_assert(warning_count(latency, "corrupt") && warning_count(latency, "lost"));
}

Test(durability, empty_and_half_made_segments_harm_nothing)
{
    off_t ends[3];
    const char *whole = read_file(crash_after_three_frames(ends), NULL);

    write_file("data/streams/0000000001/0000000000.hpuc", "", 0);
    write_file("data/streams/0000000001/0000000002.hpuc", whole, 100);
    write_file("data/streams/0000000001/0000000003.hpuc", "", 0);
    cr_assert_eq(mkdir(scratch("data/streams/0000000002"), 0700), 0);
    write_file("data/streams/0000000002/0000000001.hpuc", "", 0);
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "1");
    assert_column(QUERY("streams"), "iops", "4");
    assert_column(QUERY("iops"), "iop", "0 1 2 3");
    assert_same(warning_codes(QUERY("iops")), "");
}

static bool is_recording(const char *stream)
{
    return strcmp(stream_cell("status", stream, "recording"), "true") == 0;
}

/* Returns the label if the IOp was acknowledged. */
static const char *write_one(uint64_t number)
{
    struct hputrace *writer = open_writer("s");
    const char *label = text("<%d>", (int)number);

    cr_assert_eq(send_small_iop(writer, number, label), 0);
    if (hputrace_close(writer) == 0)
        return label;
    assert_contains(hputrace_error(writer), "not all of it is on disk");
    EVENTUALLY(is_recording("s"));
    return "";
}

static void limit_files(const struct process *daemon, rlim_t size)
{
    cr_assert_eq(prlimit(daemon->pid, RLIMIT_FSIZE, &(struct rlimit){size, RLIM_INFINITY}, NULL),
                 0);
}

Test(durability, a_flush_is_not_acknowledged_while_the_disk_is_failing)
{
    struct process *daemon = start_daemon(NULL);
    int fd = peer_greeted();

    limit_files(daemon, 0);
    peer_send(fd, "{`type`: `open`, `stream`: `s`, `writer`: 7}");
    assert_contains(peer_receive(fd), "opened");
    peer_send(fd, "{`type`: `records`, `seq`: 1, `data`: [[1, 1, 1]]}");
    /* Some of these fall when a roll is due to be tried again. */
    for (uint64_t until_ns = hpu_now_ns() + 600 * HPU_MS; hpu_now_ns() < until_ns;) {
        peer_send(fd, "{`type`: `flush`}");
        assert_contains(peer_receive(fd), "\"type\"=>\"unrecorded\"");
        hpu_sleep_ns(HPU_MS);
    }
    limit_files(daemon, RLIM_INFINITY);
}

Test(durability, a_writer_counts_what_a_restart_forgot_after_each_failure_of_the_disk)
{
    struct process *daemon = start_daemon(NULL);
    struct hputrace *writer = open_writer("s");

    limit_files(daemon, 0);
    cr_assert(send_small_iop(writer, 0, NULL) == 0 && send_small_iop(writer, 1, NULL) == 0);
    cr_assert_eq(hputrace_flush(writer), -1);
    limit_files(daemon, RLIM_INFINITY);
    EVENTUALLY(is_recording("s"));
    cr_assert(send_small_iop(writer, 2, NULL) == 0 && hputrace_flush(writer) == 0);

    stop(daemon, SIGKILL);
    daemon = start_daemon(NULL);
    limit_files(daemon, 0);
    cr_assert(send_small_iop(writer, 3, NULL) == 0 && hputrace_flush(writer) == -1);

    stop(daemon, SIGKILL);
    start_daemon(NULL);
    cr_assert(send_small_iop(writer, 4, NULL) == 0 && hputrace_flush(writer) == 0);
    cr_assert_eq(stream_count("s", "lost"), 4);
    cr_assert_eq(stream_count("s", "events"), 16);
}

/* A daemon that cannot start, or cannot read a stream, must say why; it then gets a sound
 * disk. */
static struct process *start_with_fault(long call)
{
    setenv("FAULT_FIRED", scratch("fired"), 1);
    setenv("FAULT_AT", text("%ld", call), 1);

    struct process *daemon = start(ARGS("hputraced", "--data-dir", scratch("data")));
    const char *log;
    EVENTUALLY(strstr(log = read_file(daemon->err_path, NULL), "is listening") ||
               strstr(log, "Input/output error"));
    if (strstr(log, "is listening") && !strstr(log, "left out"))
        return daemon;
    assert_contains(stop(daemon, SIGKILL)->err, "Input/output error");
    setenv("FAULT_AT", "0", 1);
    return start_daemon(NULL);
}

/* Returns whether the fault fired. `recovering` aims it at a restart instead of at writing. */
static bool survive_a_fault(long call, bool recovering)
{
    const char *acknowledged[3];

    hpu_file_remove_tree(scratch("data"));
    unlink(scratch("fired"));

    struct process *daemon = start_with_fault(recovering ? 0 : call);
    bool first = *write_one(0);
    RUN("hputrace-query", "prune", "--stream", "s");
    EVENTUALLY(is_recording("s"));
    acknowledged[0] = write_one(1);
    if (recovering) {
        pull_the_plug(daemon);
        daemon = start_with_fault(call);
    }
    acknowledged[1] = write_one(2);
    acknowledged[2] = write_one(3);
    pull_the_plug(daemon);

    daemon = start_with_fault(0);
    const char *labels = column_text(QUERY("iops"), "label");
    int64_t count = first;
    for (size_t i = 0; i < HPU_COUNT(acknowledged); i++) {
        assert_contains(labels, acknowledged[i]);
        count += *acknowledged[i] != '\0';
    }
    cr_assert(count >= 3 && stream_count("s", "instructions") >= count, "call %ld", call);
    stop(daemon, SIGKILL);
    return access(scratch("fired"), F_OK) == 0;
}

static void fail_each_call(bool recovering)
{
    long call = 1;

    use_faulty_disk();
    while (survive_a_fault(call, recovering))
        call++;
    cr_assert_gt(call, 30);
}

Test(durability, no_failed_call_loses_an_acknowledged_event)
{
    fail_each_call(false);
}

Test(durability, nor_does_one_during_recovery)
{
    fail_each_call(true);
}

Test(durability, on_a_full_disk_statistics_go_on_and_recording_resumes_by_itself)
{
    static const char *const script = "mount -t tmpfs -o size=1m none \"$0\" && exec \"$@\"";

    cr_assert_eq(mkdir(scratch("disk"), 0700), 0);
    if (RUN("unshare", "-rm", "sh", "-c", script, scratch("disk"), "true")->status != 0)
        skip_test("cannot mount a small disk in a namespace");
    struct process *daemon = start(ARGS("unshare", "-rm", "sh", "-c", script, scratch("disk"),
                                        program("hputraced"), "--data-dir", scratch("disk")));
    EVENTUALLY(RUN("hputrace-query", "status")->status == 0);
    const char *disk = text("/proc/%d/root%s", (int)daemon->pid, scratch("disk"));
    assert_same(write_one(0), "<0>");

    RUN("dd", "if=/dev/zero", text("of=%s/filler", disk), "bs=4k", "count=1024");
    const struct process *unlucky = finish(MOCKUP("--stream", "s", "--iops", "20"));
    cr_assert_eq(unlucky->status, 1);
    assert_contains(unlucky->err, "No space left");
    assert_contains(stream_cell("status", "s", "problem"), "No space left");
    cr_assert(stream_count("s", "iops") == 21 && stream_count("s", "unrecorded") > 0);
    cr_assert_eq(warning_count(QUERY("iops"), "not-recording"), 1);

    cr_assert_eq(unlink(text("%s/filler", disk)), 0);
    EVENTUALLY(is_recording("s"));
    assert_same(write_one(1), "<1>");
    RUN_OK("cp", "-r", text("%s/.", disk), scratch("data"));
    assert_contains(succeeded(stop(daemon, SIGTERM))->err, "recorded again");

    start_daemon(NULL);
    yajl_val iops = QUERY("iops");
    assert_column(iops, "iop", "0 21");
    cr_assert_eq(warning_count(iops, "missing"), stream_count("s", "unrecorded"));
    cr_assert_eq(stream_count("s", "iops"), 22);
}
