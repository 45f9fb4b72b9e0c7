/* Turns what a ring follower finds into a stream: events with 64-bit time, losses, breaks and
 * notes. No I/O but through the two tables that it is given. */
#pragma once

#include "base/buf.h"
#include "clients/common/tie_estimator.h"
#include "clients/feed/board/resume.h"
#include "clients/feed/sink.h"

struct hpu_board_settings {
    enum hpu_layout layout; /* HPU_LAYOUTS to detect it, and again after each reset or lap. */
    enum hpu_sync_format sync_format;
    double freq_mhz; /* Tells how often the counter wrapped in a long silence. */
};

struct hpu_board {
    struct hpu_ring_host host; /* For hpu_ring_new. The owner sets `read`. */
    struct hpu_sink *sink;     /* Borrowed. Its `begin` is the owner's to call. */
    struct hpu_board_settings settings;
    /* The owner may set this, to have the events dated. It fills in `now_ns` and `wall_ns`. */
    void (*read_clocks)(struct hpu_sighting *sighting);
    bool failed; /* The sink did, with this error; nothing more goes to it. */
    struct hpu_error error;

    struct hpu_decoder decoder;
    struct hpu_buf held; /* Records too few to show their layout, or found late. */
    bool late;           /* So all that were missed are needed, to count the counter's wraps. */
    bool unsure;         /* And those in hand may hide some. */
    uint64_t quiet_ns;   /* Before the next event. */
    uint64_t since_ns;   /* The events in hand ran after this, */
    uint64_t noticed_ns; /* and the first of them by this, if it is not 0. */
    struct hpu_tie_estimator estimator;
    uint64_t sent;
    struct hpu_event previous; /* Of kind 0 after a loss or a break. */
    double previous_ns;        /* About when it ran. */

    const struct hpu_stream_end *end; /* Until the backlog has been compared with it. */
    bool backlog;                     /* Wanted, if that comparison shows nothing. */
    struct hpu_ring_map map;          /* The latest that was sent; */
    bool map_is_stale;                /* the daemon's copy has lost its place since. */
    uint64_t sent_at_map;

    struct hpu_event events[4096];
};

void hpu_board_init(struct hpu_board *board, struct hpu_sink *sink,
                    struct hpu_board_settings settings);

/* After the first poll of a ring that was made with a backlog, and with `read_clocks` set: goes on
 * from where the stream ends. `end` must outlive the board. */
void hpu_board_resume(struct hpu_board *board, struct hpu_ring *ring,
                      const struct hpu_stream_end *end, bool backlog);
/* Between polls: sends a map of the ring if the daemon cannot have kept its own, or if `anyway`. */
void hpu_board_send_map(struct hpu_board *board, const struct hpu_ring *ring, bool anyway);

/* Sends what is held back, and frees it. */
void hpu_board_fini(struct hpu_board *board);
