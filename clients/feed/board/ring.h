/* Follows a board's trace ring by what changes in it. It makes no system call and reads no clock,
 * and it knows of a record only its size, so tests can play the board step by step. */
#pragma once

#include "base/util.h"

/* The board writes one in four beats, in this order. */
struct hpu_ring_record {
    uint32_t beats[4];
};

enum hpu_ring_news {
    HPU_RING_LAPPED,  /* At least `count` records were overwritten unread. */
    HPU_RING_SKIPPED, /* `count` records could not be told from old ones, or were never finished. */
    HPU_RING_RESET,   /* The board went on somewhere else, as it does after a reset. */
    HPU_RING_RESIZED, /* The board seems to wrap after `count` records, so from now on we do. */
    HPU_RING_LARGER,  /* The board writes beyond the `count` records that we may follow. */
};

/* Consecutive slots, which may go on from the last to the first. */
struct hpu_ring_run {
    size_t start, length;
};

/* What the follower knows of the ring. */
struct hpu_ring_view {
    const struct hpu_ring_record *records;
    size_t slots;
    size_t head;  /* Where the board will write next, */
    bool certain; /* and whether that is more than a guess. */
};

enum hpu_ring_backlog { HPU_BACKLOG_TAKEN, HPU_BACKLOG_WANTED, HPU_BACKLOG_LAPPED };

/* An implementation embeds this table and finds itself with HPU_OWNER. */
struct hpu_ring_host {
    /* As pread, from the ring's start. It may read less than asked; 0 or -1 means no device. */
    long (*read)(struct hpu_ring_host *host, void *out, size_t size, uint64_t offset);
    /* Whole records, in order, after at least `quiet_ns` of silence. Some may be unwritten. */
    void (*records)(struct hpu_ring_host *host, const struct hpu_ring_record *records, size_t count,
                    uint64_t quiet_ns);
    void (*news)(struct hpu_ring_host *host, enum hpu_ring_news news, uint64_t count);
    /* Where the board would write next in a ring that is at rest, judged by its content. */
    size_t (*find_head)(struct hpu_ring_host *host, const struct hpu_ring_record *records,
                        size_t count);
    /* If set, it is offered a backlog first. It may take what it lacks and move the head past that,
     * or have all delivered: as it is, or after a lap that began at the head that it sets. */
    enum hpu_ring_backlog (*catch_up)(struct hpu_ring_host *host, struct hpu_ring_view *view);
    /* If set, it is called at the end of each poll. */
    void (*polled)(struct hpu_ring_host *host);
    /* No record still to be delivered was written before this; 0 while that is not known. The ring
     * moves it on. The host may set it before the first poll, if it knows a backlog's age. */
    uint64_t since_ns;
    /* The host may set the first to the time after each read. The second is then when the next
     * record to be delivered was first seen, or 0: a survey or its settling can take a while. */
    uint64_t read_ns, noticed_ns;
};

struct hpu_ring;

/* There are at least 2 slots. With `backlog`, what they hold at the first poll is delivered too. */
struct hpu_ring *hpu_ring_new(struct hpu_ring_host *host, size_t slots, bool backlog);
void hpu_ring_free(struct hpu_ring *ring);

/* Between the first poll and the second: the backlog is not wanted after all; or the board is known
 * to wrap after so many slots, and wrote what is wanted of the backlog after `since_ns`. */
void hpu_ring_skip_backlog(struct hpu_ring *ring);
void hpu_ring_expect(struct hpu_ring *ring, size_t slots, uint64_t since_ns);

/* Of no slots while a backlog or a lap is still to be delivered. Valid until the next poll. */
struct hpu_ring_view hpu_ring_view(const struct hpu_ring *ring);

/* Delivers what is new; the newest few records wait for the next poll to confirm them. Returns
 * how many were delivered, or -1 if the device could not be read, which harms no later poll. */
long hpu_ring_poll(struct hpu_ring *ring, uint64_t now_ns);

/* How long to leave the board alone before the next poll. The application reads its results
 * through the same queue, so an idle board is polled seldom. */
uint64_t hpu_ring_pause_ns(const struct hpu_ring *ring);

/* Polls until nothing more can be confirmed, and reports what cannot. */
void hpu_ring_finish(struct hpu_ring *ring, uint64_t now_ns);
