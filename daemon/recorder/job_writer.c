/* What can fail:
 *
 *   a write or a sync    fails all of that archive's unsynced jobs, and later ones until a roll
 *                        succeeds. Other archives go on.
 *   a delete             leaves the archive as it was, unless its directory was already renamed.
 *   the data directory   may be removed. Every archive then starts again with a roll, once the
 *                        lock is renewed; until then no file is touched. */
#include "daemon/recorder/job_writer.h"

#include "base/clock.h"
#include "base/log.h"
#include "daemon/names/computed.h"
#include "daemon/recorder/outliers.h"

/* Retention and a prune let the jobs of writers pass after this long. */
#define PRUNE_NS (50 * HPU_MS)
/* The list of computed names is saved at most this often, and at the end. */
#define LISTING_NS (5 * HPU_SECOND)

void hpu_job_free(struct hpu_job *job)
{
    hpu_buf_fini(&job->marks);
    hpu_buf_fini(&job->begin);
    hpu_buf_fini(&job->state);
    hpu_buf_fini(&job->words);
    hpu_buf_fini(&job->spans);
    hpu_buf_fini(&job->shapes);
    hpu_stretch_free(job->stretch);
    hpu_free(job->watched);
    hpu_free(job->problem);
    hpu_free(job);
}

void hpu_job_list_push(struct hpu_job_list *list, struct hpu_job *job)
{
    job->next = NULL;
    *(list->head ? list->tail : &list->head) = job;
    list->tail = &job->next;
}

struct hpu_job *hpu_job_list_pop(struct hpu_job_list *list)
{
    struct hpu_job *job = list->head;

    if (job)
        list->head = job->next;
    return job;
}

static void blame(struct hpu_job *job, const struct hpu_error *err)
{
    if (!job->problem)
        job->problem = hpu_strdup(err->message);
}

/* Whatever the archive had not synced when it failed is gone. */
static void fail_unsynced(struct hpu_job_writer *writer, struct hpu_archive *archive)
{
    for (struct hpu_job *job = writer->written.head; job; job = job->next) {
        if (job->archive == archive && !job->recorded)
            blame(job, &archive->problem);
    }
}

static void sync_archive(struct hpu_job_writer *writer, struct hpu_archive *archive)
{
    if (hpu_archive_sync(archive) < 0)
        fail_unsynced(writer, archive);
    for (struct hpu_job *job = writer->written.head; job; job = job->next)
        if (job->archive == archive && !job->problem)
            job->recorded = true;
}

static void check_directory(struct hpu_job_writer *writer)
{
    struct hpu_lock *directory = writer->directory;

    /* A private daemon's directory is its client's to remove. */
    if (!directory->durable || hpu_lock_holds(directory)) {
        directory->lost = false;
        return;
    }

    bool known = directory->lost;
    directory->lost = true;
    if (!known)
        hpu_warn("the data directory %s was removed or replaced; of what it held, only lifetime "
                 "statistics are left",
                 directory->data_dir);

    bool renewed = hpu_lock_renew(directory, &writer->why_lost) == 0;
    if (renewed)
        hpu_error_set(&writer->why_lost, HPU_FAULT_FAILED, "the data directory %s was removed",
                      directory->data_dir);
    for (struct hpu_archive *archive = writer->archives; archive && !known;
         archive = archive->next) {
        hpu_archive_forget_files(archive, &writer->why_lost);
        fail_unsynced(writer, archive);
    }
    directory->lost = !renewed;
}

/* A frame that stands at the end of the job's records. */
static struct hpu_frame frame_after(const struct hpu_job *job, enum hpu_frame_type type)
{
    struct hpu_frame frame = job->frame;
    struct hpu_extent *extent = &frame.extent;

    frame.type = (uint8_t)type;
    extent->position = extent->end_position;
    extent->iops = extent->end_iops;
    extent->wall_ns = extent->end_wall_ns;
    extent->min_time = UINT64_MAX;
    extent->max_time = 0;
    return frame;
}

static void append(struct hpu_job_writer *writer, struct hpu_job *job, struct hpu_frame *frame)
{
    writer->bytes.size = 0;
    if (job->archive->active && frame->type == HPU_FRAME_RECORDS)
        hpu_frame_write_draft(&writer->codec, frame, job->records, &job->marks, &writer->bytes);
    else if (job->archive->active)
        hpu_frame_write_map(&writer->codec, frame, &job->state, &writer->bytes);
    if (hpu_archive_append(job->archive, &writer->bytes, frame) < 0)
        fail_unsynced(writer, job->archive);
}

static void cut(struct hpu_job_writer *writer, struct hpu_job *job)
{
    if (job->cuts)
        hpu_derived_files_cut(&writer->derived, job->archive, job->stretch);
    job->cuts = false;
}

static int roll(struct hpu_job_writer *writer, struct hpu_job *job)
{
    struct hpu_frame begin = frame_after(job, HPU_FRAME_BEGIN);
    struct hpu_frame state = frame_after(job, HPU_FRAME_STATE);

    sync_archive(writer, job->archive);
    hpu_archive_seal(job->archive);
    cut(writer, job);
    writer->bytes.size = 0;
    hpu_frame_write_map(&writer->codec, &begin, &job->begin, &writer->bytes);
    hpu_frame_write_map(&writer->codec, &state, &job->state, &writer->bytes);
    if (hpu_archive_begin(job->archive, &writer->bytes, &state) < 0) {
        blame(job, &job->archive->problem);
        return -1;
    }
    hpu_archive_bookmark(job->archive, &writer->codec, begin, &job->begin);
    return 0;
}

/* The older segments go first: on a full disk, that makes room for the roll. */
static void prune(struct hpu_job_writer *writer, struct hpu_job *job)
{
    const uint64_t deadline_ns = hpu_now_ns() + PRUNE_NS;
    struct hpu_archive *archive = job->archive;
    struct hpu_error err;

    sync_archive(writer, archive);
    hpu_outliers_remove_all(archive);
    for (;;) {
        if (archive->segment_count > 1 &&
            (!job->first_kept || archive->segments->number < job->first_kept)) {
            if (hpu_derived_files_prune_step(&writer->derived, archive, false, &err) < 0) {
                blame(job, &err);
                return;
            }
            if ((job->unfinished = hpu_now_ns() >= deadline_ns))
                return;
        } else if (job->first_kept || roll(writer, job) < 0) {
            return;
        } else {
            job->first_kept = archive->last_number;
        }
    }
}

static void delete_archive(struct hpu_job_writer *writer, struct hpu_job *job)
{
    struct hpu_archive **link = &writer->archives;
    struct hpu_error err;

    sync_archive(writer, job->archive);
    hpu_free(job->problem); /* All that matters now is whether it goes. */
    job->problem = NULL;

    int result = writer->directory->lost ? 0 : hpu_archive_delete(job->archive, &err);
    if (result != 0)
        blame(job, &err);
    if (result < 0)
        return;
    job->deleted = true;
    while (*link != job->archive)
        link = &(*link)->next;
    *link = job->archive->next;
}

static void act(struct hpu_job_writer *writer, struct hpu_job *job)
{
    struct hpu_frame frame = frame_after(job, HPU_FRAME_STATE);

    switch (job->action) {
    case HPU_JOB_NOTHING:
        break;
    case HPU_JOB_CHECKPOINT:
        frame.type = HPU_FRAME_CHECKPOINT;
        /* fall through */
    case HPU_JOB_STATE:
        append(writer, job, &frame);
        break;
    case HPU_JOB_CLOSE:
        sync_archive(writer, job->archive);
        if (job->archive->active)
            append(writer, job, &frame);
        else
            roll(writer, job);
        hpu_archive_seal(job->archive);
        hpu_archive_bookmark(job->archive, &writer->codec, frame_after(job, HPU_FRAME_BEGIN),
                             &job->begin);
        break;
    case HPU_JOB_ROLL:
        roll(writer, job);
        break;
    case HPU_JOB_PRUNE:
        prune(writer, job);
        break;
    case HPU_JOB_DELETE:
        delete_archive(writer, job);
        break;
    }
}

void hpu_job_writer_write(struct hpu_job_writer *writer, struct hpu_job *job)
{
    struct hpu_archive *archive = job->archive;
    const struct hpu_extent *extent = &job->frame.extent;
    bool empty = !job->records && job->marks.size == 0;

    if (!archive->listed) {
        archive->listed = true;
        archive->next = writer->archives;
        writer->archives = archive;
    }
    hpu_derived_files_load(archive);
    if (!writer->written.head)
        writer->written_since_ns = hpu_now_ns();
    hpu_job_list_push(&writer->written, job);
    archive->awaits_commit = true;
    archive->written_bytes +=
        (extent->end_position - extent->position) * hpu_record_size(archive->record_type);
    writer->written_bytes = HPU_MAX(writer->written_bytes, archive->written_bytes);

    if (job->watched) {
        hpu_watched_fini(&archive->watched);
        archive->watched = *job->watched;
        *job->watched = (struct hpu_watched_set){0};
    }
    job->frame.type = HPU_FRAME_RECORDS;
    job->frame.record_type = (uint8_t)archive->record_type;
    check_directory(writer);
    if (writer->directory->lost && job->action != HPU_JOB_DELETE) {
        hpu_archive_forget_files(archive, &writer->why_lost);
        blame(job, &archive->problem);
        hpu_derived_files_take(&writer->derived, archive, extent, false, &job->words, &job->shapes);
        cut(writer, job);
        return;
    }
    if (!empty)
        append(writer, job, &job->frame);
    hpu_derived_files_take(&writer->derived, archive, extent, !empty, &job->words, &job->shapes);
    act(writer, job);
    cut(writer, job);
    /* Its acknowledgement would cover the messages before it, which may be nowhere on disk. */
    if (empty && archive->failing && job->action != HPU_JOB_DELETE) {
        job->recorded = false;
        blame(job, &archive->problem);
    }
}

/* Returns how many archives were written. */
static size_t start_syncs(const struct hpu_job_writer *writer)
{
    size_t count = 0;

    for (const struct hpu_job *job = writer->written.head; job; job = job->next) {
        struct hpu_archive *archive = job->archive;

        if (!archive->awaits_commit)
            continue;
        archive->awaits_commit = false;
        archive->written_bytes = 0;
        hpu_archive_start_sync(archive);
        count++;
    }
    return count;
}

void hpu_job_writer_save_names(struct hpu_job_writer *writer)
{
    struct hpu_trials *trials = writer->trials;
    const struct hpu_lock *directory = writer->directory;

    if (trials->listings == writer->saved_listings || !directory->durable || directory->lost)
        return;
    writer->saved_listings = trials->listings;
    writer->saved_ns = hpu_now_ns();
    hpu_computed_save(trials, directory->data_dir);
}

size_t hpu_job_writer_commit(struct hpu_job_writer *writer)
{
    check_directory(writer);

    const size_t archives = start_syncs(writer);
    for (struct hpu_job *job = writer->written.head; job; job = job->next) {
        if (!job->recorded && !job->problem)
            sync_archive(writer, job->archive);
        job->end = hpu_archive_end(job->archive);
        job->stored_bytes = job->archive->stored_bytes + job->archive->derived_bytes;
        job->failing = job->archive->failing;
        if (job->failing && job->action != HPU_JOB_DELETE)
            blame(job, &job->archive->problem);
    }
    writer->written_bytes = 0;
    if (hpu_now_ns() - writer->saved_ns >= LISTING_NS)
        hpu_job_writer_save_names(writer);
    writer->retained = hpu_retention_enforce(&writer->retention, &writer->derived, writer->archives,
                                             hpu_now_ns() + PRUNE_NS);
    return archives;
}

void hpu_job_writer_init(struct hpu_job_writer *writer, const struct hpu_retention *retention,
                         struct hpu_lock *lock, struct hpu_archive *archives,
                         struct hpu_trials *trials)
{
    writer->retention = *retention;
    writer->derived =
        (struct hpu_derived_files){.history_share = hpu_retention_history_share(retention),
                                   .outlier_share = hpu_retention_outlier_share(retention),
                                   .codec = &writer->codec,
                                   .shapes.trials = &trials->memory};
    writer->trials = trials;
    writer->saved_listings = trials->listings;
    writer->saved_ns = hpu_now_ns();
    writer->directory = lock;
    writer->archives = archives;
    for (struct hpu_archive *archive = archives; archive; archive = archive->next)
        archive->listed = true;
}

void hpu_job_writer_fini(struct hpu_job_writer *writer)
{
    hpu_codec_fini(&writer->codec);
    hpu_shapes_fini(&writer->derived.shapes);
    hpu_buf_fini(&writer->bytes);
}
