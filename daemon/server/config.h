/* The daemon's settings: from the command line, then the configuration file, then the defaults. */
#pragma once

#include "base/error.h"
#include "daemon/recorder/retention.h"

struct hpu_config {
    char *socket_path; /* Owned, like the next. */
    char *data_dir;    /* NULL under --no-record. */
    struct hpu_retention retention;
    uint64_t stall_ns;
    uint64_t connection_limit, stream_limit;
    uint64_t query_memory_bytes;
    uint64_t replay_threads;
    bool is_private; /* It serves one hputrace-query, and leaves nothing behind. */
    bool no_trials;
};

/* Exits on wrong usage, and after --help or --version. */
int hpu_config_load(struct hpu_config *config, int argc, char **argv, struct hpu_error *err);
void hpu_config_fini(struct hpu_config *config);
