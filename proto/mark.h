/* Whatever a stream holds between its records. A mark is the same map on the socket and on disk. */
#pragma once

#include "hpu/event.h"
#include "proto/params.h"
#include "proto/span.h"
#include "proto/tie.h"

enum hpu_mark_kind {
    HPU_MARK_LABEL,    /* `text` names the next IOp. */
    HPU_MARK_LOSS,     /* `count` records are missing here. Implies a break. */
    HPU_MARK_BREAK,    /* What follows does not continue what came before. */
    HPU_MARK_PARAMS,   /* The fields that `params` sets hold from here on. */
    HPU_MARK_NOTE,     /* A warning about the source: `code`, `text`, and `count` occurrences. */
    HPU_MARK_NAME,     /* In later spans, the number `id` stands for `text`. */
    HPU_MARK_END,      /* The writer finished. If `resumable`, another may go on from here. */
    HPU_MARK_CLOCK,    /* `tie` dates the events that follow. It may set `params` too. */
    HPU_MARK_RING,     /* A map of the board's ring: see ring_map.h. */
    HPU_MARK_INCIDENT, /* An entry of the daemon's log; with no `id`, of an exported capture's. */
    HPU_MARK_CURSOR, /* How far the source `id` has been sent: `count` and `text`, its own terms. */
    HPU_MARK_KINDS,
};

/* Longer texts are cut, as labels are. These count the terminator. */
#define HPU_NOTE_CODE_SIZE 32
#define HPU_NOTE_TEXT_SIZE 512
#define HPU_CURSOR_TEXT_SIZE 64
#define HPU_NAME_SIZE 4096

struct hpu_ring_mark {
    uint64_t slots, head; /* With no slots, the stream is no longer a board's. */
    bool adrift;
    struct hpu_text data;
};

struct hpu_incident_mark {
    uint64_t kind, from_ns, to_ns, time, iop;
};

struct hpu_mark {
    enum hpu_mark_kind kind;
    struct hpu_text text;
    struct hpu_text code;
    uint64_t count;
    uint64_t id;
    struct hpu_params params;
    struct hpu_tie tie;
    struct hpu_site site; /* Of a name that is used as a track. */
    struct hpu_ring_mark ring;
    struct hpu_incident_mark incident;
    bool resumable;
};

/* Whether it is about one daemon's stream and not about the records, so that no copy has it. */
static inline bool hpu_mark_is_local(const struct hpu_mark *mark)
{
    return mark->kind == HPU_MARK_END || mark->kind == HPU_MARK_RING ||
           mark->kind == HPU_MARK_CURSOR || (mark->kind == HPU_MARK_INCIDENT && mark->id != 0);
}

/* Whether a note with this code tells of a reset where it stands, and not of its whole source. */
static inline bool hpu_note_is_reset(struct hpu_text code)
{
    return hpu_text_is(code, "board-reset");
}

/* The value of "type" in its map. */
const char *hpu_mark_type(enum hpu_mark_kind kind);

/* Adds all but the "type". */
void hpu_mark_pack(struct hpu_map map, const struct hpu_mark *mark);
/* As one value, with its "type". */
void hpu_mark_pack_whole(struct hpu_buf *buf, const struct hpu_mark *mark);

/* Returns 1 and borrows from `map`; 0 if its type is no mark's; -1 if it is malformed. */
int hpu_mark_unpack(const msgpack_object *map, struct hpu_mark *mark, struct hpu_error *err);
