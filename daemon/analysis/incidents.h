/* When an HPU stream was watched, and what went wrong with it. The daemon's loop keeps the log as
 * things happen (server/monitor.h). It is a part of the stream's state, so it outlives the events,
 * and each change is also a mark in the next frame, so it survives a crash along with its cause. */
#pragma once

#include "proto/mark.h"

#define HPU_INCIDENT_LIMIT 4096

/* Stored by number. */
enum hpu_incident_kind {
    HPU_INCIDENT_STALL,
    HPU_INCIDENT_UNWATCHED,
    HPU_INCIDENT_LOSS,
    HPU_INCIDENT_RESET,
    HPU_INCIDENT_PARAMETERS,
    HPU_INCIDENT_SYNC_COLLISION,
    /* These two are no incidents, but the time in which one would have been seen: */
    HPU_INCIDENT_PRESENCE,  /* a writer was there, */
    HPU_INCIDENT_RECORDING, /* or it sent events that had run at another time, as from a file. */
    HPU_INCIDENT_KINDS,
};

struct hpu_incident {
    uint64_t id; /* They rise. */
    enum hpu_incident_kind kind;
    uint64_t from_ns, to_ns; /* Times of day. The second is HPU_NONE while it lasts. */
    uint64_t time;           /* The cycle of the latest event before it, or HPU_NONE. */
    uint64_t iop;            /* Or HPU_NONE. */
    uint64_t count;          /* Records lost; resets; 1 for a stall after which the work went on,
                                for unwatched time that a capture told of, and for the presence of a writer
                                that only loaded a file. */
    char *code;              /* Owned: that of the note which told of a reset, or "". */
    char *detail;            /* Owned. */
    bool unsaved;
    bool copied; /* From the log of an exported capture. Not stored. */
};

/* All zeros is an empty one. */
struct hpu_incidents {
    struct hpu_incident *items;
    size_t count, capacity;
    size_t latest[HPU_INCIDENT_KINDS]; /* An index plus 1. */

    uint64_t known_from_ns;        /* When the stream was watched is not known before this. */
    uint64_t forgotten_ns;         /* Incidents up to this may be missing. */
    uint64_t first_time, end_time; /* All events lie from this cycle to before that. */
};

void hpu_incidents_fini(struct hpu_incidents *log);

/* "stall" and so on; NULL for what is no incident. */
const char *hpu_incident_name(enum hpu_incident_kind kind);

/* In a stream that was `loaded` from a file, the time between the writers means nothing. */
static inline bool hpu_incident_is_listed(const struct hpu_incident *incident, bool loaded)
{
    return hpu_incident_name(incident->kind) &&
           (!loaded || incident->kind != HPU_INCIDENT_UNWATCHED || incident->count > 0);
}

/* The detail of the time after a writer, which has ended its stream or not. */
static inline const char *hpu_absence_text(bool ended)
{
    return ended ? "the producer was stopped" : "the producer went away";
}

static inline struct hpu_incident *hpu_incidents_latest(const struct hpu_incidents *log,
                                                        enum hpu_incident_kind kind)
{
    return log->latest[kind] ? &log->items[log->latest[kind] - 1] : NULL;
}

/* The one of this kind that still lasts, or NULL. */
static inline struct hpu_incident *hpu_incidents_open(const struct hpu_incidents *log,
                                                      enum hpu_incident_kind kind)
{
    struct hpu_incident *latest = hpu_incidents_latest(log, kind);

    return latest && latest->to_ns == HPU_NONE ? latest : NULL;
}

/* Copies the texts, which may be NULL, and gives it an id. At `limit` entries, the oldest of the
 * most frequent kind make room, so a flood of one kind leaves the others alone. */
void hpu_incidents_add(struct hpu_incidents *log, struct hpu_incident incident, size_t limit);

/* When a writer was last heard; 0 if that is not known. */
uint64_t hpu_incidents_heard_ns(const struct hpu_incidents *log);

/* `events` need not be aligned. */
void hpu_incidents_cover(struct hpu_incidents *log, const void *events, size_t count);

/* Both ends are included. */
struct hpu_incident_range {
    uint64_t since_ns, until_ns;
    uint64_t since_time, until_time;
};

bool hpu_incident_meets(const struct hpu_incident *incident, struct hpu_incident_range range);

/* It borrows the texts. */
struct hpu_mark hpu_incident_mark(const struct hpu_incident *incident);

/* Stored formats, which docs/development/capture.md describes. The first adds to a frame's marks
 * what has changed since it was last called, and the second takes such a mark back. */
void hpu_incidents_save(struct hpu_incidents *log, struct hpu_buf *marks, size_t index);
void hpu_incidents_restore(struct hpu_incidents *log, const struct hpu_mark *mark);
void hpu_incidents_pack(struct hpu_buf *buf, const struct hpu_incidents *log);
/* `map` may be NULL. */
int hpu_incidents_unpack(const msgpack_object *map, struct hpu_incidents *log,
                         struct hpu_error *err);
