/* The boards' events come interleaved, in the order of the common clock. They are taken a round at
 * a time, and those that are due are sorted by board and written together. */
#include "clients/mockup/cluster.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "clients/common/cluster_files.h"
#include "clients/mockup/output.h"

#define ROUND_EVENTS 4096

struct outlet {
    struct hpu_event_output *output;
    char *name; /* Of the file or the stream. */
    const char *label;
    size_t count;
    struct hpu_event events[ROUND_EVENTS];
};

struct player {
    struct outlet outlets[HPU_BOARD_LIMIT];
    unsigned count;
    struct hpu_cluster_event round[ROUND_EVENTS];
    struct hpu_event moments[ROUND_EVENTS]; /* The round's times, for the pace. */
};

static const char *directory_of(const struct hpu_mockup_options *options)
{
    return options->output ? options->output : options->ring;
}

/* The caller frees it. */
static char *name_of(const struct hpu_mockup_options *options, unsigned id)
{
    const char *extension = options->encoding < HPU_ENCODE_HEX    ? "bin"
                            : options->encoding == HPU_ENCODE_HEX ? "hex"
                                                                  : "json";

    if (!directory_of(options))
        return hpu_format("%s.%u", options->stream, id);
    return hpu_format("%s/%u.%s", directory_of(options), id, options->ring ? "ring" : extension);
}

/* A wildcard would take an earlier run's further boards for this one's. */
static void warn_of_leftovers(const struct hpu_mockup_options *options, unsigned boards)
{
    char *next = name_of(options, boards);

    if (directory_of(options) && access(next, F_OK) == 0)
        hpu_warn("%s is not of this run, which has %u boards", next, boards);
    hpu_free(next);
}

static int open_outlet(struct outlet *outlet, const struct hpu_mockup_options *options, unsigned id,
                       uint64_t origin, struct hpu_error *err)
{
    const enum hpu_record_layout encoding = options->encoding;
    const char *directory = directory_of(options);

    if (directory && hpu_file_make_directories(directory, 0777) < 0)
        return hpu_fail_errno(err, "cannot create the directory %s", directory);
    outlet->name = name_of(options, id);
    if (directory && hpu_mockup_spare_inputs(options, outlet->name, err) < 0)
        return -1;
    if (options->output)
        outlet->output = hpu_output_file(outlet->name, encoding, err);
    else if (options->ring)
        outlet->output = hpu_output_ring(outlet->name, encoding, options->ring_size, err);
    else
        outlet->output =
            hpu_output_stream(options->socket, outlet->name, &options->cluster.machines[id].params,
                              &options->pace, origin, err);
    return outlet->output ? 0 : -1;
}

static int drain(struct outlet *outlet, struct hpu_error *err)
{
    const char *label = outlet->label;
    const size_t count = outlet->count;

    outlet->label = NULL;
    outlet->count = 0;
    return count ? outlet->output->write(outlet->output, label, outlet->events, count, err) : 0;
}

static int deliver(struct player *player, const struct hpu_cluster_event *events, size_t count,
                   struct hpu_error *err)
{
    for (const struct hpu_cluster_event *next = events; next < events + count; next++) {
        struct outlet *outlet = &player->outlets[next->board];

        if (next->label) {
            if (drain(outlet, err) < 0)
                return -1;
            outlet->label = next->label;
        }
        outlet->events[outlet->count++] = next->event;
    }
    for (unsigned id = 0; id < player->count; id++)
        if (drain(&player->outlets[id], err) < 0)
            return -1;
    return 0;
}

static int play(struct player *player, struct hpu_cluster *cluster, struct hpu_pace *pace,
                const volatile sig_atomic_t *interrupted, struct hpu_error *err)
{
    for (size_t count = ROUND_EVENTS; count == ROUND_EVENTS;) {
        for (count = 0; count < ROUND_EVENTS && hpu_cluster_next(cluster, &player->round[count]);
             count++)
            player->moments[count].time = player->round[count].time;
        for (size_t done = 0, due; done < count; done += due) {
            due = count - done;
            if (*interrupted)
                hpu_cluster_wind_down(cluster);
            else
                due = hpu_pace_admit(pace, player->moments + done, due);
            if (deliver(player, player->round + done, due, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int check_for_deadlock(const struct hpu_cluster *cluster, struct hpu_error *err)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];
    const unsigned count = hpu_cluster_deadlock(cluster, stuck);

    for (unsigned i = 0; i < count; i++)
        hpu_log("board %u: %s", stuck[i].board, stuck[i].why);
    if (count == 0)
        return 0;
    return hpu_fail(err, "deadlock: %u of %u boards wait for ever, and the traces end there", count,
                    hpu_cluster_boards(cluster));
}

static int run(struct hpu_cluster *cluster, struct hpu_mockup_options *options,
               const volatile sig_atomic_t *interrupted, struct hpu_error *err)
{
    struct player *player = hpu_alloc(1, sizeof *player);
    int status = 0;

    player->count = hpu_cluster_boards(cluster);
    for (unsigned id = 0; status == 0 && id < player->count; id++)
        status =
            open_outlet(&player->outlets[id], options, id, hpu_cluster_origin(cluster, id), err);
    if (status == 0) {
        warn_of_leftovers(options, player->count);
        hpu_mockup_tell_if_endless(options);
        status = play(player, cluster, &options->pace, interrupted, err);
    }
    for (struct outlet *outlet = player->outlets; outlet < player->outlets + player->count;
         outlet++) {
        if (outlet->output && outlet->output->close(outlet->output, status < 0, err) < 0)
            status = -1;
        hpu_free(outlet->name);
    }
    hpu_free(player);
    return status < 0 ? -1 : check_for_deadlock(cluster, err);
}

int hpu_mockup_run_cluster(struct hpu_mockup_options *options,
                           const volatile sig_atomic_t *interrupted, struct hpu_error *err)
{
    const char *const *bases = (const char *const *)options->clusters.data;
    const size_t count = options->clusters.size / sizeof *bases;
    struct hpu_cluster_program *programs = hpu_alloc(count, sizeof *programs);
    struct hpu_cluster *cluster = NULL;
    int status = 0;

    for (size_t i = 0; status == 0 && i < count; i++) {
        status = hpu_cluster_files_load(&programs[i], bases[i], &options->cluster, err);
        for (unsigned id = 0; options->no_flush && id < programs[i].count; id++)
            hpu_program_remove_flushes(&programs[i].boards[id].program);
    }
    if (status == 0)
        cluster = hpu_cluster_new(&options->cluster, programs, count, NULL, err);
    if (cluster)
        status =
            hpu_hardware_options_check_boards(&options->hardware, hpu_cluster_boards(cluster), err);
    status = cluster && status == 0 ? run(cluster, options, interrupted, err) : -1;
    hpu_cluster_free(cluster);
    for (size_t i = 0; i < count; i++)
        hpu_cluster_program_fini(&programs[i]);
    hpu_free(programs);
    return status;
}
