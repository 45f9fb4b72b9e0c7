/* The I/O around the ring follower: the polling loop, and waiting for the device. The board does
 * not wait for us, so nothing here waits for the daemon.
 *
 * The device is open only within a poll. An open QDMA node pins its driver, which the application
 * unloads to change the bitstream, and closing one whose queue was deleted can crash the kernel. */
#include "clients/feed/board/device.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "clients/feed/board/board.h"
#include "clients/feed/reader.h"
#include "clients/feed/stop.h"

#define RECORD_SIZE sizeof(struct hpu_ring_record)
#define V80_OFFSET UINT64_C(0x4460000000)
#define V80_RING_SIZE (HPU_RING_RECORDS * RECORD_SIZE)
#define SMALLEST_RING HPU_KIB
#define LARGEST_RING (512 * HPU_MIB)         /* One channel of the card's memory. */
#define BUFFER_BYTES (V80_RING_SIZE * 3 / 2) /* A backlog arrives all at once. */

#define RETRY_NS (25 * HPU_MS)
#define STARTUP_PATIENCE_NS (2 * HPU_SECOND)

struct device {
    const struct hpu_device_options *options;
    int fd;               /* -1 between polls. */
    struct hpu_error why; /* Of the latest failure to open or read it. */
    bool hopeless;        /* It is a kind of file that holds no ring. */

    uint64_t offset, size; /* The ring's, in bytes. */
    struct hpu_ring *ring;
    struct hpu_board board;
    bool backlog; /* Wanted, where the stream does not show what it lacks. */

    struct hpu_stream_end end;
    struct hpu_drops drops;  /* As of the last poll. */
    uint64_t dropped_before; /* Records, when it last began to drop; HPU_NONE while it does not. */
};

static long read_device(struct hpu_ring_host *host, void *out, size_t size, uint64_t offset)
{
    struct device *device = HPU_OWNER(host, struct device, board.host);
    uint64_t address = device->offset + offset;
    ssize_t got;

    do
        got = pread(device->fd, out, size, (off_t)address);
    while (got < 0 && errno == EINTR);
    host->read_ns = hpu_now_ns();
    if (got <= 0)
        hpu_error_set(&device->why, HPU_FAULT_FAILED, "cannot read %s at 0x%" PRIx64 ": %s",
                      device->options->path, address, got < 0 ? strerror(errno) : "it ends there");
    return got;
}

static void read_clocks(struct hpu_sighting *sighting)
{
    sighting->now_ns = hpu_now_ns();
    sighting->wall_ns = hpu_wall_ns();
}

/* A regular file is the ring itself, unless it is large enough to be an image of the card. */
static int locate_ring(struct device *device, const struct stat *file, uint64_t *size)
{
    const struct hpu_device_options *options = device->options;
    uint64_t end = S_ISREG(file->st_mode) ? (uint64_t)file->st_size : HPU_NONE;

    device->offset = options->offset != HPU_NONE ? options->offset
                     : end > V80_OFFSET          ? V80_OFFSET
                                                 : 0;

    uint64_t available = end - HPU_MIN(end, device->offset);
    uint64_t natural = available > LARGEST_RING ? V80_RING_SIZE : available;
    *size = options->ring_size != HPU_NONE ? options->ring_size : natural - natural % RECORD_SIZE;
    if (available < HPU_MAX(*size, SMALLEST_RING))
        return hpu_fail_as(&device->why, HPU_FAULT_NOT_FOUND,
                           "%s has %" PRIu64 " bytes from offset 0x%" PRIx64
                           ", too few for the ring; check --offset and --ring-size",
                           options->path, available, device->offset);
    return 0;
}

static void close_device(struct device *device)
{
    if (device->fd >= 0)
        close(device->fd);
    device->fd = -1;
}

/* The fault is NOT_FOUND if the ring is not there yet. A ring of the same size is taken for the
 * same one, and the follower works out what has happened to it meanwhile. */
static int open_device(struct device *device)
{
    const char *path = device->options->path;
    struct stat file;
    uint64_t size;

    device->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (device->fd < 0 || fstat(device->fd, &file) < 0 || fcntl(device->fd, F_SETFL, 0) < 0)
        return hpu_fail_as(&device->why, errno == ENOENT ? HPU_FAULT_NOT_FOUND : HPU_FAULT_FAILED,
                           "cannot open %s: %s", path, strerror(errno));
    device->hopeless = !S_ISREG(file.st_mode) && !S_ISCHR(file.st_mode) && !S_ISBLK(file.st_mode);
    if (locate_ring(device, &file, &size) < 0)
        return -1;
    if (size == device->size)
        return 0;
    if (device->ring)
        device->board.host.news(&device->board.host, HPU_RING_RESET, 1);
    hpu_ring_free(device->ring);
    device->ring = hpu_ring_new(&device->board.host, size / RECORD_SIZE, true);
    device->size = size;
    return 0;
}

static int poll_device(struct device *device)
{
    const bool read = open_device(device) == 0 && hpu_ring_poll(device->ring, hpu_now_ns()) >= 0;

    close_device(device);
    return read ? 0 : -1;
}

/* Says each reason once. A new node may refuse us until udev has set its mode, or its queue runs.
 */
static void tell_of_waiting(const struct device *device, struct hpu_error *told)
{
    if (strcmp(told->message, device->why.message) != 0)
        hpu_log("%s; waiting for it", device->why.message);
    *told = device->why;
}

/* A wrong path should fail, but a ring that is just being made should not. All that such a ring
 * holds is taken, as the board may have been at work since it appeared. Returns 1 after a poll,
 * and 0 if --wait was interrupted. */
static int first_poll(struct device *device, struct hpu_error *err)
{
    const uint64_t deadline_ns = hpu_now_ns() + STARTUP_PATIENCE_NS;
    const bool wait = device->options->wait;
    struct hpu_error told = {0};

    while (poll_device(device) < 0) {
        const bool absent = device->why.fault == HPU_FAULT_NOT_FOUND;

        device->backlog |= absent;
        if (absent)
            device->board.host.since_ns = hpu_now_ns();
        hpu_ring_free(device->ring);
        device->ring = NULL;
        device->size = 0;
        if (wait ? device->hopeless
                 : !absent || hpu_now_ns() > deadline_ns || hpu_stop_requested()) {
            *err = device->why;
            return -1;
        }
        if (hpu_stop_requested())
            return 0;
        if (wait)
            tell_of_waiting(device, &told);
        hpu_sleep_ns(RETRY_NS);
    }
    if (*told.message)
        hpu_log("following %s", device->options->path);
    return 1;
}

static int read_end(struct device *device, const msgpack_object *opened, struct hpu_error *err)
{
    struct hpu_stream_end *end = &device->end;
    struct hpu_mark mark;

    if (hpu_mark_unpack(hpu_get(opened, "ring"), &mark, err) > 0)
        hpu_ring_map_read(&end->map, &mark);
    if (hpu_mark_unpack(hpu_get(opened, "tie"), &mark, err) > 0)
        end->tie = mark.tie;
    if (hpu_get_uint(opened, "time", &end->time, err) < 0)
        return -1;
    return hpu_get_uint(opened, "watched_ns", &end->watched_ns, err);
}

/* Nothing can be sent before the daemon has said what it has, so until then the ring keeps it.
 * Returns 1, or 0 if that wait was interrupted. */
static int await_end(struct device *device, struct hpu_delivery *delivery, struct hpu_error *err)
{
    const msgpack_object *opened;
    int result;

    while ((result = hpu_delivery_opened(delivery, &opened, err)) == 0 && !hpu_stop_requested())
        hpu_sleep_ns(RETRY_NS);
    return result > 0 && read_end(device, opened, err) < 0 ? -1 : result;
}

static void log_end_of_drops(struct device *device)
{
    if (device->dropped_before != HPU_NONE)
        hpu_warn("%" PRIu64 " records were dropped for want of the daemon, and count as lost",
                 device->drops.records - device->dropped_before);
    device->dropped_before = HPU_NONE;
}

/* After each poll, of which `sent` says whether it had records. */
static void keep_account(struct device *device, struct hputrace *writer, bool sent)
{
    const struct hpu_drops drops = hpu_writer_drops(writer);
    const bool dropped = drops.records > device->drops.records;

    if (dropped && device->dropped_before == HPU_NONE) {
        hpu_warn("the daemon has not taken the last %d MiB of records; dropping the newer ones",
                 (int)(BUFFER_BYTES / HPU_MIB));
        device->dropped_before = device->drops.records;
    }
    device->board.map_is_stale |= dropped || drops.marks > device->drops.marks;
    device->drops = drops;
    if (sent && !dropped)
        log_end_of_drops(device);
    if (!dropped)
        hpu_board_send_map(&device->board, device->ring, false);
}

static void keep_polling(struct device *device, struct hputrace *writer)
{
    struct hpu_quick_polls quick = {0};
    bool away = false;

    while (!hpu_stop_requested() && !device->board.failed) {
        const uint64_t sent = device->board.sent;

        if (away != (poll_device(device) < 0)) {
            away = !away;
            hpu_writer_pause_heartbeat(writer, away);
            if (away)
                hpu_warn("%s; waiting for it", device->why.message);
            else
                hpu_log("%s is back", device->options->path);
        }
        keep_account(device, writer, device->board.sent > sent);

        const uint64_t pause_ns = hpu_ring_pause_ns(device->ring);
        hpu_sleep_ns(away ? HPU_MAX(pause_ns, RETRY_NS)
                          : hpu_tie_estimator_pause_ns(&device->board.estimator, &quick,
                                                       hpu_now_ns(), pause_ns));
    }
    if (open_device(device) == 0)
        hpu_ring_finish(device->ring, hpu_now_ns());
    close_device(device);
}

static void configure(struct hputrace *writer)
{
    hputrace_set(writer, HPUTRACE_NEVER_WAIT, 1);
    hputrace_set(writer, HPUTRACE_BUFFER_BYTES, BUFFER_BYTES);
    hpu_writer_resume(writer);
}

static int check_options(const struct hpu_device_options *options, struct hpu_error *err)
{
    uint64_t size = options->ring_size;

    if (options->offset != HPU_NONE && options->offset > INT64_MAX - LARGEST_RING)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--offset is beyond any address");
    if (size != HPU_NONE && (size < SMALLEST_RING || size > LARGEST_RING || size % RECORD_SIZE))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--ring-size must be a multiple of 16 bytes, from 1KiB to 512MiB");
    return 0;
}

static int choose_layout(const struct hpu_reader *format, enum hpu_layout *layout,
                         struct hpu_error *err)
{
    *layout = HPU_LAYOUTS;
    for (enum hpu_layout each = 0; format && each < HPU_LAYOUTS; each++)
        if (hpu_layout_stride(each) == RECORD_SIZE &&
            strcasecmp(format->name, hpu_layout_name(each)) == 0)
            *layout = each;
    if (format && *layout == HPU_LAYOUTS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "a ring holds p21, p28 or b16 records");
    return 0;
}

/* The stream opens after the first poll, so once it shows, nothing that the board does is missed.
 */
static int run(struct device *device, struct hpu_delivery *delivery, struct hpu_error *err)
{
    const int polled = first_poll(device, err);

    if (polled <= 0)
        return polled;
    delivery->configure = configure;
    if (delivery->sink.begin(&delivery->sink, &(struct hpu_target){.type = HPU_RECORD_EVENT}, err) <
        0)
        return -1;

    const int answered = await_end(device, delivery, err);
    if (answered <= 0)
        return answered;
    hpu_board_resume(&device->board, device->ring, &device->end, device->backlog);
    keep_polling(device, delivery->writer);
    hpu_board_fini(&device->board);
    hpu_board_send_map(&device->board, device->ring, true);
    device->drops = hpu_writer_drops(delivery->writer);
    log_end_of_drops(device);
    if (device->board.failed)
        *err = device->board.error;
    return device->board.failed ? -1 : 0;
}

int hpu_device_follow(const struct hpu_device_options *options, const struct hpu_feed *feed,
                      struct hpu_delivery *delivery, struct hpu_error *err)
{
    struct hpu_params params = hpu_default_params;
    enum hpu_layout layout;

    if (check_options(options, err) < 0 || choose_layout(feed->format, &layout, err) < 0)
        return -1;
    hpu_params_apply(&params, &delivery->params);

    struct device *device = hpu_alloc(1, sizeof *device);
    device->options = options;
    device->fd = -1;
    device->backlog = options->backlog;
    device->dropped_before = HPU_NONE;
    hpu_board_init(&device->board, &delivery->sink,
                   (struct hpu_board_settings){layout, feed->sync_format, params.freq_mhz});
    device->board.host.read = read_device;
    device->board.read_clocks = read_clocks;

    int status = run(device, delivery, err);
    hpu_ring_free(device->ring);
    hpu_free(device);
    return status;
}
