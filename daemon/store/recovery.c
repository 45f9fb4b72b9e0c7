/* Start-up reads the newest intact STATE frame and only what follows it, which after a clean stop
 * is nothing. On the way:
 *
 *   a torn tail       was never acknowledged, and is cut off; its writer sends it again.
 *   a corrupt frame   is copied to SEGMENT.corrupt and passed over. Its records count as lost.
 *   a last segment    in which no frame survives is what a crash in a roll leaves, and goes.
 *   a segment cut short, emptied or removed   shows as a gap before the next one, or before the
 *                     bookmark. Its records count as lost, once.
 *
 * The last segment is then synced, since a killed daemon's writes may be only in the page cache,
 * and ended with the recovered state, so that none of this is done twice. */
#include "daemon/store/recovery.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/store/survey.h"

struct recovery {
    struct hpu_archive *archive;
    struct hpu_ledger *ledger;
    struct hpu_codec codec;
    struct hpu_survey survey;
    bool changed; /* The ledger is ahead of the newest state on disk. */

    /* For the log, once the replay has brought back the entries that are on disk. */
    struct hpu_incident *losses;
    size_t loss_count, loss_capacity;

    /* The last segment's. */
    uint64_t intact_size;
    struct hpu_extent extent;
    bool sealed;
};

static int open_segment(const struct recovery *recovery, size_t index, struct hpu_segment *segment,
                        struct hpu_error *err)
{
    const struct hpu_archive *archive = recovery->archive;

    return hpu_segment_open(segment, archive->directory, archive->segments[index].number,
                            UINT64_MAX, err);
}

/* Returns 1 if the frame at `offset` gave the ledger, and 0 if it is damaged. */
static int load_ledger(struct recovery *recovery, struct hpu_segment *segment, uint64_t offset,
                       struct hpu_error *err)
{
    struct hpu_ledger *ledger = recovery->ledger;
    const msgpack_object *map;

    segment->next = offset;
    if (hpu_segment_next(segment, err) != HPU_SEGMENT_FRAME)
        return -1;
    if (hpu_segment_map(segment, &recovery->codec, &map, err) < 0)
        return err->fault == HPU_FAULT_PROTOCOL ? 0 : -1;
    recovery->archive->record_type = segment->frame.record_type;
    if (!(ledger->analysis = hpu_analysis_new(segment->frame.record_type)))
        return hpu_fail(err, "%s: holds records of a later release", segment->path);
    if (hpu_ledger_unpack(ledger, segment->frame.type, map, err) < 0)
        return hpu_error_wrap(err, "%s, offset %" PRIu64, segment->path, offset);
    return 1;
}

/* Loads the segment's last intact frame of this type. Returns 1 and where it ends, or 0. */
static int load_last(struct recovery *recovery, size_t index, enum hpu_frame_type type,
                     uint64_t *end, struct hpu_error *err)
{
    struct hpu_segment segment;
    uint64_t *offsets = NULL;
    size_t count = 0, capacity = 0;
    enum hpu_segment_step step;

    if (open_segment(recovery, index, &segment, err) < 0)
        return -1;
    while ((step = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
        if (step == HPU_SEGMENT_FRAME && segment.frame.type == type)
            HPU_APPEND(offsets, count, capacity, segment.offset);
    }

    int result = step == HPU_SEGMENT_FAILED ? -1 : 0;
    while (result == 0 && count > 0)
        result = load_ledger(recovery, &segment, offsets[--count], err);
    *end = segment.next;
    hpu_free(offsets);
    hpu_segment_close(&segment);
    return result;
}

/* Without any state, the figures are rebuilt from the oldest segment that names the stream. */
static int find_start(struct recovery *recovery, size_t *index, uint64_t *offset,
                      struct hpu_error *err)
{
    size_t count = recovery->archive->segment_count;
    int found = 0;

    for (size_t i = count; found == 0 && i-- > 0;)
        found = load_last(recovery, *index = i, HPU_FRAME_STATE, offset, err);
    for (size_t i = 0; found == 0 && i < count; i++)
        found = load_last(recovery, *index = i, HPU_FRAME_BEGIN, offset, err);
    return found;
}

/* In the log, and beside every answer from now on. */
static void report_damage(struct recovery *recovery, const char *text)
{
    struct hpu_analysis *analysis = recovery->ledger->analysis;
    bool ended = analysis->ended;

    hpu_warn("stream %s: %s", recovery->ledger->name, text);
    hpu_analysis_mark(analysis, &(struct hpu_mark){.kind = HPU_MARK_NOTE,
                                                   .text = hpu_text_of(text),
                                                   .code = hpu_text_of("corrupt")});
    analysis->ended = ended;
    recovery->changed = true;
}

static void set_aside(struct recovery *recovery, struct hpu_segment *segment,
                      const struct hpu_error *why)
{
    char *path = hpu_format("%s.corrupt", segment->path);
    char *text = hpu_format("%s; set aside in %s", why->message, path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    struct hpu_error ignored;

    report_damage(recovery, text);
    if (fd >= 0) {
        if (hpu_segment_read(segment, segment->offset, segment->next - segment->offset, &ignored) ==
            0)
            hpu_file_write_all(fd, segment->payload.data, segment->payload.size);
        close(fd);
    }
    hpu_free(text);
    hpu_free(path);
}

static void note_loss(struct recovery *recovery, uint64_t count, uint64_t from_ns, uint64_t to_ns)
{
    from_ns = from_ns ? from_ns : to_ns;
    HPU_APPEND(recovery->losses, recovery->loss_count, recovery->loss_capacity,
               (struct hpu_incident){.kind = HPU_INCIDENT_LOSS,
                                     .from_ns = from_ns,
                                     .to_ns = HPU_MAX(from_ns, to_ns),
                                     .time = HPU_NONE,
                                     .iop = HPU_NONE,
                                     .count = count});
}

static void log_losses(const struct recovery *recovery)
{
    struct hpu_analysis *analysis = recovery->ledger->analysis;

    for (size_t i = 0; i < recovery->loss_count && analysis->record_type == HPU_RECORD_EVENT; i++)
        hpu_incidents_add(&analysis->incidents, recovery->losses[i], HPU_INCIDENT_LIMIT);
}

/* Any later frame shows how many records a corrupt one held. */
static void bridge_gap(struct recovery *recovery, const struct hpu_frame *frame)
{
    struct hpu_analysis *analysis = recovery->ledger->analysis;
    struct hpu_extent extent = frame->extent;

    if (frame->type == HPU_FRAME_END) {
        extent.position = extent.end_position;
        extent.iops = extent.end_iops;
        extent.wall_ns = extent.end_wall_ns;
    }
    if (extent.position <= analysis->position)
        return;
    hpu_ledger_add_hole(recovery->ledger, (struct hpu_hole){analysis->position, extent.position});
    note_loss(recovery, extent.position - analysis->position, recovery->ledger->written_wall_ns,
              extent.wall_ns);
    hpu_analysis_mark(analysis, &(struct hpu_mark){.kind = HPU_MARK_LOSS,
                                                   .count = extent.position - analysis->position});
    hpu_analysis_skip_to(analysis, &extent);
    recovery->changed = true;
}

static int replay_frame(struct recovery *recovery, struct hpu_segment *segment,
                        struct hpu_error *err)
{
    const struct hpu_frame *frame = &segment->frame;
    struct hpu_ledger *ledger = recovery->ledger;
    const msgpack_object *map;
    struct hpu_content content;

    bridge_gap(recovery, frame);
    if (frame->type == HPU_FRAME_STATE)
        return hpu_segment_map(segment, &recovery->codec, &map, err);
    if (frame->type != HPU_FRAME_RECORDS || frame->record_type != ledger->analysis->record_type)
        return 0;
    if (hpu_segment_records(segment, &recovery->codec, &content, err) < 0)
        return -1;
    hpu_analysis_content(ledger->analysis, &content);
    hpu_ledger_switch_writer(ledger, frame->writer);
    ledger->writers[0].sequence = frame->sequence;
    ledger->written_wall_ns = frame->extent.end_wall_ns;
    ledger->latest_wall_ns = HPU_MAX(ledger->latest_wall_ns, hpu_extent_latest_ns(&frame->extent));
    recovery->changed = true;
    return 0;
}

static void note_intact(struct recovery *recovery, const struct hpu_segment *segment)
{
    if (recovery->intact_size == 0)
        recovery->extent = segment->frame.extent;
    hpu_extent_append(&recovery->extent, &segment->frame.extent);
    recovery->intact_size = segment->next;
    recovery->sealed = segment->frame.type == HPU_FRAME_END;
}

/* Walks the whole segment, and replays it from `from` on. */
static int replay_segment(struct recovery *recovery, size_t index, uint64_t from,
                          struct hpu_error *err)
{
    struct hpu_segment segment;
    enum hpu_segment_step step;

    if (open_segment(recovery, index, &segment, err) < 0)
        return -1;
    recovery->intact_size = 0;
    recovery->sealed = false;
    while ((step = hpu_segment_next(&segment, err)) > HPU_SEGMENT_END) {
        bool wanted = segment.offset >= from;

        if (step == HPU_SEGMENT_FRAME && wanted && replay_frame(recovery, &segment, err) < 0)
            step = err->fault == HPU_FAULT_PROTOCOL ? HPU_SEGMENT_DAMAGE : HPU_SEGMENT_FAILED;
        if (step == HPU_SEGMENT_FAILED)
            break;
        if (step == HPU_SEGMENT_FRAME)
            note_intact(recovery, &segment);
        else if (step == HPU_SEGMENT_TORN)
            hpu_log("stream %s: %s, and is dropped", recovery->ledger->name, err->message);
        else if (wanted)
            set_aside(recovery, &segment, err);
    }
    hpu_segment_close(&segment);
    return step == HPU_SEGMENT_FAILED ? -1 : 0;
}

static void drop_last_segment(struct hpu_archive *archive)
{
    struct hpu_stored_segment dropped = archive->segments[--archive->segment_count];
    char *path = hpu_segment_path(archive->directory, dropped.number);

    unlink(path);
    hpu_free(path);
    archive->stored_bytes -= dropped.size;
    archive->stored_segments--;
    archive->synced_size = archive->segments[archive->segment_count - 1].size;
}

static void report_loss(struct recovery *recovery, uint64_t count, const char *where)
{
    char *text =
        count == HPU_NONE
            ? hpu_format("%s: a segment is cut short or gone, and its records are lost", where)
            : hpu_format("%s: a segment is cut short or gone, and %" PRIu64 " records are lost",
                         where, count);

    report_damage(recovery, text);
    hpu_free(text);
}

/* Lifetime statistics have these records already, so the fold itself is not disturbed. */
static void count_gaps(struct recovery *recovery)
{
    struct hpu_ledger *ledger = recovery->ledger;

    for (size_t i = 0; i < recovery->survey.gap_count; i++) {
        const struct hpu_gap *gap = &recovery->survey.gaps[i];
        bool measured = gap->from != HPU_NONE;

        if (gap->clean && ledger->unrecorded > 0)
            continue;

        uint64_t count =
            hpu_ledger_add_hole(ledger, (struct hpu_hole){measured ? gap->from : 0, gap->to});
        if (count == 0)
            continue;

        char *path = hpu_segment_path(recovery->archive->directory, gap->segment);
        ledger->analysis->lost += measured ? count : 0;
        ledger->analysis->losses++;
        note_loss(recovery, measured ? count : 1, gap->from_ns, gap->to_ns);
        report_loss(recovery, measured ? count : HPU_NONE, path);
        hpu_free(path);
    }
}

/* With no segment left to name the stream, the bookmark does. One that cannot be read is ignored.
 */
static void follow_bookmark(struct recovery *recovery)
{
    struct hpu_ledger *ledger = recovery->ledger;
    const char *directory = recovery->archive->directory;
    struct hpu_segment bookmark;
    struct hpu_error ignored;

    if (hpu_segment_open_path(&bookmark, hpu_format(HPU_BOOKMARK_PATH, directory), UINT64_MAX,
                              &ignored) < 0)
        return;

    const struct hpu_frame *frame = &bookmark.frame;
    bool named = ledger->analysis != NULL;
    bool read = named ? hpu_segment_next(&bookmark, &ignored) == HPU_SEGMENT_FRAME
                      : load_ledger(recovery, &bookmark, 0, &ignored) > 0;
    if (!read && !named) {
        hpu_analysis_free(ledger->analysis);
        ledger->analysis = NULL;
    }
    if (read && frame->extent.position > ledger->analysis->position) {
        report_loss(recovery, frame->extent.position - ledger->analysis->position, directory);
        bridge_gap(recovery, frame);
        /* Its writer must not count them as lost again. */
        hpu_ledger_switch_writer(ledger, frame->writer);
        ledger->writers[0].sequence = frame->sequence;
        ledger->written_wall_ns = frame->extent.end_wall_ns;
    }
    hpu_segment_close(&bookmark);
}

static struct hpu_frame frame_at_end(const struct hpu_ledger *ledger, enum hpu_frame_type type)
{
    uint64_t position = ledger->analysis->position, iops = hpu_analysis_iops(ledger->analysis);

    return (struct hpu_frame){
        .type = (uint8_t)type,
        .record_type = (uint8_t)ledger->analysis->record_type,
        .extent = {.position = position,
                   .end_position = position,
                   .iops = iops,
                   .end_iops = iops,
                   .wall_ns = ledger->written_wall_ns,
                   .end_wall_ns = ledger->written_wall_ns,
                   .min_time = UINT64_MAX},
        .writer = ledger->writers[0].id,
        .sequence = ledger->writers[0].sequence,
    };
}

static void write_state(struct recovery *recovery)
{
    struct hpu_frame frame = frame_at_end(recovery->ledger, HPU_FRAME_STATE);
    struct hpu_buf state = {0}, bytes = {0};

    hpu_ledger_pack_state(recovery->ledger, &state);
    hpu_frame_write_map(&recovery->codec, &frame, &state, &bytes);
    hpu_archive_append(recovery->archive, &bytes, &frame);
    hpu_buf_fini(&state);
    hpu_buf_fini(&bytes);
}

/* If the disk refuses, the archive is left failing, and rolls as soon as it can. */
static void finish_last_segment(struct recovery *recovery)
{
    uint64_t size = recovery->intact_size - (recovery->sealed ? sizeof(struct hpu_frame) : 0);
    struct hpu_buf begin = {0};

    if (recovery->intact_size == 0) {
        recovery->archive->wants_roll = true;
        return;
    }
    if ((!recovery->sealed || recovery->changed) &&
        hpu_archive_reopen(recovery->archive, size, &recovery->extent) == 0) {
        write_state(recovery);
        hpu_archive_seal(recovery->archive);
    }
    hpu_ledger_pack_begin(recovery->ledger, &begin);
    hpu_archive_bookmark(recovery->archive, &recovery->codec,
                         frame_at_end(recovery->ledger, HPU_FRAME_BEGIN), &begin);
    hpu_buf_fini(&begin);
}

static void remove_empty_segments(const struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->survey.empty_count; i++) {
        char *path = hpu_segment_path(recovery->archive->directory, recovery->survey.empty[i]);

        hpu_warn("%s holds nothing, and is removed", path);
        unlink(path);
        hpu_free(path);
    }
}

static int replay_from(struct recovery *recovery, size_t first, uint64_t offset,
                       struct hpu_error *err)
{
    struct hpu_archive *archive = recovery->archive;

    for (size_t index = first; index < archive->segment_count; index++)
        if (replay_segment(recovery, index, index == first ? offset : 0, err) < 0)
            return -1;
    while (recovery->intact_size == 0 && archive->segment_count > first + 1) {
        drop_last_segment(archive);
        if (replay_segment(recovery, archive->segment_count - 1, UINT64_MAX, err) < 0)
            return -1;
    }
    return 0;
}

static int recover(struct recovery *recovery, struct hpu_error *err)
{
    size_t first = 0;
    uint64_t offset = 0;
    int found = hpu_survey_take(&recovery->survey, recovery->archive, err) < 0
                    ? -1
                    : find_start(recovery, &first, &offset, err);

    if (found < 0 || (found > 0 && replay_from(recovery, first, offset, err) < 0))
        return -1;
    follow_bookmark(recovery);
    if (recovery->ledger->analysis) {
        count_gaps(recovery);
        log_losses(recovery);
        finish_last_segment(recovery);
    }
    remove_empty_segments(recovery);
    return recovery->ledger->analysis != NULL;
}

int hpu_recover(struct hpu_archive *archive, struct hpu_ledger *ledger, struct hpu_error *err)
{
    struct recovery recovery = {.archive = archive, .ledger = ledger};
    int result = recover(&recovery, err);

    hpu_codec_fini(&recovery.codec);
    hpu_survey_fini(&recovery.survey);
    hpu_free(recovery.losses);
    if (result <= 0) {
        hpu_analysis_free(ledger->analysis);
        ledger->analysis = NULL;
    }
    return result;
}
