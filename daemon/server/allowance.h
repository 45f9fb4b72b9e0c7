/* The memory that queries share (--query-memory), and each one's allowance out of it.
 *
 * A query's thread is metered, so whatever it allocates is counted, and in hpu_meter_wait it
 * waits until there is room: before each frame, each message and each sorted row. Queries that grow
 * side by side could each wait for what the others hold. So one at a time has the lead and may take
 * all that is free, and the others share a quarter. The leader never waits, and the lead goes round
 * in order of asking: no deadlock, no starvation.
 *
 * An allocation cannot fail. A leader that passes the limit is given what it asks for, and is
 * stopped at its next frame or message. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "base/error.h"

struct hpu_query_memory {
    pthread_mutex_t lock; /* Of all that follows, and of each allowance's `bytes` and `waits`. */
    pthread_cond_t changed;
    size_t limit_bytes;
    _Atomic size_t used_bytes; /* May be read without the lock. */
    struct hpu_allowance *leader;
    TAILQ_HEAD(, hpu_allowance) waiting;
};

struct hpu_allowance {
    struct hpu_meter meter; /* What the query really holds. */
    struct hpu_query_memory *memory;
    TAILQ_ENTRY(hpu_allowance) link;
    size_t bytes;
    bool waits, exceeded;
    size_t free_bytes; /* What it could have had, if it has exceeded that. */
};

void hpu_query_memory_init(struct hpu_query_memory *memory, size_t limit_bytes);

void hpu_allowance_init(struct hpu_allowance *allowance, struct hpu_query_memory *memory);
void hpu_allowance_fini(struct hpu_allowance *allowance);

/* For the loop, which cannot wait. If it is refused, it keeps its place in the queue. */
bool hpu_allowance_try(struct hpu_allowance *allowance, size_t bytes);

/* Fails once the query has held more than there was. */
int hpu_allowance_check(const struct hpu_allowance *allowance, struct hpu_error *err);

/* Whether it has the lead, and others wait. */
bool hpu_allowance_is_awaited(const struct hpu_allowance *allowance);
