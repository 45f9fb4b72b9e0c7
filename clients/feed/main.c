/* hputrace-feed: reads traces and profiles, and streams them to the daemon. */
#include <strings.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/log.h"
#include "base/socket.h"
#include "clients/feed/board/device.h"
#include "clients/feed/delivery.h"
#include "clients/feed/follow.h"
#include "clients/feed/progress.h"
#include "clients/feed/reader.h"
#include "clients/feed/stop.h"

struct job {
    struct hpu_delivery delivery;
    struct hpu_feed feed;
    struct hpu_list communication;
    const char *follow;
    struct hpu_device_options device;
    uint64_t loops;
    char **paths;
    size_t path_count;
};

static int parse_seam(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_seam_choice *seam = target;

    seam->mode = strcasecmp(text, "auto") == 0   ? HPU_SEAM_AUTO
                 : strcasecmp(text, "none") == 0 ? HPU_SEAM_NONE
                                                 : HPU_SEAM_AT;
    if (seam->mode == HPU_SEAM_AT && hpu_parse_count(text, &seam->record, err) < 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not auto, none or the number of an event",
                           text);
    return 0;
}

static int parse_sync_format(const char *text, void *target, struct hpu_error *err)
{
    static const char *const names[] = {"auto", "1.7", "v2", NULL};
    int index = hpu_parse_choice(text, names, err);

    if (index < 0)
        return -1;
    *(enum hpu_sync_format *)target = (enum hpu_sync_format)index;
    return 0;
}

static int parse_rank(const char *text, void *target, struct hpu_error *err)
{
    uint64_t number;

    if (hpu_parse_count(text, &number, err) < 0)
        return -1;
    *(uint32_t *)target = hpu_site_field(number);
    return number < HPU_SITE_LIMIT ? 0
                                   : hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is too large", text);
}

static void check_device_usage(const struct job *job)
{
    const struct hpu_device_options *device = &job->device;

    if (device->path && (job->path_count > 0 || job->follow || job->loops > 1 ||
                         job->delivery.pace.mode != HPU_PACE_MAX || job->feed.seam.mode))
        hpu_cli_refuse("--device goes with no other input, and no --loop, --rate or --seam");
    if (!device->path &&
        (device->backlog || device->wait || (device->offset & device->ring_size) != HPU_NONE))
        hpu_cli_refuse("--offset, --ring-size, --backlog and --wait need --device");
}

static void check_usage(const struct job *job)
{
    struct hpu_error err;

    check_device_usage(job);
    if (job->follow && (job->path_count > 0 || job->loops > 1))
        hpu_cli_refuse("--follow goes with neither other inputs nor --loop");
    if (!job->follow && !job->device.path && job->path_count == 0)
        hpu_cli_refuse(
            "nothing to read: give files, directories, -, --follow DIR or --device PATH");
    for (size_t i = 0; job->loops > 1 && i < job->path_count; i++)
        if (strcmp(job->paths[i], "-") == 0)
            hpu_cli_refuse("--loop cannot read standard input again");
    if (hpu_params_check(&job->delivery.params, &err) < 0)
        hpu_cli_refuse("%s", err.message);
}

static void parse_arguments(struct job *job, int argc, char **argv)
{
    struct hpu_delivery *delivery = &job->delivery;
    struct hpu_option options[] = {
        HPU_OPTION("stream", "NAME", hpu_parse_text, &delivery->stream,
                   "the stream to write (default: named after the first input)"),
        HPU_OPTION("socket", "PATH", hpu_parse_text, &delivery->socket, HPU_SOCKET_HELP),
        HPU_OPTION("follow", "DIR", hpu_parse_text, &job->follow,
                   "feed each trace in DIR as it is finished, until interrupted"),
        HPU_OPTION("device", "PATH", hpu_parse_text, &job->device.path,
                   "follow a board's trace ring, until interrupted"),
        HPU_OPTION("offset", "ADDRESS", hpu_parse_count, &job->device.offset,
                   "of the ring (default 0x4460000000; 0 in a regular file)"),
        HPU_OPTION("ring-size", "SIZE", hpu_parse_size, &job->device.ring_size,
                   "where the board wraps (default 32MiB; all of a regular file)"),
        HPU_OPTION("backlog", NULL, hpu_parse_flag, &job->device.backlog,
                   "for a new stream, also send what the ring holds at the start"),
        HPU_OPTION("wait", NULL, hpu_parse_flag, &job->device.wait,
                   "wait for the device to appear, then send what the stream lacks"),
        HPU_OPTION("input-format", "NAME", hpu_parse_input_format, &job->feed.format,
                   "such as h1, m, p28, b16, hex or capture (default: by content)"),
        HPU_OPTION("seam", "auto|none|N", parse_seam, &job->feed.seam,
                   "the oldest event in the dump of a wrapped ring (default auto)"),
        HPU_OPTION("sync-format", "NAME", parse_sync_format, &job->feed.sync_format,
                   "SYNC words of tfhe-rs 1.7 or of later: 1.7, v2 or auto (default)"),
        HPU_OPTION("type-from", "ARG", hpu_parse_text, &job->feed.type_from,
                   "take a span's type from this argument or column of a profile"),
        HPU_OPTION("communication", "PATTERN", hpu_parse_list, &job->communication,
                   "device tasks so named communicate (repeatable)"),
        HPU_OPTION("rank", "N", parse_rank, &job->feed.rank,
                   "the rank that profiles are of, whatever they say"),
        HPU_OPTION("rate", "RATE", hpu_parse_rate, &delivery->pace,
                   "max (default), realtime or events a second"),
        HPU_OPTION("loop", "N", hpu_parse_positive, &job->loops, "send the inputs N times"),
        HPU_PARAMS_OPTIONS(&delivery->params),
        HPU_PBS_MODE_ROW(HPU_PARAMS_OPTION, &delivery->params),
        HPU_OPTION("quiet", NULL, hpu_parse_flag, &delivery->quiet,
                   "print no warnings; answers about the stream still carry them", .letter = 'q'),
        {.name = NULL},
    };
    const struct hpu_cli cli = {
        "[OPTION]... FILE|DIR|-...",
        "Streams traces to hputraced: dumps of a board's ring as JSON, binary or hex text, the\n"
        "files of upstream's mockup, profiles and captures, plain or compressed with zstd or gzip.",
        options};

    job->feed.communication = &job->communication;
    job->paths = argv;
    job->path_count = hpu_cli_parse(&cli, argc, argv);
    check_usage(job);
}

static int watch_file(const struct hpu_feed *feed, const char *path,
                      const struct hpu_origin *origin, struct hpu_error *err)
{
    (void)feed;
    hpu_progress_show(path, origin->position, origin->size);
    return hpu_stop_check(err);
}

static int report(const struct hpu_error *err)
{
    hpu_progress_clear();
    return hpu_cli_report(err);
}

/* An input that cannot be read costs only itself. Returns the exit status. */
static int feed_paths(struct job *job)
{
    int status = HPU_EXIT_OK;
    struct hpu_error err;

    job->feed.watch = watch_file;
    for (uint64_t loop = 0; loop < job->loops && status == HPU_EXIT_OK; loop++) {
        for (size_t i = 0; i < job->path_count; i++) {
            if (hpu_feed_path(&job->feed, job->paths[i], &err) == 0)
                continue;
            status = report(&err);
            if (job->delivery.failed || hpu_stop_requested())
                break;
        }
    }
    return status;
}

static int run(struct job *job)
{
    struct hpu_error err;

    /* A reader opens its stream once it knows the type, which may be after a long wait on a pipe.
     */
    if (hpu_socket_await(job->delivery.socket, &err) < 0) {
        if (!job->device.path || err.fault != HPU_FAULT_NO_DAEMON)
            return report(&err);
        hpu_warn("%s; the ring keeps the events until it answers", err.message);
    }
    if (job->device.path)
        return hpu_device_follow(&job->device, &job->feed, &job->delivery, &err) < 0 ? report(&err)
                                                                                     : HPU_EXIT_OK;
    if (job->follow)
        return hpu_follow(&job->feed, &job->delivery, job->follow, &err) < 0 ? report(&err)
                                                                             : HPU_EXIT_OK;
    return feed_paths(job);
}

int main(int argc, char **argv)
{
    struct job job = {.feed.sink = &job.delivery.sink,
                      .device = {.offset = HPU_NONE, .ring_size = HPU_NONE},
                      .loops = 1};
    struct hpu_error err;

    hpu_delivery_init(&job.delivery);
    parse_arguments(&job, argc, argv);
    hpu_stop_on_signals();

    const char *live = job.device.path ? job.device.path : job.follow;
    char *default_name = hpu_stream_name_of(live ? live : job.paths[0]);
    job.delivery.default_name = default_name;

    int status = run(&job);
    if (hpu_delivery_close(&job.delivery, &err) < 0)
        status = report(&err);
    hpu_progress_clear();
    hpu_free(default_name);
    return status;
}
