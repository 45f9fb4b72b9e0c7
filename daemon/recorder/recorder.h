/* The thread that compresses, writes and syncs. The loop hands it jobs, and gets each back, in the
 * same order, once it is on disk or has failed. One sync covers all jobs written since the last, so
 * a slow disk makes fewer syncs and not a longer queue. */
#pragma once

#include "daemon/names/trials.h"
#include "daemon/recorder/retention.h"
#include "daemon/store/lock.h"

/* What a job does after writing its records. */
enum hpu_job_action {
    HPU_JOB_NOTHING,
    HPU_JOB_CHECKPOINT, /* Writes `state` as a CHECKPOINT frame, */
    HPU_JOB_STATE,      /* or as a STATE frame, */
    HPU_JOB_CLOSE,      /* and then ends the segment. */
    HPU_JOB_ROLL,       /* Starts a segment with `begin` and `state`, */
    HPU_JOB_PRUNE,      /* and then removes all others. */
    HPU_JOB_DELETE,     /* Removes the stream's files. */
};

struct hpu_job {
    struct hpu_job *next;
    struct hpu_archive *archive;
    void *owner;

    struct hpu_frame frame; /* The loop sets its extent, writer and sequence. */
    uint8_t *records;       /* From hpu_recorder_buffer, or NULL. The recorder takes it back. */
    struct hpu_buf marks;
    enum hpu_job_action action;
    struct hpu_buf begin, state;
    struct hpu_buf words;            /* Of the IOps that settled in it; see history/shapes.h. */
    struct hpu_buf spans, shapes;    /* Of the same; the recorder fills in the second. */
    bool cuts;                       /* It ends a stretch, */
    struct hpu_stretch *stretch;     /* whose summary is this, if that is whole. Owned. */
    struct hpu_watched_set *watched; /* Owned; NULL unless the archive's has changed. */
    uint64_t first_kept;             /* The segment that a prune has started; 0 until it has. */
    bool answer;                     /* The writer asked to hear of it. */

    /* The outcome. */
    bool recorded;
    bool unfinished;      /* A prune needs a further job, with the same `first_kept`. */
    bool deleted;         /* The recorder has forgotten the archive. */
    bool failing;         /* The archive takes no more until a roll succeeds. */
    char *problem;        /* Owned; NULL unless something failed. */
    struct hpu_place end; /* Of the archive's synced bytes. */
    uint64_t stored_bytes;
};

struct hpu_recorder;

/* `archives` is the list of those on disk already. `wake` is called, from the recorder's thread,
 * when there is room again, a job is done or an archive wants a roll. The thread looks after
 * `lock` until it stops. */
struct hpu_recorder *hpu_recorder_start(const struct hpu_retention *retention,
                                        struct hpu_lock *lock, struct hpu_archive *archives,
                                        struct hpu_trials *trials, void (*wake)(void *),
                                        void *context, struct hpu_error *err);
/* Finishes all jobs, which stay to be collected. */
void hpu_recorder_stop(struct hpu_recorder *recorder);
void hpu_recorder_free(struct hpu_recorder *recorder);

/* Has room for HPU_FRAME_RECORD_BYTES. */
uint8_t *hpu_recorder_buffer(struct hpu_recorder *recorder);

void hpu_recorder_submit(struct hpu_recorder *recorder, struct hpu_job *job);
/* Whether writers should wait. */
bool hpu_recorder_is_behind(struct hpu_recorder *recorder);
/* The jobs done since the last call, as a list. */
struct hpu_job *hpu_recorder_collect(struct hpu_recorder *recorder);

void hpu_job_free(struct hpu_job *job);
