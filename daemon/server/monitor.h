/* Keeps an HPU stream's log of incidents, from what its writers send and from their silences. For
 * any other stream these do nothing. */
#pragma once

#include "proto/mark.h"

struct hpu_stream;

struct hpu_monitor {
    uint64_t event_ns;  /* The time of day of the latest event, or else of its arrival. */
    uint64_t silent_ns; /* Since when its writer has read as lost; 0 if it does not. */
    uint64_t saved_ns;  /* When the log last went to the recorder. */
    uint64_t ran_ns;    /* By the clock of this writer's undated events. */
    uint64_t copy_id;   /* The first entry that is of the capture being loaded; 0 if none is. */
    bool in_loss;       /* No event has come since the latest loss. */
    bool changed;       /* The watched time has, other than by the writer's staying. */
};

void hpu_monitor_start(struct hpu_stream *stream);

/* A writer has opened the stream, which may be the last one again; or it has been heard. */
void hpu_monitor_writer(struct hpu_stream *stream, bool same);
void hpu_monitor_heard(struct hpu_stream *stream);

/* Before the analysis takes them. */
void hpu_monitor_events(struct hpu_stream *stream, const void *events, size_t count);
void hpu_monitor_mark(struct hpu_stream *stream, const struct hpu_mark *mark);

void hpu_monitor_stall(struct hpu_stream *stream, const char *detail);
/* Notices a writer's silence. */
void hpu_monitor_tend(struct hpu_stream *stream, bool feed_lost);
