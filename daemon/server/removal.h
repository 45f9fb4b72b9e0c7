/* prune and delete: the two commands that change a stream. They answer once the disk has. */
#pragma once

#include "daemon/server/streams.h"

struct hpu_removal {
    char name[HPU_STREAM_NAME_SIZE];
    uint64_t bytes_before, bytes_after;
    bool failed;
    struct hpu_error error;
};

bool hpu_removal_is(const char *command);

/* Leaves at most one job with the recorder. The outcome of that, or of the last that goes on with
 * it, is for hpu_removal_job_done. */
int hpu_removal_begin(struct hpu_removal *removal, struct hpu_streams *streams,
                      const struct hpu_request *request, uid_t user, struct hpu_error *err);
void hpu_removal_job_done(struct hpu_removal *removal, const struct hpu_job *job);

/* Adds the table, or else returns why it failed. */
const struct hpu_error *hpu_removal_answer(const struct hpu_removal *removal,
                                           struct hpu_answer *answer);
