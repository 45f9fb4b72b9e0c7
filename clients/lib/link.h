/* A writer's connection to the daemon: opening, sending, acknowledgements and reconnection.
 * Nothing here waits; the caller polls. */
#pragma once

#include <poll.h>

#include "clients/lib/outbox.h"
#include "proto/message.h"

enum hpu_link_state {
    HPU_LINK_DOWN,
    HPU_LINK_OPENING,
    HPU_LINK_OPEN,
    HPU_LINK_REFUSED, /* For good. */
};

struct hpu_link {
    char *socket_path; /* Owned; NULL for the default. */
    char stream[HPU_STREAM_NAME_SIZE];
    uint64_t writer_id;
    struct hpu_outbox outbox;

    bool resumes;      /* It goes on from where the stream ends, */
    uint64_t position; /* which the daemon's first reply put here. */
    uint64_t source;   /* The id of its cursors, or 0. */
    bool keeps_opened;
    struct hpu_buf opened; /* That whole reply. */

    enum hpu_link_state state;
    int fd;
    struct hpu_error error; /* Why it is down or refused. */
    bool ever_open;
    uint64_t retry_ns;    /* No new attempt before this. */
    uint64_t progress_ns; /* When it last opened, or the daemon last settled something. */
    uint64_t spoke_ns;

    struct hpu_buf control; /* Unnumbered messages, sent before any more of the outbox. */
    struct hpu_buf input;
    struct hpu_message message;
    uint64_t flush_asked; /* The newest message that a flush was asked for. */

    /* What to tell a daemon that has forgotten the settled messages. */
    struct hpu_params params;
    struct hpu_buf names;

    uint64_t unrecorded;        /* Records that the daemon could not store, by its count; */
    uint64_t unrecorded_at_ack; /* and that count at its last acknowledgement. */
    bool not_on_disk;
    char disk_problem[512];
};

void hpu_link_fini(struct hpu_link *link);

/* Keeps a mark that later records depend on. Fails only for want of memory. */
int hpu_link_remember(struct hpu_link *link, const struct hpu_mark *mark, struct hpu_error *err);

/* Connects, receives and sends, as far as it can without waiting. */
void hpu_link_pump(struct hpu_link *link);
/* What to wait for before pumping again. */
struct pollfd hpu_link_interest(struct hpu_link *link);
bool hpu_link_drained(struct hpu_link *link);

/* Both do nothing unless all before them has been sent. */
void hpu_link_heartbeat(struct hpu_link *link);
void hpu_link_ask_flush(struct hpu_link *link);

void hpu_link_hang_up(struct hpu_link *link);
