/* `watch` polls the daemon and works out rates from one sample to the next. The daemon keeps
 * nothing for it, so a watcher that stops reading costs nothing. */
#pragma once

#include "clients/query/cli/commands.h"

#define HPU_WATCH_HISTORY 256
#define HPU_WATCH_PARTS 6

/* Those of `throughput`. The first is `idle`, and the last `unknown`. */
extern const char *const hpu_watch_parts[HPU_WATCH_PARTS];

/* Over one interval. NaN where there is nothing to tell. */
struct hpu_watch_rates {
    double events_per_s, pbs_per_s, timeouts_per_s;
    double fill;    /* Of the batches that closed in it, as a fraction of their capacity; */
    double latency; /* and their average latency, in cycles. */
    double busy;    /* The share of it in which some IOp was open. */
    double parts[HPU_WATCH_PARTS]; /* Shares of it, which add up to 1. */
};

/* Since the stream began. */
struct hpu_watch_counts {
    uint64_t events, pbs, timeouts, lost;
    uint64_t batches, batched_pbs, batch_cycles; /* Sums over `sizes`. */
    double busy_ns;                              /* NaN if the daemon does not say. */
    double parts_ns[HPU_WATCH_PARTS];            /* Of that, so the first is not used. */
};

struct hpu_watched {
    char name[256], state[16], record[16];
    double freq_mhz; /* 0 without a clock. */
    uint64_t capacity;
    struct hpu_watch_counts counts;
    struct hpu_result sizes; /* Latency by batch size. Has no table for a stream of spans. */
    struct hpu_watch_rates history[HPU_WATCH_HISTORY]; /* A ring. */
    uint64_t samples;
    uint64_t epochs, epochs_at; /* For --every: those seen to end, and its `events` then. */
};

struct hpu_watch {
    const struct hpu_session *session;
    struct hpu_client client;
    uint64_t interval_ns;
    uint64_t sampled_ns;      /* When the last sample was taken, if it succeeded; else 0. */
    struct hpu_error problem; /* Why not. */
    struct hpu_watched **streams;
    size_t count;
};

/* Takes a sample, connecting again if need be. */
void hpu_watch_sample(struct hpu_watch *watch);
void hpu_watch_fini(struct hpu_watch *watch);

static inline bool hpu_watch_is_up(const struct hpu_watch *watch)
{
    return watch->sampled_ns != 0;
}

/* `age` 0 is the latest interval. */
struct hpu_watch_rates hpu_watched_rates(const struct hpu_watched *stream, size_t age);
/* Since the stream began; NaN without batches. */
double hpu_watched_fill(const struct hpu_watched *stream);
struct hpu_scale hpu_watched_scale(const struct hpu_watch *watch, const struct hpu_watched *stream);

/* The latest sample as one line of text or of JSON. */
void hpu_watch_put_line(struct hpu_buf *out, const struct hpu_watch *watch);
void hpu_watch_put_json(struct hpu_buf *out, const struct hpu_watch *watch);
/* In place of those: a line for each Nth epoch that has ended since the last call. */
void hpu_watch_put_epochs(struct hpu_buf *out, struct hpu_watch *watch, uint64_t every);

/* The full-screen view. Opening gives NULL if the terminal cannot do it. */
struct hpu_watch_screen;
struct hpu_watch_screen *hpu_watch_screen_open(const struct hpu_watch *watch);
/* Acts on the keys that wait and draws. Returns false if the user wants to leave. */
bool hpu_watch_screen_update(struct hpu_watch_screen *screen);
void hpu_watch_screen_close(struct hpu_watch_screen *screen);
