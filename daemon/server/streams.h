/* All streams, and the data directory that holds them. A stream's directory is a number, so that
 * its name never becomes a path. */
#pragma once

#include "daemon/names/file.h"
#include "daemon/names/trials.h"
#include "daemon/server/config.h"
#include "daemon/server/stream.h"

struct hpu_streams {
    const struct hpu_config *config;
    struct hpu_stream **all; /* In order of creation. */
    size_t count, capacity;

    uint64_t latest_wall_ns; /* The greatest of any ledger. */

    struct hpu_names_file names;
    struct hpu_trials *trials;

    struct hpu_lock lock; /* Not taken under --no-record, when `recorder` is NULL. */
    uint64_t last_number;
    struct hpu_recorder *recorder;
    uint64_t submitted, completed; /* Jobs, which complete in order. */
};

/* Locks the data directory, recovers what it holds and starts the recorder, which calls `wake`. The
 * caller closes `streams` even on failure. */
int hpu_streams_open(struct hpu_streams *streams, const struct hpu_config *config,
                     void (*wake)(void *), void *context, struct hpu_error *err);
/* Saves every stream's state and waits for the recorder, whose last jobs stay to be collected. */
void hpu_streams_stop(struct hpu_streams *streams);
void hpu_streams_close(struct hpu_streams *streams);

/* A NULL name finds the one last written. */
struct hpu_stream *hpu_streams_find(const struct hpu_streams *streams, const char *name,
                                    struct hpu_error *err);
struct hpu_stream *hpu_streams_create(struct hpu_streams *streams, const char *name,
                                      enum hpu_record_type type, uid_t owner,
                                      struct hpu_error *err);
/* It stays listed, and takes no change, until its files are gone; if they stay, so does it. */
void hpu_streams_delete(struct hpu_streams *streams, struct hpu_stream *stream);

/* Only its creator, the daemon's user and root may change a stream, and none while it is deleted.
 */
int hpu_streams_authorise(const struct hpu_stream *stream, uid_t user, struct hpu_error *err);

/* Takes in a finished job. Returns its stream, or NULL if that has been deleted. */
struct hpu_stream *hpu_streams_job_done(struct hpu_streams *streams, struct hpu_job *job);
