/* A job's way:
 *
 *   queued    by the loop. When the queue is full, writers wait.
 *   written   its records are compressed and appended as one frame, and its action is done.
 *   synced    with all others written since the last commit, which comes when the queue is empty or
 *             enough has gathered. Retention runs after each, and four times a second when idle.
 *             Idle time goes to making summaries that are missing.
 *   done      the loop is woken, collects it and acknowledges its writer.
 *
 * A job always comes back, in order, and `recorded` only if its records would survive a power cut.
 */
#include "daemon/recorder/recorder.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"

/* Jobs that may wait to be written. Few, so that their records are still in the cache; but more for
 * several writers, who take turns and so fill their jobs all at once. */
#define SHORTEST_QUEUE 4
#define LONGEST_QUEUE 16
#define HURRY_JOBS 1
/* Drafts that are kept for later jobs: when idle, and while many writers take and return them. */
#define IDLE_SPARES (SHORTEST_QUEUE + 2)
#define SPARE_LIMIT (2 * LONGEST_QUEUE)
/* While jobs keep coming, a sync waits for this many bytes of one archive's records, or this long.
 */
#define COMMIT_BYTES (10 * HPU_MIB)
#define COMMIT_NS (100 * HPU_MS)
#define NEXT_JOB_NS (5 * HPU_MS) /* In a flood, it also waits this long for the next job. */
#define RETENTION_NS (250 * HPU_MS)

struct hpu_recorder {
    pthread_t thread;
    void (*wake)(void *);
    void *context;

    pthread_mutex_t lock; /* Guards this group. */
    pthread_cond_t work;
    struct hpu_job_list queued, done;
    size_t queued_count, queue_limit;
    struct hpu_draft *spare[SPARE_LIMIT];
    size_t spare_count;
    bool stopping;

    struct hpu_job_writer writer; /* The thread's own. */
};

/* Under the lock. */
static void take_back_draft(struct hpu_recorder *recorder, struct hpu_job *job)
{
    if (job->records && recorder->spare_count < SPARE_LIMIT)
        recorder->spare[recorder->spare_count++] = job->records;
    else
        hpu_draft_free(job->records);
    job->records = NULL;
}

static bool commit_is_due(const struct hpu_recorder *recorder)
{
    return !recorder->queued.head ||
           (recorder->writer.written.head &&
            (recorder->writer.written_bytes >= COMMIT_BYTES ||
             hpu_now_ns() - recorder->writer.written_since_ns >= COMMIT_NS));
}

/* Under the lock. Returns false if nothing came. */
static bool wait_until(struct hpu_recorder *recorder, uint64_t until_ns)
{
    const struct timespec until = {.tv_sec = (time_t)(until_ns / HPU_SECOND),
                                   .tv_nsec = (long)(until_ns % HPU_SECOND)};

    return recorder->queued.head || recorder->stopping ||
           pthread_cond_timedwait(&recorder->work, &recorder->lock, &until) != ETIMEDOUT;
}

/* Under the lock. Spends the time on summaries that are missing, one stretch at a time. */
static void wait_for_work(struct hpu_recorder *recorder)
{
    const uint64_t until_ns = hpu_now_ns() + RETENTION_NS;

    for (bool more = recorder->writer.directory->durable && !recorder->writer.directory->lost;
         more && !recorder->queued.head && !recorder->stopping && hpu_now_ns() < until_ns;) {
        pthread_mutex_unlock(&recorder->lock);
        more = hpu_derived_files_catch_up(&recorder->writer.derived, recorder->writer.archives);
        pthread_mutex_lock(&recorder->lock);
    }
    if (wait_until(recorder, until_ns))
        return;
    while (recorder->spare_count > IDLE_SPARES)
        hpu_draft_free(recorder->spare[--recorder->spare_count]);
}

static void *run(void *argument)
{
    struct hpu_recorder *recorder = argument;

    for (struct hpu_archive *archive = recorder->writer.archives; archive; archive = archive->next)
        hpu_derived_files_load(archive);
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->stopping || recorder->queued.head || recorder->writer.written.head) {
        struct hpu_job *job = commit_is_due(recorder) ? NULL : hpu_job_list_pop(&recorder->queued);
        const bool in_flood = job && job->in_flood;
        size_t archives = 0;

        recorder->writer.codec.mode = !recorder->writer.directory->durable  ? HPU_PACK_BARELY
                                      : recorder->queued_count > HURRY_JOBS ? HPU_PACK_QUICKLY
                                                                            : HPU_PACK_TIGHTLY;
        pthread_mutex_unlock(&recorder->lock);
        if (job)
            hpu_job_writer_write(&recorder->writer, job);
        else
            archives = hpu_job_writer_commit(&recorder->writer);
        pthread_mutex_lock(&recorder->lock);

        if (job) {
            take_back_draft(recorder, job);
            if (recorder->queued_count-- >= recorder->queue_limit)
                recorder->wake(recorder->context);
            if (in_flood)
                wait_until(recorder, hpu_now_ns() + NEXT_JOB_NS);
        } else {
            while ((job = hpu_job_list_pop(&recorder->writer.written)))
                hpu_job_list_push(&recorder->done, job);
            recorder->queue_limit = HPU_MIN(HPU_MAX(2 * archives, SHORTEST_QUEUE), LONGEST_QUEUE);
            recorder->wake(recorder->context);
            if (recorder->writer.retained)
                wait_for_work(recorder);
        }
    }
    pthread_mutex_unlock(&recorder->lock);
    hpu_job_writer_save_names(&recorder->writer);
    return NULL;
}

struct hpu_recorder *hpu_recorder_start(const struct hpu_retention *retention,
                                        struct hpu_lock *lock, struct hpu_archive *archives,
                                        struct hpu_trials *trials, void (*wake)(void *),
                                        void *context, struct hpu_error *err)
{
    struct hpu_recorder *recorder = hpu_alloc(1, sizeof *recorder);
    pthread_condattr_t monotonic;

    hpu_job_writer_init(&recorder->writer, retention, lock, archives, trials);
    recorder->queue_limit = SHORTEST_QUEUE;
    recorder->wake = wake;
    recorder->context = context;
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
        hpu_draft_free(recorder->spare[--recorder->spare_count]);
    hpu_job_writer_fini(&recorder->writer);
    pthread_cond_destroy(&recorder->work);
    pthread_mutex_destroy(&recorder->lock);
    hpu_free(recorder);
}

struct hpu_draft *hpu_recorder_draft(struct hpu_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    struct hpu_draft *draft =
        recorder->spare_count ? recorder->spare[--recorder->spare_count] : NULL;
    pthread_mutex_unlock(&recorder->lock);
    if (draft)
        hpu_draft_clear(draft);
    return draft ? draft : hpu_draft_new();
}

void hpu_recorder_submit(struct hpu_recorder *recorder, struct hpu_job *job)
{
    pthread_mutex_lock(&recorder->lock);
    hpu_job_list_push(&recorder->queued, job);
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
