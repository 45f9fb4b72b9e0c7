/* A daemon of our own, for answering about files. It ends, and removes its directory, when its
 * standard input closes, so even a client that is killed leaves nothing behind. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* All zeros is one that has not been started. */
struct hpu_private {
    bool no_trials; /* The caller may set this: it will ask for no labels. */
    char *directory, *socket;
    pid_t pid;
    int lifeline; /* The write end of its standard input, while `pid` is set. */
};

/* Options of hputrace-feed. NULL where not given. */
struct hpu_private_reading {
    const char *input_format, *seam, *sync_format, *type_from;
};

/* Returns once it listens. The caller stops it even on failure. */
int hpu_private_start(struct hpu_private *daemon, struct hpu_error *err);
void hpu_private_stop(struct hpu_private *daemon);

/* Returns the exit status of hputrace-feed, which has then said what is wrong, or -1. */
int hpu_private_feed(const struct hpu_private *daemon, const char *path, const char *stream,
                     const struct hpu_private_reading *reading, struct hpu_error *err);
