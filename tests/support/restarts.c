/* The board is played here, record by record, so a mishap can fall inside an IOp. Every run is the
 * same job, which is the hardest to tell from its own remains. An IOp is known by the counter at
 * its SYNC.
 *
 * No IOp may be counted twice. One may be missing only if the board overwrote records that the
 * stream was not yet known to have: its own, those just before it, or any if a reset came too.
 * `incidents` must then list a gap at the time when it ran. */
#include "tests/support/restarts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "hpu/program/insn.h"
#include "tests/support/peer.h"

#define SLOTS 4096
#define RECORD_SIZE 16
#define JOB_IOPS 64
#define MISHAPS 10 /* In a round. */
#define MOST_IOPS 1024
#define DOUBTFUL_SLOTS 257 /* The oldest of a lapped ring, which the feed gives up. */
#define DATING_ERROR_NS (100 * HPU_MS)

struct job {
    struct hpu_event *events;
    size_t count;
};

struct round {
    uint64_t number, seed;
    const struct job *job;
    struct process **daemon, *feed; /* Either process is NULL while it is down. */
    const char *stream, *ring, *away;
    struct hpu_buf story;

    int fd;
    struct hpu_encoder encoder;
    size_t head, next_event;
    uint64_t first_cycle;

    struct run_iop {
        uint32_t sync_time;
        uint64_t began_ns, ended_ns; /* The second is 0 unless it reached its SYNC. */
        bool at_risk;
        unsigned counted;
    } iops[MOST_IOPS];
    size_t iop_count;     /* The one in hand is the last. */
    size_t safe;          /* IOps before this are in the stream, or lost already. */
    bool overrun;         /* The board has overwritten later ones. */
    size_t owners[SLOTS]; /* An IOp's index plus 1. */
};

struct tally {
    uint64_t ran, missing;
};

static uint64_t below(struct round *round, uint64_t bound)
{
    return hpu_random_below(&round->seed, bound);
}

static void reset(struct round *round)
{
    round->encoder = (struct hpu_encoder){.encoding = HPU_ENCODE_B16, .board = true};
    round->head = round->next_event = 0;
    round->first_cycle = (uint32_t)hpu_random(&round->seed);
    for (size_t i = round->safe; round->overrun && i < round->iop_count; i++)
        round->iops[i].at_risk = true;
    round->iop_count++;
    hpu_buf_printf(&round->story, " (new run)");
}

static void overwrite(struct round *round, size_t slot)
{
    if (round->owners[slot] >= HPU_MAX(round->safe, 1))
        for (size_t i = 0; i <= DOUBTFUL_SLOTS; i++)
            if (round->owners[(slot + i) % SLOTS] > round->safe)
                round->iops[round->owners[(slot + i) % SLOTS] - 1].at_risk = true;
    round->overrun |= round->owners[slot] > round->safe;
    if (round->owners[slot] > round->safe && round->next_event <= SLOTS)
        round->iops[round->iop_count - 1].at_risk = true;
    round->owners[slot] = round->iop_count;
}

static void write_out(struct round *round, struct hpu_buf *bytes)
{
    const size_t end = round->head ? round->head : SLOTS;

    if (bytes->size > 0)
        cr_assert_eq(
            pwrite(round->fd, bytes->data, bytes->size, (off_t)(end * RECORD_SIZE - bytes->size)),
            (ssize_t)bytes->size);
    bytes->size = 0;
}

/* Logs so many events, or fewer if an IOp ends and `to_sync`. */
static void run(struct round *round, size_t events, bool to_sync)
{
    struct hpu_buf bytes = {0};

    if (round->next_event + HPU_MIN(events, 2 * SLOTS) >= round->job->count)
        reset(round);
    for (bool ended = false; events > 0 && !(ended && to_sync); events--) {
        struct hpu_event event = round->job->events[round->next_event++];
        struct run_iop *iop = &round->iops[round->iop_count - 1];

        event.time += round->first_cycle;
        hpu_encode(&round->encoder, &event, 1, &bytes);
        overwrite(round, round->head);
        if ((round->head = (round->head + 1) % SLOTS) == 0)
            write_out(round, &bytes);
        iop->began_ns = iop->began_ns ? iop->began_ns : hpu_wall_ns();
        if ((ended = event.kind == HPU_ISSUE && hpu_insn_unit(event.word) == HPU_UNIT_SYNC)) {
            iop->sync_time = (uint32_t)event.time;
            iop->ended_ns = hpu_wall_ns();
            cr_assert_lt(++round->iop_count, MOST_IOPS - 1);
        }
    }
    write_out(round, &bytes);
    hpu_buf_fini(&bytes);
}

static void start_feed(struct round *round)
{
    if (!round->feed)
        round->feed = start(
            ARGS("hputrace-feed", "--wait", "--stream", round->stream, "--device", round->ring));
}

/* A feed that is stopped waits for its daemon, and one that is just starting has no handler yet. */
static void stop_feed(struct round *round, int signal)
{
    if (round->feed)
        stop(round->feed, *round->daemon ? signal : SIGKILL);
    round->feed = NULL;
}

static void start_both(struct round *round)
{
    if (!*round->daemon)
        *round->daemon = start_daemon(NULL);
    start_feed(round);
}

static void stop_daemon(struct round *round, int signal)
{
    if (*round->daemon)
        stop(*round->daemon, signal);
    *round->daemon = NULL;
}

static void count_iops(struct round *round)
{
    yajl_val rows = QUERY("iops", "--stream", round->stream);

    for (size_t i = 0; i < round->iop_count; i++)
        round->iops[i].counted = 0;
    for (size_t row = 0; row < row_count(rows); row++) {
        if (strcmp(scalar_text(cell(rows, row, "complete")), "true") != 0)
            continue;

        const uint32_t end = (uint32_t)(cell_int(rows, row, "start") + cell_int(rows, row, "span"));
        size_t i = 0;

        while (i < round->iop_count &&
               !(round->iops[i].ended_ns && round->iops[i].sync_time == end))
            i++;
        cr_assert_lt(i, round->iop_count, "seed %" PRIu64 ": IOp %zu never ran:%s", round->number,
                     row, hpu_buf_text(&round->story));
        round->iops[i].counted++;
    }
}

/* Finishes the IOp in hand, runs another, and waits until the daemon has stored that. */
static void catch_up(struct round *round)
{
    start_both(round);
    run(round, SLOTS, true);
    run(round, SLOTS, true);
    for (unsigned attempt = 0; count_iops(round), !round->iops[round->iop_count - 2].counted;
         attempt++) {
        hpu_sleep_ns(15 * HPU_MS);
        if (attempt == 400)
            cr_assert_fail("seed %" PRIu64 ": the feed never caught up:%s\n%s", round->number,
                           hpu_buf_text(&round->story), read_file(round->feed->err_path, NULL));
    }
    round->safe = round->iop_count - 1;
    round->overrun = false;
}

/* As board.md has it: the feed is stopped, and started again while the node is gone. */
static void reload(struct round *round)
{
    stop_feed(round, SIGTERM);
    cr_assert_eq(rename(round->ring, round->away), 0);
    start_feed(round);
    hpu_sleep_ns(below(round, 10) * HPU_MS);
    if (below(round, 2))
        reset(round);
    cr_assert_eq(rename(round->away, round->ring), 0);
}

enum mishap {
    STOP_FEED,
    KILL_FEED,
    START_FEED,
    STOP_DAEMON,
    KILL_DAEMON,
    START_BOTH,
    RELOAD,
    RESET,
    LAP,
    CATCH_UP,
    KINDS
};

static void suffer(struct round *round, enum mishap mishap)
{
    static const char *const names[KINDS] = {
        "stop-feed",  "kill-feed", "start-feed", "stop-daemon", "kill-daemon",
        "start-both", "reload",    "reset",      "lap",         "catch-up"};

    hpu_buf_printf(&round->story, " %s[IOp %zu, slot %zu]", names[mishap], round->iop_count - 1,
                   round->head);
    if (mishap == STOP_FEED || mishap == KILL_FEED)
        stop_feed(round, mishap == STOP_FEED ? SIGTERM : SIGKILL);
    else if (mishap == START_FEED)
        start_feed(round);
    else if (mishap == STOP_DAEMON || mishap == KILL_DAEMON)
        stop_daemon(round, mishap == STOP_DAEMON ? SIGTERM : SIGKILL);
    else if (mishap == START_BOTH)
        start_both(round);
    else if (mishap == RELOAD)
        reload(round);
    else if (mishap == RESET)
        reset(round);
    else if (mishap == LAP)
        run(round, SLOTS + below(round, SLOTS), false);
    else
        catch_up(round);
}

static bool lies_in_a_gap(const struct run_iop *iop, yajl_val incidents)
{
    for (size_t row = 0; row < row_count(incidents); row++) {
        const uint64_t from_ns = timestamp_ns(cell(incidents, row, "time"));

        if (strstr("unwatched loss reset", scalar_text(cell(incidents, row, "kind"))) &&
            from_ns <= iop->ended_ns + DATING_ERROR_NS &&
            from_ns + (uint64_t)cell_int(incidents, row, "duration") + DATING_ERROR_NS >=
                iop->began_ns)
            return true;
    }
    return false;
}

static void judge(struct round *round, struct tally *tally)
{
    yajl_val incidents = QUERY("incidents", "--stream", round->stream, "--unit=ns");

    for (size_t i = 0; i < round->iop_count; i++) {
        const struct run_iop *iop = &round->iops[i];

        if (!iop->ended_ns)
            continue;
        tally->ran++;
        tally->missing += iop->counted == 0;
        cr_assert(iop->counted == 1 ||
                      (iop->counted == 0 && iop->at_risk && lies_in_a_gap(iop, incidents)),
                  "seed %" PRIu64 ": IOp %zu%s is counted %u times:%s\n%s\n%s", round->number, i,
                  iop->at_risk ? ", which was overwritten," : "", iop->counted,
                  hpu_buf_text(&round->story), rows_text(incidents, NULL),
                  rows_text(QUERY("iops", "--stream", round->stream), NULL));
    }
}

static void play(struct round *round, struct tally *tally)
{
    round->fd = open(round->ring, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    cr_assert_eq(ftruncate(round->fd, (off_t)SLOTS * RECORD_SIZE), 0);
    reset(round);
    start_both(round);
    EVENTUALLY(*stream_cell("streams", round->stream, "state"));
    catch_up(round);
    for (unsigned i = 0; i < MISHAPS; i++) {
        run(round, below(round, 1200), below(round, 2));
        hpu_sleep_ns(below(round, 3) * below(round, 20) * HPU_MS);
        suffer(round, (enum mishap)below(round, KINDS));
    }
    catch_up(round);
    judge(round, tally);
    stop_feed(round, SIGKILL);
    EVENTUALLY(RUN("hputrace-query", "delete", "--stream", round->stream)->status == 0);
    close(round->fd);
    unlink(round->ring);
}

void live_through_restarts(uint64_t first_seed, uint64_t rounds)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct process *daemon = NULL;
    struct hpu_workload workload;
    struct tally tally = {0};
    struct hpu_error err;
    struct job job;

    config.iops = JOB_IOPS;
    cr_assert_eq(hpu_workload_generate(&workload, "add", 16, JOB_IOPS, &err), 0);
    job.events = keep(hpu_model_run(&config, &workload, &job.count, &err), free);
    hpu_workload_fini(&workload);
    cr_assert_gt(job.count, 2 * SLOTS);
    for (uint64_t seed = first_seed; seed < first_seed + rounds; seed++) {
        struct round *round = hpu_alloc(1, sizeof *round);

        *round = (struct round){.number = seed,
                                .seed = seed,
                                .job = &job,
                                .daemon = &daemon,
                                .stream = text("board%" PRIu64, seed),
                                .ring = scratch("ring"),
                                .away = scratch("away")};
        play(round, &tally);
        hpu_buf_fini(&round->story);
        hpu_free(round);
    }
    cr_log_info("%" PRIu64 " IOps ran, and %" PRIu64 " of them lie in gaps", tally.ran,
                tally.missing);
}
