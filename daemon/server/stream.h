/* A stream on the loop: its analysis, the records that await the recorder, and its state. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/recorder/recorder.h"
#include "daemon/server/monitor.h"
#include "daemon/store/ledger.h"

struct hpu_connection;
struct hpu_streams;
struct hpu_summariser;

enum hpu_stream_state { HPU_CLOSED, HPU_FEED_LOST, HPU_IDLE, HPU_RUNNING, HPU_STALLED };

/* How far the current writer's messages are dealt with. */
struct hpu_settlement {
    uint64_t sequence;
    uint64_t unrecorded; /* Of its records, since it first came to this daemon. */
    bool on_disk;
    bool due; /* The writer has yet to hear of it. */
};

struct hpu_stream {
    struct hpu_streams *streams;
    struct hpu_ledger ledger;

    struct hpu_connection *writer; /* NULL while it has none. */
    struct hpu_settlement settlement;
    uint64_t records_ns, heard_ns; /* When records last came, and anything at all. */
    uint64_t returned_ns;          /* When a writer that was lost was heard again. */
    enum hpu_stream_state logged_state;
    bool resumed; /* Its writer went on from where the last one ended. */
    struct hpu_monitor monitor;

    struct hpu_archive *archive; /* Owned; NULL under --no-record. */
    struct hpu_job *filling;     /* NULL if nothing awaits the recorder. */
    uint64_t filling_since_ns;
    struct hpu_summariser *summariser; /* Owned; NULL unless it records HPU events. */
    bool dated;                        /* Its latest records have a time of day. */
    size_t jobs;                       /* With the recorder. */
    bool has_segment, rolling;
    bool deleting; /* Its last job is with the recorder, unless that fails. */
    uint64_t rolled_ns;
    uint64_t checkpoint_position, state_position;
    struct hpu_place end; /* Of what is on disk, */
    uint64_t end_position;
    char *problem; /* and why no more is; NULL while all is well. */
};

/* Takes over the ledger's analysis, and the archive, which may be NULL. */
struct hpu_stream *hpu_stream_new(struct hpu_streams *streams, const struct hpu_ledger *ledger,
                                  struct hpu_archive *archive);
void hpu_stream_free(struct hpu_stream *stream);

/* A writer other than the last one starts after a break, unless it goes on from where the stream
 * ends. `resumes_at` is then the position at which it was told that that is; otherwise HPU_NONE. */
void hpu_stream_switch_writer(struct hpu_stream *stream, uint64_t id, uint64_t resumes_at,
                              uint64_t source);

/* `sequence` is the message's number, or 0 if it has none. The records fit one frame. */
void hpu_stream_records(struct hpu_stream *stream, uint64_t sequence, const void *records,
                        size_t count);
void hpu_stream_mark(struct hpu_stream *stream, uint64_t sequence, const struct hpu_mark *mark);

/* Something has come from its writer, if only a heartbeat. */
void hpu_stream_hear(struct hpu_stream *stream);
/* Sees to it that a job soon takes what has changed in the log of incidents. */
void hpu_stream_save_incidents(struct hpu_stream *stream);

/* Hands what has come to the recorder now. With `answer`, a settlement follows in any case. */
void hpu_stream_flush(struct hpu_stream *stream, bool answer);
/* The same, and then the action. */
void hpu_stream_submit(struct hpu_stream *stream, enum hpu_job_action action);
/* Submits the next job of a prune that is unfinished. */
void hpu_stream_prune_further(struct hpu_stream *stream, const struct hpu_job *last);
void hpu_stream_job_done(struct hpu_stream *stream, struct hpu_job *job);

/* Does what time or the recorder asks for: flushing, rolling, logging a stall. */
void hpu_stream_tend(struct hpu_stream *stream);

/* Borrows from the stream. */
struct hpu_view hpu_stream_view(const struct hpu_stream *stream);
