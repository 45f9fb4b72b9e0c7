/* The thread that compresses, writes and syncs. The loop hands it jobs, and gets each back, in the
 * same order, once it is on disk or has failed. One sync covers all jobs written since the last, so
 * a slow disk makes fewer syncs and not a longer queue. */
#pragma once

#include "daemon/recorder/job_writer.h"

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

/* An empty one, for a job. */
struct hpu_draft *hpu_recorder_draft(struct hpu_recorder *recorder);

void hpu_recorder_submit(struct hpu_recorder *recorder, struct hpu_job *job);
/* Whether writers should wait. */
bool hpu_recorder_is_behind(struct hpu_recorder *recorder);
/* The jobs done since the last call, as a list. */
struct hpu_job *hpu_recorder_collect(struct hpu_recorder *recorder);
