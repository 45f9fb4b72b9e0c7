#include "clients/feed/input.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define PATH_SHOWN 200

int hpu_input_begin(struct hpu_input *input, struct hpu_target target, struct hpu_error *err)
{
    struct hpu_sink *sink = input->feed->sink;

    if (hpu_input_send_notes(input, err) < 0 ||
        (sink->begin && sink->begin(sink, &target, err) < 0))
        return -1;
    input->begun = true;
    if (input->feed->tie.wall_ns == HPU_UNDATED)
        return 0;
    return hpu_input_mark(input, (struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie = input->feed->tie},
                          err);
}

int hpu_input_records(struct hpu_input *input, const void *records, size_t count,
                      struct hpu_error *err)
{
    assert(input->begun);
    return count ? input->feed->sink->records(input->feed->sink, records, count, err) : 0;
}

int hpu_input_mark(struct hpu_input *input, struct hpu_mark mark, struct hpu_error *err)
{
    assert(input->begun);
    return input->feed->sink->mark ? input->feed->sink->mark(input->feed->sink, &mark, err) : 0;
}

/* Adds a note with its place written. Returns where the message goes, or NULL if it has one. */
static char *add_note(struct hpu_input *input, const char *code, uint64_t count, uint64_t offset,
                      bool decoded)
{
    struct hpu_input_note *note = input->notes;
    size_t hidden = strlen(input->path) - HPU_MIN(strlen(input->path), PATH_SHOWN);

    for (; note < input->notes + input->note_count; note++) {
        if (strcmp(note->code, code) == 0) {
            note->count += count;
            return NULL;
        }
    }
    assert(input->note_count < HPU_NOTE_CODES);
    input->note_count++;
    note->code = code;
    note->count = count;

    char *end =
        note->text + sprintf(note->text, "%s%s: ", hidden ? "..." : "", input->path + hidden);
    if (offset != HPU_NONE)
        end += sprintf(end, "%sbyte %" PRIu64 ": ", decoded ? "decoded " : "", offset);
    return end;
}

static size_t room_at(const struct hpu_input *input, const char *place)
{
    return (size_t)(input->notes[input->note_count - 1].text + HPU_NOTE_TEXT_SIZE - place);
}

void hpu_input_note(struct hpu_input *input, const char *code, uint64_t count, uint64_t offset,
                    const char *format, ...)
{
    char *message = add_note(input, code, count, offset, input->source && input->source->below);
    va_list arguments;

    if (!message)
        return;
    va_start(arguments, format);
    vsnprintf(message, room_at(input, message), format, arguments);
    va_end(arguments);
}

int hpu_input_send_notes(struct hpu_input *input, struct hpu_error *err)
{
    size_t count = input->note_count;

    if (!input->begun)
        return 0;
    input->note_count = 0;
    for (const struct hpu_input_note *note = input->notes; note < input->notes + count; note++) {
        struct hpu_mark mark = {.kind = HPU_MARK_NOTE,
                                .code = hpu_text_of(note->code),
                                .text = hpu_text_of(note->text),
                                .count = note->count};

        if (hpu_input_mark(input, mark, err) < 0)
            return -1;
    }
    return 0;
}

/* The lowest layer's damage is the cause of any above it. */
static const struct hpu_source *damaged_layer(const struct hpu_source *source)
{
    const struct hpu_source *lowest = NULL;

    for (; source; source = source->below)
        if (source->damage_code)
            lowest = source;
    return lowest;
}

int hpu_input_finish(struct hpu_input *input, int result, struct hpu_error *err)
{
    const struct hpu_source *layer = damaged_layer(input->source);
    struct hpu_error later;

    if (layer) {
        uint64_t offset = layer->below->offset;
        char *message = add_note(input, layer->damage_code, 1, offset, layer->below->below);

        if (message)
            snprintf(message, room_at(input, message), "%s", layer->damage);
        if (result < 0 && !input->begun)
            hpu_error_prefix(err, "byte %" PRIu64 ": %s", offset, layer->damage);
    }
    /* What was sent stays in the stream, so the stream must say that it is not all. */
    if (result < 0 && input->begun)
        hpu_input_note(input, "unfinished", 1, HPU_NONE, "not read to its end: %s", err->message);
    if (hpu_input_send_notes(input, result < 0 ? &later : err) < 0)
        result = -1;
    hpu_source_close(input->source);
    input->source = NULL;
    return result < 0 ? hpu_error_wrap(err, "%s", input->path) : 0;
}
