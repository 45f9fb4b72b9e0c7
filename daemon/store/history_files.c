#include "daemon/store/history_files.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"

#define VERSION 2
#define HOUR_NS (3600 * HPU_SECOND)
#define YEAR_NS (366 * 24 * HOUR_NS)

/* A digest turns coarser at this many cells: the first while it is finer than hours. */
#define FINE_CELLS 16384
#define MOST_CELLS 131072
/* A smaller file is joined by the next. */
#define JOIN_BYTES (64 * HPU_KIB)
#define DAYS_GAIN 4

enum grade { SECONDS, MINUTES, HOURS, THIN_HOURS, DAYS, GRADES };

static const struct {
    uint64_t length_ns;
    uint32_t kind_limit;
} grades[GRADES] = {
    {HPU_SECOND, 256}, {60 * HPU_SECOND, 256}, {HOUR_NS, 256}, {HOUR_NS, 32}, {HPU_DAY_NS, 32},
};

static void set_grade(struct hpu_digest *digest, unsigned grade)
{
    digest->grade = grade;
    hpu_periods_coarsen(&digest->periods, grades[grade].length_ns, grades[grade].kind_limit);
}

static void add_own_time(void *context, struct hpu_iop_kind kind, uint64_t from_ns, uint64_t to_ns)
{
    struct hpu_digest *digest = context;

    hpu_watched_add_busy(digest->watched, &digest->periods, kind, from_ns, to_ns);
}

void hpu_digest_add(void *context, const struct hpu_iop_record *record)
{
    struct hpu_digest *digest = context;
    struct hpu_periods *periods = &digest->periods;
    const struct hpu_iop_kind kind = hpu_record_kind(record);
    const uint64_t from = hpu_record_wall_ns(record, record->busy_from);
    const uint64_t to = hpu_record_wall_ns(record, record->busy_to);

    if (periods->length == 0)
        set_grade(digest, SECONDS);
    while (digest->grade < DAYS && periods->count + (to - HPU_MIN(from, to)) / periods->length >
                                       (digest->grade < HOURS ? FINE_CELLS : MOST_CELLS))
        set_grade(digest, digest->grade + 1);
    periods->clock_hz = record->clock_hz;

    struct hpu_iop_sums *sums =
        hpu_periods_at(periods, record->at_ns, kind, record->lost == 0 && !record->repeated);
    hpu_uses_add(&sums->cycles, &record->uses);
    if (!record->repeated)
        hpu_iop_sums_add(sums, record);
    if (!record->repeated && record->lost == 0 && !hpu_watched_saw(digest->watched, record)) {
        sums->unseen_iops++;
        sums->unseen_pbs += record->iop.pbs;
    }
    if (record->iop.wall_ns != HPU_UNDATED)
        hpu_watched_add_uses(digest->watched, periods, record);
    digest->own_time.context = digest;
    digest->own_time.visit = add_own_time;
    if (!record->repeated)
        hpu_own_time_add(&digest->own_time, record,
                         (struct hpu_busy_moments){
                             .from_ns = from,
                             .start_ns = hpu_record_wall_ns(record, hpu_record_own_from(record)),
                             .to_ns = to});
}

void hpu_digest_add_overtaken(void *digest, const struct hpu_iop_record *record)
{
    if (!record->repeated)
        hpu_own_time_claim(&((struct hpu_digest *)digest)->own_time, record);
}

void hpu_digest_close(struct hpu_digest *digest)
{
    hpu_own_time_give_up(&digest->own_time);
    hpu_own_time_fini(&digest->own_time);
}

int hpu_history_file_open(struct hpu_segment *segment, const char *directory, uint64_t number,
                          struct hpu_history_file *file, struct hpu_error *err)
{
    const struct hpu_frame *frame = &segment->frame;

    *file = (struct hpu_history_file){.first = number, .last = number, .damaged = true};
    if (hpu_segment_open_path(segment, hpu_numbered_path(directory, number, HPU_HISTORY_SUFFIX),
                              UINT64_MAX, err) < 0)
        return -1;
    file->size = segment->size;
    if (hpu_segment_next(segment, err) != HPU_SEGMENT_FRAME || frame->type != HPU_FRAME_PERIODS ||
        frame->writer > number || frame->sequence >= GRADES) {
        hpu_error_set(err, HPU_FAULT_PROTOCOL, "%s: its header is damaged, or from a later release",
                      segment->path);
        hpu_segment_close(segment);
        return -1;
    }
    *file = (struct hpu_history_file){.first = frame->writer,
                                      .last = number,
                                      .size = segment->size,
                                      .grade = (unsigned)frame->sequence,
                                      .extent = frame->extent};
    return 0;
}

int hpu_history_file_read(struct hpu_segment *segment, struct hpu_codec *codec,
                          struct hpu_digest *digest, struct hpu_error *err)
{
    const msgpack_object *map;
    uint64_t version = 0;

    if (hpu_segment_map(segment, codec, &map, err) < 0)
        return -1;
    if (hpu_get_uint(map, "version", &version, err) < 0 || version > VERSION)
        return hpu_fail(err, "%s is from a later release", segment->path);
    if (hpu_get_uint(map, "flaws", &digest->flaws, err) < 0 ||
        hpu_get_bool(map, "batchless", &digest->batchless, err) < 0 ||
        hpu_periods_unpack(map, &digest->periods, err) < 0)
        return hpu_error_wrap(err, "%s", segment->path);
    digest->grade = (unsigned)segment->frame.sequence;
    return 0;
}

bool hpu_history_file_read_days(struct hpu_segment *segment, struct hpu_codec *codec,
                                struct hpu_digest *digest)
{
    const struct hpu_frame first = segment->frame;
    struct hpu_error ignored;
    const bool read = hpu_segment_next(segment, &ignored) == HPU_SEGMENT_FRAME &&
                      segment->frame.type == HPU_FRAME_PERIODS &&
                      hpu_history_file_read(segment, codec, digest, &ignored) == 0 &&
                      digest->periods.length == HPU_DAY_NS;

    segment->frame = first;
    segment->offset = 0;
    return read;
}

uint64_t hpu_history_file_period_ns(const struct hpu_history_file *file)
{
    return grades[file->grade].length_ns;
}

static void remove_file(struct hpu_archive *archive, size_t index)
{
    struct hpu_history_file *file = &archive->history[index];

    hpu_archive_remove(archive, file->last, HPU_HISTORY_SUFFIX, file->size);
    memmove(file, file + 1, (--archive->history_count - index) * sizeof *file);
}

static void push(struct hpu_archive *archive, struct hpu_history_file file)
{
    archive->history = hpu_grow(archive->history, &archive->history_capacity,
                                archive->history_count + 1, sizeof file);
    archive->history[archive->history_count++] = file;
}

void hpu_history_files_load(struct hpu_archive *archive)
{
    struct hpu_error err;
    uint64_t *numbers;
    size_t count;

    hpu_list_numbered(archive->directory, HPU_HISTORY_SUFFIX, &numbers, &count, &err);
    for (size_t i = 0; i < count; i++) {
        struct hpu_history_file file;
        struct hpu_segment segment;

        if (hpu_history_file_open(&segment, archive->directory, numbers[i], &file, &err) < 0)
            hpu_warn("%s", err.message);
        hpu_segment_close(&segment);
        while (archive->history_count > 0 && hpu_history_files_has(archive, file.first))
            remove_file(archive, archive->history_count - 1);
        push(archive, file);
        archive->derived_bytes += file.size;
        archive->last_number = HPU_MAX(archive->last_number, file.last);
    }
    hpu_free(numbers);
}

bool hpu_history_files_has(const struct hpu_archive *archive, uint64_t segment)
{
    return archive->history_count > 0 &&
           archive->history[archive->history_count - 1].last >= segment;
}

/* Adds a file's content to a digest of its grade or a coarser one. A damaged file is never read
 * again, and is dropped where another would turn coarser, so a passing shortage is no damage. */
static int take_in(struct hpu_archive *archive, struct hpu_codec *codec,
                   struct hpu_history_file *file, struct hpu_digest *digest, struct hpu_error *err)
{
    struct hpu_digest read = {0};
    struct hpu_segment segment;

    errno = 0;

    const int opened = hpu_history_file_open(&segment, archive->directory, file->last,
                                             &(struct hpu_history_file){0}, err);
    if (opened < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return -1;
    file->damaged = opened < 0 || hpu_history_file_read(&segment, codec, &read, err) < 0;
    if (file->damaged) {
        hpu_warn("%s", err->message);
    } else {
        hpu_periods_merge(&digest->periods, &read.periods);
        digest->flaws += read.flaws;
    }
    hpu_periods_fini(&read.periods);
    hpu_segment_close(&segment);
    return file->damaged ? -1 : 0;
}

static void write_periods(struct hpu_codec *codec, const struct hpu_history_file *file,
                          const struct hpu_digest *digest, struct hpu_buf *out)
{
    struct hpu_buf payload = {0};
    struct hpu_map map = hpu_pack_map(&payload);
    struct hpu_frame frame = {.type = HPU_FRAME_PERIODS,
                              .record_type = HPU_RECORD_EVENT,
                              .extent = file->extent,
                              .writer = file->first,
                              .sequence = digest->grade};

    hpu_map_uint(map, "version", VERSION);
    hpu_map_uint(map, "flaws", digest->flaws);
    if (digest->batchless)
        hpu_map_bool(map, "batchless", true);
    hpu_periods_pack(map, &digest->periods);
    hpu_frame_write_map(codec, &frame, &payload, out);
    hpu_buf_fini(&payload);
}

/* The same periods follow by day, with all their kinds, if that makes them much fewer. */
static void pack(struct hpu_codec *codec, struct hpu_history_file *file,
                 const struct hpu_digest *digest, struct hpu_buf *out)
{
    const struct hpu_periods *periods = &digest->periods;
    struct hpu_digest days = {
        .periods = {.length = HPU_DAY_NS}, .grade = DAYS, .flaws = digest->flaws};

    file->extent.wall_ns = file->extent.min_time = HPU_NONE;
    file->extent.end_wall_ns = file->extent.max_time = 0;
    for (const struct hpu_cell *cell = periods->cells;
         cell && cell < periods->cells + periods->count; cell++) {
        if (hpu_iop_sums_is_empty(&cell->sums))
            continue;
        file->extent.wall_ns = HPU_MIN(file->extent.wall_ns, cell->start);
        file->extent.end_wall_ns =
            HPU_MAX(file->extent.end_wall_ns, cell->start + periods->length - 1);
        days.batchless |= hpu_iop_sums_is_batchless(&cell->sums);
    }
    write_periods(codec, file, digest, out);
    hpu_periods_merge(&days.periods, periods);
    if (days.periods.count * DAYS_GAIN < periods->count)
        write_periods(codec, file, &days, out);
    hpu_periods_fini(&days.periods);
}

/* Gives the file at `index` this content, and that of the one before if that is small and alike. */
static int store(struct hpu_archive *archive, struct hpu_codec *codec, uint64_t share, size_t index,
                 const struct hpu_digest *digest, struct hpu_error *err)
{
    struct hpu_history_file file = archive->history[index];
    struct hpu_history_file *before = index > 0 ? &archive->history[index - 1] : NULL;
    struct hpu_digest joined = {.flaws = digest->flaws};
    struct hpu_buf bytes = {0};

    set_grade(&joined, file.grade = digest->grade);

    const bool joins = before && !before->damaged && before->grade == file.grade &&
                       before->size < HPU_MIN(JOIN_BYTES, share / 32) &&
                       before->extent.end_position == file.extent.position &&
                       take_in(archive, codec, before, &joined, err) == 0;
    if (joins) {
        hpu_periods_merge(&joined.periods, &digest->periods);
        file.first = before->first;
        file.extent.position = before->extent.position;
    }
    pack(codec, &file, joins ? &joined : digest, &bytes);

    int result = hpu_archive_put(archive, file.last, HPU_HISTORY_SUFFIX, &bytes, file.size, err);
    if (result == 0) {
        file.size = bytes.size;
        archive->history[index] = file;
        if (joins)
            remove_file(archive, index - 1);
    }
    hpu_periods_fini(&joined.periods);
    hpu_buf_fini(&bytes);
    return result;
}

int hpu_history_files_add(struct hpu_archive *archive, struct hpu_codec *codec, uint64_t share,
                          uint64_t segment, struct hpu_extent extent, struct hpu_digest *digest,
                          struct hpu_error *err)
{
    if (digest->periods.length == 0)
        set_grade(digest, SECONDS);
    push(archive, (struct hpu_history_file){.first = segment, .last = segment, .extent = extent});

    int result = store(archive, codec, share, archive->history_count - 1, digest, err);
    archive->history_count -= result < 0;
    return result;
}

/* GRADES stands for all. */
static uint64_t bytes_of(const struct hpu_archive *archive, unsigned grade)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < archive->history_count; i++) {
        const struct hpu_history_file *file = &archive->history[i];

        bytes += grade == GRADES || (file->grade == grade && !file->damaged) ? file->size : 0;
    }
    return bytes;
}

/* The archive with most of a grade, if together they have more than `limit`. */
static struct hpu_archive *find_excess(struct hpu_archive *archives, unsigned grade, uint64_t limit)
{
    struct hpu_archive *largest = NULL;
    uint64_t total = 0, most = 0;

    for (struct hpu_archive *archive = archives; archive; archive = archive->next) {
        const uint64_t bytes = bytes_of(archive, grade);

        total += bytes;
        largest = bytes > most ? archive : largest;
        most = HPU_MAX(most, bytes);
    }
    return total > limit ? largest : NULL;
}

/* `history_count` if there is none. */
static size_t oldest_of(const struct hpu_archive *archive, unsigned grade)
{
    size_t at = 0;

    while (at < archive->history_count &&
           (archive->history[at].grade != grade || archive->history[at].damaged))
        at++;
    return at;
}

/* Hours become days once they are a year old. A younger one does so only when nothing else can
 * give, and days go only when they take a quarter of the share, or are all that is left. */
static size_t find_victim(const struct hpu_archive *archive, uint64_t share)
{
    static const enum grade order[] = {HOURS, SECONDS, MINUTES, THIN_HOURS};
    const size_t count = archive->history_count, thin = oldest_of(archive, THIN_HOURS);
    uint64_t latest_ns = 0;

    for (size_t i = 0; i < count; i++)
        latest_ns = HPU_MAX(latest_ns, archive->history[i].extent.end_wall_ns);
    if (bytes_of(archive, DAYS) > share / 4)
        return oldest_of(archive, DAYS);
    if (thin < count && latest_ns - archive->history[thin].extent.end_wall_ns > YEAR_NS)
        return thin;
    for (size_t i = 0; i < HPU_COUNT(order); i++)
        if (oldest_of(archive, order[i]) < count)
            return oldest_of(archive, order[i]);
    return 0;
}

static int age(struct hpu_archive *archive, struct hpu_codec *codec, uint64_t share, size_t index,
               struct hpu_error *err)
{
    struct hpu_history_file *file = &archive->history[index];
    struct hpu_digest digest = {0};

    if (file->grade == DAYS || file->damaged) {
        remove_file(archive, index);
        return 0;
    }
    set_grade(&digest, file->grade + 1);

    int result = take_in(archive, codec, file, &digest, err);
    if (result == 0)
        result = store(archive, codec, share, index, &digest, err);
    else if (file->damaged)
        result = 0; /* Another will give. */
    hpu_periods_fini(&digest.periods);
    return result;
}

void hpu_history_files_enforce(struct hpu_archive *archives, struct hpu_codec *codec,
                               uint64_t share)
{
    const struct {
        unsigned grade;
        uint64_t limit;
    } limits[] = {{SECONDS, HPU_MIN(share / 16, HPU_MIB)}, {MINUTES, share / 8}, {GRADES, share}};
    struct hpu_error err;

    for (size_t i = 0; i < HPU_COUNT(limits); i++) {
        const unsigned grade = limits[i].grade;

        for (struct hpu_archive *archive;
             (archive = find_excess(archives, grade, limits[i].limit));)
            if (age(archive, codec, share,
                    grade == GRADES ? find_victim(archive, share) : oldest_of(archive, grade),
                    &err) < 0) {
                hpu_warn("history cannot be made coarser: %s", err.message);
                return;
            }
    }
}
