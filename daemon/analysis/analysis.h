/* What is known about one stream: the part that all record types share, and the type's own fold.
 * Like everything in this directory it has no I/O and no clock. Ingest, recovery and queries over
 * the capture all drive it the same way. */
#pragma once

#include "daemon/analysis/clocks.h"
#include "daemon/analysis/incidents.h"
#include "proto/frame.h"
#include "proto/ring_map.h"

#define HPU_STATISTICS_VERSION 1
#define HPU_NOTE_LIMIT 32

struct hpu_analysis;
struct hpu_machine;

/* A record type's fold. */
struct hpu_fold_type {
    /* Sets `analysis->fold`, which may keep pointers into `analysis`. */
    void (*create)(struct hpu_analysis *analysis);
    void (*destroy)(void *fold);
    /* `records` need not be aligned. `position` counts the stream's records before them. */
    void (*records)(void *fold, uint64_t position, const void *records, size_t count);
    void (*mark)(void *fold, const struct hpu_mark *mark);

    /* Lifetime statistics, as one value. A stored format: every later release must read it. */
    void (*pack_totals)(const void *fold, struct hpu_buf *buf);
    int (*unpack_totals)(void *fold, const msgpack_object *totals, struct hpu_error *err);

    /* What a replay needs to start here, as one value. A release may refuse an earlier one's. If
     * these are NULL, a replay starts from the lifetime statistics instead, and `unpack_totals`
     * must then replace whatever the fold holds. */
    void (*pack_checkpoint)(const void *fold, struct hpu_buf *buf);
    bool (*unpack_checkpoint)(void *fold, const msgpack_object *checkpoint);

    /* NULL if the type has no IOps. */
    uint64_t *(*iops_begun)(void *fold);
};

extern const struct hpu_fold_type hpu_event_fold_type, hpu_span_fold_type;

/* A producer's warning. */
struct hpu_note {
    char code[HPU_NOTE_CODE_SIZE];
    char text[HPU_NOTE_TEXT_SIZE]; /* The latest. */
    uint64_t count;
};

struct hpu_analysis {
    enum hpu_record_type record_type;
    const struct hpu_fold_type *type;
    void *fold; /* Owned: a struct hpu_fold, for an HPU stream. */

    struct hpu_params params; /* In force. */
    struct hpu_params pinned; /* A query's overrides, which no mark changes. */
    bool params_varied;       /* Its batches were not all found with the same ones. */
    struct hpu_earlier_clocks
        earlier;            /* The fold's own latencies are those since the last change. */
    uint64_t clock_changes; /* Since this was made. */

    uint64_t position;     /* Records so far. */
    uint64_t lost, losses; /* Records that are missing, and in how many places. */
    bool ended;
    struct hpu_note *notes;
    size_t note_count;
    struct hpu_ring_map *ring; /* Owned; NULL unless its latest writer follows a board. */
    uint64_t source, cursor, cursor_position; /* Of the latest cursor mark. */
    char cursor_text[HPU_CURSOR_TEXT_SIZE];
    struct hpu_incidents incidents;
};

/* Returns NULL for a record type that has no fold. */
struct hpu_analysis *hpu_analysis_new(enum hpu_record_type record_type);
void hpu_analysis_free(struct hpu_analysis *analysis);
struct hpu_analysis *hpu_analysis_copy(const struct hpu_analysis *analysis);

void hpu_analysis_records(struct hpu_analysis *analysis, const void *records, size_t count);
void hpu_analysis_mark(struct hpu_analysis *analysis, const struct hpu_mark *mark);
void hpu_analysis_content(struct hpu_analysis *analysis, struct hpu_content *content);

/* Goes on at the start of `extent`, past records that cannot be read. */
void hpu_analysis_skip_to(struct hpu_analysis *analysis, const struct hpu_extent *extent);

void hpu_analysis_set_params(struct hpu_analysis *analysis, const struct hpu_params *changes);
uint64_t hpu_analysis_iops(const struct hpu_analysis *analysis);

/* The state of an HPU stream's fold; NULL for any other. */
const struct hpu_machine *hpu_analysis_machine(const struct hpu_analysis *analysis);

/* Both add entries to a larger map; the state includes a checkpoint. */
void hpu_analysis_pack_state(const struct hpu_analysis *analysis, struct hpu_map map);
void hpu_analysis_pack_checkpoint(const struct hpu_analysis *analysis, struct hpu_map map);

/* Into a new analysis. */
int hpu_analysis_unpack_state(struct hpu_analysis *analysis, const msgpack_object *map,
                              struct hpu_error *err);
/* Takes either kind of map. Returns false if a replay cannot start from it. */
bool hpu_analysis_unpack_checkpoint(struct hpu_analysis *analysis, const msgpack_object *map);
