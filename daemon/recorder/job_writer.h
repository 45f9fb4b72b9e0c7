/* What the recorder's jobs do to the streams' files. All of it runs on the recorder's thread. */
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

    struct hpu_frame frame;    /* The loop sets its extent, writer and sequence. */
    struct hpu_draft *records; /* From hpu_recorder_draft, or NULL. The recorder takes it back. */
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
    bool in_flood; /* It filled up faster than any board's, so the next is about to come. */

    /* The outcome. */
    bool recorded;
    bool unfinished;      /* A prune needs a further job, with the same `first_kept`. */
    bool deleted;         /* The recorder has forgotten the archive. */
    bool failing;         /* The archive takes no more until a roll succeeds. */
    char *problem;        /* Owned; NULL unless something failed. */
    struct hpu_place end; /* Of the archive's synced bytes. */
    uint64_t stored_bytes;
};

void hpu_job_free(struct hpu_job *job);

struct hpu_job_list {
    struct hpu_job *head, **tail;
};

void hpu_job_list_push(struct hpu_job_list *list, struct hpu_job *job);
struct hpu_job *hpu_job_list_pop(struct hpu_job_list *list); /* NULL if it is empty. */

struct hpu_job_writer {
    struct hpu_retention retention;
    bool retained; /* Retention has nothing left to remove. */
    struct hpu_lock *directory;
    struct hpu_error why_lost;
    struct hpu_archive *archives;
    struct hpu_job_list written; /* Not yet synced. */
    uint64_t written_bytes;      /* Of the archive that has the most there. */
    uint64_t written_since_ns;
    struct hpu_codec codec;
    struct hpu_derived_files derived;
    struct hpu_buf bytes;
    struct hpu_trials *trials;         /* Borrowed. */
    uint64_t saved_listings, saved_ns; /* Of the list of computed names. */
};

/* The arguments are those of hpu_recorder_start. */
void hpu_job_writer_init(struct hpu_job_writer *writer, const struct hpu_retention *retention,
                         struct hpu_lock *lock, struct hpu_archive *archives,
                         struct hpu_trials *trials);
void hpu_job_writer_fini(struct hpu_job_writer *writer);

/* Appends the job's records as one frame, does its action, and adds it to `written`. */
void hpu_job_writer_write(struct hpu_job_writer *writer, struct hpu_job *job);
/* Syncs the written jobs, gives each its outcome, and applies retention. The caller then takes them
 * off the list. Returns how many archives were written. */
size_t hpu_job_writer_commit(struct hpu_job_writer *writer);
/* Saves the list of computed names, if it has changed. A commit does so from time to time. */
void hpu_job_writer_save_names(struct hpu_job_writer *writer);
