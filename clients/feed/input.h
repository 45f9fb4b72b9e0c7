/* One file or directory on its way to a sink: all that a reader is given. */
#pragma once

#include "clients/common/bytes/source.h"
#include "clients/feed/events/layout.h"
#include "clients/feed/sink.h"
#include "proto/request.h"

#define HPU_NOTE_CODES 24 /* Distinct codes for one stream of one input. */

struct hpu_seam_choice {
    enum { HPU_SEAM_AUTO, HPU_SEAM_NONE, HPU_SEAM_AT } mode;
    uint64_t record;
};

/* What the inputs of one run share. All but `sink` may be zero. */
struct hpu_feed {
    struct hpu_sink *sink;
    const struct hpu_reader *format; /* NULL to detect it. */
    bool with_programs;              /* A program is detected too, and run on the model. */
    struct hpu_seam_choice seam;
    enum hpu_sync_format sync_format;
    const char *type_from;
    const struct hpu_list *communication; /* Patterns for the names of tasks. */
    uint32_t rank;                        /* As in a site. */
    /* Called before each read. The input fails if this does. */
    int (*watch)(const struct hpu_feed *feed, const char *path, const struct hpu_origin *origin,
                 struct hpu_error *err);
    struct hpu_tie tie; /* If it is dated, it goes ahead of each input's records. */
};

struct hpu_input_note {
    const char *code;
    uint64_t count;
    char text[HPU_NOTE_TEXT_SIZE];
};

struct hpu_input {
    const struct hpu_feed *feed;
    const char *path;          /* As messages show it. */
    struct hpu_source *source; /* Owned; NULL for a directory. */
    bool begun;
    struct hpu_input_note notes[HPU_NOTE_CODES];
    size_t note_count;
};

/* Says where records and marks go from here on. A reader calls it once it knows their type, and
 * again to start a further stream. */
int hpu_input_begin(struct hpu_input *input, struct hpu_target target, struct hpu_error *err);
int hpu_input_records(struct hpu_input *input, const void *records, size_t count,
                      struct hpu_error *err);
int hpu_input_mark(struct hpu_input *input, struct hpu_mark mark, struct hpu_error *err);

/* Reports `count` things dropped, cut or assumed, at `offset` in the source (or HPU_NONE). It may
 * be called at any time and for every occurrence: calls with one `code`, a literal, add up their
 * counts under the first message, which gains the path and the offset. */
HPU_PRINTF(5, 6)
void hpu_input_note(struct hpu_input *input, const char *code, uint64_t count, uint64_t offset,
                    const char *format, ...);
/* Sends the notes so far, if a stream has begun. */
int hpu_input_send_notes(struct hpu_input *input, struct hpu_error *err);

/* Takes the reader's result, sends the remaining notes and closes the source. Returns the outcome,
 * with the path before the message of a failure. */
int hpu_input_finish(struct hpu_input *input, int result, struct hpu_error *err);
