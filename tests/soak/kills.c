/* Kills the daemon among writes, prunes and deletes, and holds it to what it had acknowledged. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/socket.h"
#include "tests/support/peer.h"

TestSuite(kills, .timeout = 3600, .fini = harness_fini);

#define EVENTS_PER_IOP 4

/* What was not acknowledged may or may not have happened, so each figure has two bounds. */
struct bounds {
    int64_t least, most;
};

struct model {
    const char *name;
    int generation; /* How often it has been deleted. */
    bool must_exist, may_exist;
    struct bounds iops, pruned;
};

struct tally {
    int prunes[2], deletes[2]; /* Cut short by the kill, and acknowledged. */
    int64_t acknowledged;
};

static const char *label_of(const struct model *model, int64_t iop)
{
    return text("%s%d.%d.", model->name, model->generation, (int)iop);
}

static void send_iops(struct model *model, struct hputrace *writer, uint64_t count)
{
    for (; count > 0; count--, model->iops.most++)
        cr_assert_eq(
            send_small_iop(writer, (uint64_t)model->iops.most, label_of(model, model->iops.most)),
            0);
}

/* With no program to start first, the kill can fall inside the work. */
static int ask(const char *command, const char *stream)
{
    struct hpu_error err;
    int fd = hpu_socket_connect(scratch("socket"), &err);

    cr_assert_geq(fd, 0, "%s", err.message);
    peer_send(fd, "{`type`: `hello`, `protocol`: 1}");
    assert_contains(peer_receive(fd), "hello");
    peer_send(fd, text("{`type`: `query`, `command`: `%s`, `streams`: [`%s`]}", command, stream));
    return fd;
}

static bool hears_done(int fd)
{
    for (const char *message; *(message = peer_receive(fd));) {
        cr_assert_null(strstr(message, "\"type\"=>\"error\""), "%s", message);
        if (strstr(message, "\"type\"=>\"done\""))
            return true;
    }
    return false;
}

static void disturb(struct process *daemon, struct model *model, struct tally *tally,
                    uint64_t *seed)
{
    uint64_t choice = hpu_random_below(seed, 6);
    bool prunes = choice < 2, deletes = choice == 2;
    struct hputrace *writer = hputrace_new(model->name);
    int64_t before = model->iops.most;

    cr_assert_eq(hputrace_open(writer), 0, "%s", hputrace_error(writer));
    send_iops(model, writer, 1 + hpu_random_below(seed, 20));
    cr_assert_eq(deletes ? hputrace_close(writer) : hputrace_flush(writer), 0, "%s",
                 hputrace_error(writer));
    tally->acknowledged += model->iops.most - before;
    model->iops.least = model->iops.most;
    model->must_exist = model->may_exist = true;

    /* A listing, too, sends what is waiting to the disk. */
    int fd = ask(prunes ? "prune" : deletes ? "delete" : "iops", model->name);
    int *outcomes = deletes ? tally->deletes : tally->prunes;
    bool patient = (prunes || deletes) && (outcomes[0] + outcomes[1]) % 4 == 3;

    if (!deletes)
        send_iops(model, writer, hpu_random_below(seed, 20));
    if (!patient) {
        hpu_sleep_ns(hpu_random_below(seed, 100 * HPU_US << hpu_random_below(seed, 8)));
        kill(daemon->pid, SIGKILL);
    }

    bool done = hears_done(fd);
    cr_assert(done || !patient);
    stop(daemon, SIGKILL);
    hputrace_free(writer);
    close(fd);
    if (prunes) {
        model->pruned =
            (struct bounds){done ? model->iops.least : model->pruned.least, model->iops.most};
        tally->prunes[done]++;
    } else if (deletes) {
        model->must_exist = false;
        model->may_exist = !done;
        tally->deletes[done]++;
    }
}

static void settle(struct bounds *bounds, int64_t actual)
{
    cr_assert(actual >= bounds->least && actual <= bounds->most, "%d is not from %d to %d",
              (int)actual, (int)bounds->least, (int)bounds->most);
    bounds->least = bounds->most = actual;
}

static int64_t count_lines(const char *lines)
{
    int64_t count = 0;

    for (; *lines; lines++)
        count += *lines == '\n';
    return count;
}

static void check_listing(struct model *model)
{
    const struct process *listing = RUN_OK("hputrace-query", "iops", "--format", "csv", "--unit",
                                           "cycles", "--stream", model->name);
    const char *at = listing->out;

    settle(&model->pruned, model->iops.most - (count_lines(at) - 1));
    for (int64_t iop = model->pruned.most; iop < model->iops.most; iop++) {
        at = strchr(at, '\n') + 1;

        const char *start = text("%d,%s,", (int)iop, label_of(model, iop));
        cr_assert(strncmp(at, start, strlen(start)) == 0, "no %s in %s", start, listing->out);
    }

    const char *warning = strstr(listing->err, "warning");
    cr_assert_eq(warning ? count_lines(warning) : 0, model->pruned.most > 0, "%s", listing->err);
    if (model->pruned.most > 0)
        assert_contains(listing->err,
                        text("the first %d records", (int)model->pruned.most * EVENTS_PER_IOP));
}

/* What a restart has shown once must hold from then on. Returns whether the stream exists. */
static bool check(struct model *model, yajl_val streams)
{
    bool exists = strstr(column_text(streams, "name"), model->name) != NULL;

    cr_assert(exists ? model->may_exist : !model->must_exist, "stream %s", model->name);
    if (!exists) {
        *model = (struct model){.name = model->name,
                                .generation = model->generation + (model->iops.most > 0)};
        return false;
    }

    size_t row = find_row(streams, "name", model->name);
    model->must_exist = true;
    settle(&model->iops, cell_int(streams, row, "iops"));
    cr_assert_eq(cell_int(streams, row, "events"), model->iops.most * EVENTS_PER_IOP);
    cr_assert_eq(cell_int(streams, row, "instructions"), model->iops.most);
    cr_assert_eq(cell_int(streams, row, "lost"), 0);
    check_listing(model);
    return true;
}

Test(kills, among_prunes_and_deletes_lose_nothing_acknowledged_and_bring_nothing_back)
{
    const char *wanted = getenv("KILLS");
    long kills = wanted ? strtol(wanted, NULL, 10) : 1000;
    struct model models[] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    struct process *daemon = start_daemon(NULL);
    struct tally tally = {0};
    uint64_t seed = 1;

    cr_assert_gt(kills, 0, "KILLS is a number of kills");
    for (long round = 0; round < kills; round++) {
        disturb(daemon, &models[hpu_random_below(&seed, HPU_COUNT(models))], &tally, &seed);
        /* Some die again, while they recover. */
        if (round % 10 == 0) {
            daemon = start(ARGS("hputraced", "--data-dir", scratch("data")));
            hpu_sleep_ns(hpu_random_below(&seed, 10 * HPU_MS));
            stop(daemon, SIGKILL);
        }
        daemon = start_daemon(NULL);

        yajl_val streams = QUERY("streams");
        size_t existing = 0;
        for (size_t i = 0; i < HPU_COUNT(models); i++)
            existing += check(&models[i], streams);
        cr_assert_eq(row_count(streams), existing);
    }
    cr_log_info("%ld kills, %d IOps acknowledged; prunes: %d answered, %d not; deletes: %d "
                "answered, %d not",
                kills, (int)tally.acknowledged, tally.prunes[1], tally.prunes[0], tally.deletes[1],
                tally.deletes[0]);
}
