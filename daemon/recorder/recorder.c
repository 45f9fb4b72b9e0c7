/* A job's way:
 *
 *   queued    by the loop. When the queue is full, writers wait.
 *   written   its records are compressed and appended as one frame, and its action is done.
 *   synced    with all others written since the last commit, which comes when the queue is empty or
 *             enough has gathered. Retention runs after each, and four times a second when idle.
 *             Idle time goes to making summaries that are missing.
 *   done      the loop is woken, collects it and acknowledges its writer.
 *
 * What can fail:
 *
 *   a write or a sync    fails all of that archive's unsynced jobs, and later ones until a roll
 *                        succeeds. Other archives go on.
 *   a delete             leaves the archive as it was, unless its directory was already renamed.
 *   the data directory   may be removed. Every archive then starts again with a roll, once the
 *                        lock is renewed; until then no file is touched.
 *
 * A job always comes back, in order, and `recorded` only if its records would survive a power cut.
 */
#include "daemon/recorder/recorder.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/names/computed.h"
#include "daemon/recorder/outliers.h"

/* Jobs that may wait to be written. Few, so that their records are still in the cache; but more for
 * several writers, who take turns and so fill their jobs all at once. */
#define SHORTEST_QUEUE 4
#define LONGEST_QUEUE 16
#define HURRY_JOBS 1
/* Buffers that are kept for later jobs: when idle, and while many writers take and return them. */
#define IDLE_SPARES (SHORTEST_QUEUE + 2)
#define SPARE_LIMIT (2 * LONGEST_QUEUE)
/* While jobs keep coming, a sync waits for this many bytes of one archive's records, or this long.
 */
#define COMMIT_BYTES (10 * HPU_MIB)
#define COMMIT_NS (100 * HPU_MS)
#define RETENTION_NS (250 * HPU_MS)
/* Retention and a prune let the jobs of writers pass after this long. */
#define PRUNE_NS (50 * HPU_MS)
/* The list of computed names is saved at most this often, and at the end. */
#define LISTING_NS (5 * HPU_SECOND)

struct job_list {
    struct hpu_job *head, **tail;
};

struct hpu_recorder {
    pthread_t thread;
    void (*wake)(void *);
    void *context;

    pthread_mutex_t lock; /* Guards this group. */
    pthread_cond_t work;
    struct job_list queued, done;
    size_t queued_count, queue_limit;
    uint8_t *spare[SPARE_LIMIT];
    size_t spare_count;
    bool stopping;

    /* The thread's own. */
    struct hpu_retention retention;
    bool retained; /* Retention has nothing left to remove. */
    struct hpu_lock *directory;
    struct hpu_error why_lost;
    struct hpu_archive *archives;
    struct job_list written; /* Not yet synced. */
    uint64_t written_bytes;  /* Of the archive that has the most there. */
    uint64_t written_since_ns;
    struct hpu_codec codec;
    struct hpu_derived_files derived;
    struct hpu_buf bytes;
    struct hpu_trials *trials;         /* Borrowed. */
    uint64_t saved_listings, saved_ns; /* Of the list of computed names. */
};

static void push(struct job_list *list, struct hpu_job *job)
{
    job->next = NULL;
    *(list->head ? list->tail : &list->head) = job;
    list->tail = &job->next;
}

static struct hpu_job *pop(struct job_list *list)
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
static void fail_unsynced(struct hpu_recorder *recorder, struct hpu_archive *archive)
{
    for (struct hpu_job *job = recorder->written.head; job; job = job->next) {
        if (job->archive == archive && !job->recorded)
            blame(job, &archive->problem);
    }
}

static void sync_archive(struct hpu_recorder *recorder, struct hpu_archive *archive)
{
    if (hpu_archive_sync(archive) < 0)
        fail_unsynced(recorder, archive);
    for (struct hpu_job *job = recorder->written.head; job; job = job->next)
        if (job->archive == archive && !job->problem)
            job->recorded = true;
}

static void check_directory(struct hpu_recorder *recorder)
{
    struct hpu_lock *directory = recorder->directory;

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

    bool renewed = hpu_lock_renew(directory, &recorder->why_lost) == 0;
    if (renewed)
        hpu_error_set(&recorder->why_lost, HPU_FAULT_FAILED, "the data directory %s was removed",
                      directory->data_dir);
    for (struct hpu_archive *archive = recorder->archives; archive && !known;
         archive = archive->next) {
        hpu_archive_forget_files(archive, &recorder->why_lost);
        fail_unsynced(recorder, archive);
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

static void append(struct hpu_recorder *recorder, struct hpu_job *job, struct hpu_frame *frame)
{
    recorder->bytes.size = 0;
    if (job->archive->active && frame->type == HPU_FRAME_RECORDS)
        hpu_frame_write_records(&recorder->codec, frame, job->records, &job->marks,
                                &recorder->bytes);
    else if (job->archive->active)
        hpu_frame_write_map(&recorder->codec, frame, &job->state, &recorder->bytes);
    if (hpu_archive_append(job->archive, &recorder->bytes, frame) < 0)
        fail_unsynced(recorder, job->archive);
}

static void cut(struct hpu_recorder *recorder, struct hpu_job *job)
{
    if (job->cuts)
        hpu_derived_files_cut(&recorder->derived, job->archive, job->stretch);
    job->cuts = false;
}

static int roll(struct hpu_recorder *recorder, struct hpu_job *job)
{
    struct hpu_frame begin = frame_after(job, HPU_FRAME_BEGIN);
    struct hpu_frame state = frame_after(job, HPU_FRAME_STATE);

    sync_archive(recorder, job->archive);
    hpu_archive_seal(job->archive);
    cut(recorder, job);
    recorder->bytes.size = 0;
    hpu_frame_write_map(&recorder->codec, &begin, &job->begin, &recorder->bytes);
    hpu_frame_write_map(&recorder->codec, &state, &job->state, &recorder->bytes);
    if (hpu_archive_begin(job->archive, &recorder->bytes, &state) < 0) {
        blame(job, &job->archive->problem);
        return -1;
    }
    hpu_archive_bookmark(job->archive, &recorder->codec, begin, &job->begin);
    return 0;
}

/* The older segments go first: on a full disk, that makes room for the roll. */
static void prune(struct hpu_recorder *recorder, struct hpu_job *job)
{
    const uint64_t deadline_ns = hpu_now_ns() + PRUNE_NS;
    struct hpu_archive *archive = job->archive;
    struct hpu_error err;

    sync_archive(recorder, archive);
    hpu_outliers_remove_all(archive);
    for (;;) {
        if (archive->segment_count > 1 &&
            (!job->first_kept || archive->segments->number < job->first_kept)) {
            if (hpu_derived_files_prune_step(&recorder->derived, archive, false, &err) < 0) {
                blame(job, &err);
                return;
            }
            if ((job->unfinished = hpu_now_ns() >= deadline_ns))
                return;
        } else if (job->first_kept || roll(recorder, job) < 0) {
            return;
        } else {
            job->first_kept = archive->last_number;
        }
    }
}

static void delete_archive(struct hpu_recorder *recorder, struct hpu_job *job)
{
    struct hpu_archive **link = &recorder->archives;
    struct hpu_error err;

    sync_archive(recorder, job->archive);
    hpu_free(job->problem); /* All that matters now is whether it goes. */
    job->problem = NULL;

    int result = recorder->directory->lost ? 0 : hpu_archive_delete(job->archive, &err);
    if (result != 0)
        blame(job, &err);
    if (result < 0)
        return;
    job->deleted = true;
    while (*link != job->archive)
        link = &(*link)->next;
    *link = job->archive->next;
}

static void act(struct hpu_recorder *recorder, struct hpu_job *job)
{
    struct hpu_frame frame = frame_after(job, HPU_FRAME_STATE);

    switch (job->action) {
    case HPU_JOB_NOTHING:
        break;
    case HPU_JOB_CHECKPOINT:
        frame.type = HPU_FRAME_CHECKPOINT;
        /* fall through */
    case HPU_JOB_STATE:
        append(recorder, job, &frame);
        break;
    case HPU_JOB_CLOSE:
        sync_archive(recorder, job->archive);
        if (job->archive->active)
            append(recorder, job, &frame);
        else
            roll(recorder, job);
        hpu_archive_seal(job->archive);
        hpu_archive_bookmark(job->archive, &recorder->codec, frame_after(job, HPU_FRAME_BEGIN),
                             &job->begin);
        break;
    case HPU_JOB_ROLL:
        roll(recorder, job);
        break;
    case HPU_JOB_PRUNE:
        prune(recorder, job);
        break;
    case HPU_JOB_DELETE:
        delete_archive(recorder, job);
        break;
    }
}

static void write_job(struct hpu_recorder *recorder, struct hpu_job *job)
{
    struct hpu_archive *archive = job->archive;
    const struct hpu_extent *extent = &job->frame.extent;
    bool empty = !job->records && job->marks.size == 0;

    if (!archive->listed) {
        archive->listed = true;
        archive->next = recorder->archives;
        recorder->archives = archive;
    }
    hpu_derived_files_load(archive);
    if (!recorder->written.head)
        recorder->written_since_ns = hpu_now_ns();
    push(&recorder->written, job);
    archive->awaits_commit = true;
    archive->written_bytes +=
        (extent->end_position - extent->position) * hpu_record_size(archive->record_type);
    recorder->written_bytes = HPU_MAX(recorder->written_bytes, archive->written_bytes);

    if (job->watched) {
        hpu_watched_fini(&archive->watched);
        archive->watched = *job->watched;
        *job->watched = (struct hpu_watched_set){0};
    }
    job->frame.type = HPU_FRAME_RECORDS;
    job->frame.record_type = (uint8_t)archive->record_type;
    check_directory(recorder);
    if (recorder->directory->lost && job->action != HPU_JOB_DELETE) {
        hpu_archive_forget_files(archive, &recorder->why_lost);
        blame(job, &archive->problem);
        hpu_derived_files_take(&recorder->derived, archive, extent, false, &job->words,
                               &job->shapes);
        cut(recorder, job);
        return;
    }
    if (!empty)
        append(recorder, job, &job->frame);
    hpu_derived_files_take(&recorder->derived, archive, extent, !empty, &job->words, &job->shapes);
    act(recorder, job);
    cut(recorder, job);
    /* Its acknowledgement would cover the messages before it, which may be nowhere on disk. */
    if (empty && archive->failing && job->action != HPU_JOB_DELETE) {
        job->recorded = false;
        blame(job, &archive->problem);
    }
}

/* Returns how many archives were written. */
static size_t start_syncs(const struct hpu_recorder *recorder)
{
    size_t count = 0;

    for (const struct hpu_job *job = recorder->written.head; job; job = job->next) {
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

static void save_computed_names(struct hpu_recorder *recorder)
{
    struct hpu_trials *trials = recorder->trials;
    const struct hpu_lock *directory = recorder->directory;

    if (trials->listings == recorder->saved_listings || !directory->durable || directory->lost)
        return;
    recorder->saved_listings = trials->listings;
    recorder->saved_ns = hpu_now_ns();
    hpu_computed_save(trials, directory->data_dir);
}

/* Returns how many archives were written. */
static size_t commit(struct hpu_recorder *recorder)
{
    check_directory(recorder);

    const size_t archives = start_syncs(recorder);
    for (struct hpu_job *job = recorder->written.head; job; job = job->next) {
        if (!job->recorded && !job->problem)
            sync_archive(recorder, job->archive);
        job->end = hpu_archive_end(job->archive);
        job->stored_bytes = job->archive->stored_bytes + job->archive->derived_bytes;
        job->failing = job->archive->failing;
        if (job->failing && job->action != HPU_JOB_DELETE)
            blame(job, &job->archive->problem);
    }
    recorder->written_bytes = 0;
    if (hpu_now_ns() - recorder->saved_ns >= LISTING_NS)
        save_computed_names(recorder);
    recorder->retained = hpu_retention_enforce(&recorder->retention, &recorder->derived,
                                               recorder->archives, hpu_now_ns() + PRUNE_NS);
    return archives;
}

/* Under the lock. */
static void take_back_buffer(struct hpu_recorder *recorder, struct hpu_job *job)
{
    if (job->records && recorder->spare_count < SPARE_LIMIT)
        recorder->spare[recorder->spare_count++] = job->records;
    else
        hpu_free(job->records);
    job->records = NULL;
}

static bool commit_is_due(const struct hpu_recorder *recorder)
{
    return !recorder->queued.head ||
           (recorder->written.head && (recorder->written_bytes >= COMMIT_BYTES ||
                                       hpu_now_ns() - recorder->written_since_ns >= COMMIT_NS));
}

/* Under the lock. Spends the time on summaries that are missing, one stretch at a time. */
static void wait_for_work(struct hpu_recorder *recorder)
{
    uint64_t until_ns = hpu_now_ns() + RETENTION_NS;
    struct timespec until = {(time_t)(until_ns / HPU_SECOND), (long)(until_ns % HPU_SECOND)};

    for (bool more = recorder->directory->durable && !recorder->directory->lost;
         more && !recorder->queued.head && !recorder->stopping && hpu_now_ns() < until_ns;) {
        pthread_mutex_unlock(&recorder->lock);
        more = hpu_derived_files_catch_up(&recorder->derived, recorder->archives);
        pthread_mutex_lock(&recorder->lock);
    }
    if (recorder->queued.head || recorder->stopping ||
        pthread_cond_timedwait(&recorder->work, &recorder->lock, &until) != ETIMEDOUT)
        return;
    while (recorder->spare_count > IDLE_SPARES)
        hpu_free(recorder->spare[--recorder->spare_count]);
}

static void *run(void *argument)
{
    struct hpu_recorder *recorder = argument;

    for (struct hpu_archive *archive = recorder->archives; archive; archive = archive->next)
        hpu_derived_files_load(archive);
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->stopping || recorder->queued.head || recorder->written.head) {
        struct hpu_job *job = commit_is_due(recorder) ? NULL : pop(&recorder->queued);
        size_t archives = 0;

        /* Only a file's events come fast enough to form a queue, and then time matters more than
         * size. */
        recorder->codec.mode = !recorder->directory->durable         ? HPU_PACK_BARELY
                               : recorder->queued_count > HURRY_JOBS ? HPU_PACK_QUICKLY
                                                                     : HPU_PACK_TIGHTLY;
        pthread_mutex_unlock(&recorder->lock);
        if (job)
            write_job(recorder, job);
        else
            archives = commit(recorder);
        pthread_mutex_lock(&recorder->lock);

        if (job) {
            take_back_buffer(recorder, job);
            if (recorder->queued_count-- >= recorder->queue_limit)
                recorder->wake(recorder->context);
        } else {
            while ((job = pop(&recorder->written)))
                push(&recorder->done, job);
            recorder->queue_limit = HPU_MIN(HPU_MAX(2 * archives, SHORTEST_QUEUE), LONGEST_QUEUE);
            recorder->wake(recorder->context);
            if (recorder->retained)
                wait_for_work(recorder);
        }
    }
    pthread_mutex_unlock(&recorder->lock);
    save_computed_names(recorder);
    return NULL;
}

struct hpu_recorder *hpu_recorder_start(const struct hpu_retention *retention,
                                        struct hpu_lock *lock, struct hpu_archive *archives,
                                        struct hpu_trials *trials, void (*wake)(void *),
                                        void *context, struct hpu_error *err)
{
    struct hpu_recorder *recorder = hpu_alloc(1, sizeof *recorder);
    pthread_condattr_t monotonic;

    recorder->retention = *retention;
    recorder->derived =
        (struct hpu_derived_files){.history_share = hpu_retention_history_share(retention),
                                   .outlier_share = hpu_retention_outlier_share(retention),
                                   .codec = &recorder->codec,
                                   .shapes.trials = &trials->memory};
    recorder->trials = trials;
    recorder->saved_listings = trials->listings;
    recorder->saved_ns = hpu_now_ns();
    recorder->queue_limit = SHORTEST_QUEUE;
    recorder->directory = lock;
    recorder->archives = archives;
    recorder->wake = wake;
    recorder->context = context;
    for (struct hpu_archive *archive = archives; archive; archive = archive->next)
        archive->listed = true;
    pthread_mutex_init(&recorder->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&recorder->work, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if ((errno = pthread_create(&recorder->thread, NULL, run, recorder)) == 0)
        return recorder;
    hpu_error_set_errno(err, "cannot start the recorder");
    hpu_recorder_free(recorder);
    return NULL;
}

void hpu_recorder_stop(struct hpu_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->stopping = true;
    pthread_cond_signal(&recorder->work);
    pthread_mutex_unlock(&recorder->lock);
    pthread_join(recorder->thread, NULL);
}

void hpu_recorder_free(struct hpu_recorder *recorder)
{
    while (recorder->spare_count > 0)
        hpu_free(recorder->spare[--recorder->spare_count]);
    hpu_codec_fini(&recorder->codec);
    hpu_shapes_fini(&recorder->derived.shapes);
    hpu_buf_fini(&recorder->bytes);
    pthread_cond_destroy(&recorder->work);
    pthread_mutex_destroy(&recorder->lock);
    hpu_free(recorder);
}

uint8_t *hpu_recorder_buffer(struct hpu_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    uint8_t *buffer = recorder->spare_count ? recorder->spare[--recorder->spare_count] : NULL;
    pthread_mutex_unlock(&recorder->lock);
    return buffer ? buffer : hpu_realloc(NULL, HPU_FRAME_RECORD_BYTES, 1);
}

void hpu_recorder_submit(struct hpu_recorder *recorder, struct hpu_job *job)
{
    pthread_mutex_lock(&recorder->lock);
    push(&recorder->queued, job);
    recorder->queued_count++;
    pthread_cond_signal(&recorder->work);
    pthread_mutex_unlock(&recorder->lock);
}

bool hpu_recorder_is_behind(struct hpu_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    bool behind = recorder->queued_count >= recorder->queue_limit;
    pthread_mutex_unlock(&recorder->lock);
    return behind;
}

struct hpu_job *hpu_recorder_collect(struct hpu_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    struct hpu_job *jobs = recorder->done.head;
    recorder->done.head = NULL;
    pthread_mutex_unlock(&recorder->lock);
    return jobs;
}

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
