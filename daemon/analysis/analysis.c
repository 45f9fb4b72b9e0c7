#include "daemon/analysis/analysis.h"

#include "daemon/analysis/fold.h"

static const struct hpu_fold_type *const fold_types[HPU_RECORD_TYPES] = {
    [HPU_RECORD_EVENT] = &hpu_event_fold_type,
    [HPU_RECORD_SPAN] = &hpu_span_fold_type,
    [HPU_RECORD_CYCLE_SPAN] = &hpu_span_fold_type,
};

struct hpu_analysis *hpu_analysis_new(enum hpu_record_type record_type)
{
    if (!fold_types[record_type])
        return NULL;

    struct hpu_analysis *analysis = hpu_alloc(1, sizeof *analysis);
    analysis->record_type = record_type;
    analysis->type = fold_types[record_type];
    if (record_type == HPU_RECORD_EVENT)
        analysis->params = hpu_default_params;
    analysis->type->create(analysis);
    return analysis;
}

void hpu_analysis_free(struct hpu_analysis *analysis)
{
    if (!analysis)
        return;
    analysis->type->destroy(analysis->fold);
    hpu_incidents_fini(&analysis->incidents);
    hpu_earlier_clocks_fini(&analysis->earlier);
    hpu_free(analysis->notes);
    hpu_free(analysis->ring);
    hpu_free(analysis);
}

struct hpu_analysis *hpu_analysis_copy(const struct hpu_analysis *analysis)
{
    struct hpu_analysis *copy = hpu_analysis_new(analysis->record_type);
    struct hpu_buf state = {0};
    msgpack_unpacked unpacked = {0};
    struct hpu_error err;

    hpu_analysis_pack_state(analysis, hpu_pack_map(&state));
    if (!copy || hpu_unpack(&unpacked, state.data, state.size, &err) < 0 ||
        hpu_analysis_unpack_state(copy, &unpacked.data, &err) < 0)
        abort(); /* It could not be recovered from disk either. */
    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(&state);
    return copy;
}

void hpu_analysis_records(struct hpu_analysis *analysis, const void *records, size_t count)
{
    analysis->type->records(analysis->fold, analysis->position, records, count);
    if (analysis->record_type == HPU_RECORD_EVENT)
        hpu_incidents_cover(&analysis->incidents, records, count);
    if (analysis->ring)
        hpu_ring_map_advance(analysis->ring, records, count);
    analysis->position += count;
    analysis->ended = false;
}

static void add_note(struct hpu_analysis *analysis, const struct hpu_mark *mark)
{
    char code[HPU_NOTE_CODE_SIZE];
    size_t at = 0;

    hpu_text_copy(code, sizeof code, mark->code.size ? mark->code : hpu_text_of("note"));
    while (at < analysis->note_count && strcmp(analysis->notes[at].code, code) != 0)
        at++;
    if (at == HPU_NOTE_LIMIT) {
        stpcpy(analysis->notes[--at].code, "other");
    } else if (at == analysis->note_count) {
        analysis->notes =
            hpu_realloc(analysis->notes, ++analysis->note_count, sizeof(struct hpu_note));
        analysis->notes[at].count = 0;
        stpcpy(analysis->notes[at].code, code);
    }
    hpu_text_copy(analysis->notes[at].text, HPU_NOTE_TEXT_SIZE, mark->text);
    analysis->notes[at].count += HPU_MAX(mark->count, 1);
}

void hpu_analysis_set_params(struct hpu_analysis *analysis, const struct hpu_params *changes)
{
    struct hpu_params before = analysis->params;

    hpu_params_apply(&analysis->params, changes);
    hpu_params_apply(&analysis->params, &analysis->pinned);
    if (analysis->position > 0 && hpu_params_change_batches(&before, &analysis->params))
        analysis->params_varied = true;
}

static void take_ring(struct hpu_analysis *analysis, const struct hpu_mark *mark)
{
    if (!analysis->ring)
        analysis->ring = hpu_alloc(1, sizeof *analysis->ring);
    if (analysis->record_type == HPU_RECORD_EVENT && hpu_ring_map_read(analysis->ring, mark))
        return;
    hpu_free(analysis->ring);
    analysis->ring = NULL;
}

static void note_clock(struct hpu_analysis *analysis, double was_mhz)
{
    if (analysis->record_type != HPU_RECORD_EVENT || analysis->position == 0 ||
        analysis->params.freq_mhz == was_mhz)
        return;
    hpu_earlier_clocks_add(&analysis->earlier, &((struct hpu_fold *)analysis->fold)->stats, was_mhz,
                           analysis->params.freq_mhz);
    analysis->clock_changes++;
}

void hpu_analysis_mark(struct hpu_analysis *analysis, const struct hpu_mark *mark)
{
    const double was_mhz = analysis->params.freq_mhz;

    if (mark->kind == HPU_MARK_INCIDENT) {
        hpu_incidents_restore(&analysis->incidents, mark);
        return;
    }
    if (mark->kind == HPU_MARK_PARAMS || mark->kind == HPU_MARK_CLOCK)
        hpu_analysis_set_params(analysis, &mark->params);
    if (mark->kind == HPU_MARK_RING)
        take_ring(analysis, mark);
    else if (!mark->resumable)
        analysis->type->mark(analysis->fold, mark);
    note_clock(analysis, was_mhz);
    if (analysis->ring && (mark->kind == HPU_MARK_LOSS || mark->kind == HPU_MARK_BREAK))
        analysis->ring->adrift = true;
    analysis->ended = mark->kind == HPU_MARK_END;
    if (mark->kind == HPU_MARK_LOSS) {
        analysis->lost += mark->count;
        analysis->losses++;
    } else if (mark->kind == HPU_MARK_NOTE) {
        add_note(analysis, mark);
    } else if (mark->kind == HPU_MARK_CURSOR) {
        analysis->source = mark->id;
        analysis->cursor = mark->count;
        analysis->cursor_position = analysis->position;
        hpu_text_copy(analysis->cursor_text, sizeof analysis->cursor_text, mark->text);
    }
}

void hpu_analysis_content(struct hpu_analysis *analysis, struct hpu_content *content)
{
    for (struct hpu_piece piece; hpu_content_next(content, &piece);) {
        if (piece.count > 0)
            hpu_analysis_records(analysis, piece.records, piece.count);
        else
            hpu_analysis_mark(analysis, &piece.mark);
    }
}

void hpu_analysis_skip_to(struct hpu_analysis *analysis, const struct hpu_extent *extent)
{
    analysis->type->mark(analysis->fold, &(struct hpu_mark){.kind = HPU_MARK_LOSS});
    analysis->position = extent->position;
    if (analysis->type->iops_begun)
        *analysis->type->iops_begun(analysis->fold) = extent->iops;
}

uint64_t hpu_analysis_iops(const struct hpu_analysis *analysis)
{
    return analysis->type->iops_begun ? *analysis->type->iops_begun(analysis->fold) : 0;
}

void hpu_analysis_pack_checkpoint(const struct hpu_analysis *analysis, struct hpu_map map)
{
    hpu_map_uint(map, "position", analysis->position);
    hpu_params_pack(map, &analysis->params);
    if (analysis->type->pack_checkpoint)
        analysis->type->pack_checkpoint(analysis->fold, hpu_map_key(map, "checkpoint"));
}

void hpu_analysis_pack_state(const struct hpu_analysis *analysis, struct hpu_map map)
{
    hpu_map_uint(map, "version", HPU_STATISTICS_VERSION);
    hpu_analysis_pack_checkpoint(analysis, map);
    hpu_map_uint(map, "iops", hpu_analysis_iops(analysis));
    hpu_map_uint(map, "lost", analysis->lost);
    hpu_map_uint(map, "losses", analysis->losses);
    hpu_map_uint(map, "source", analysis->source);
    hpu_map_uint(map, "cursor", analysis->cursor);
    hpu_map_uint(map, "cursor_position", analysis->cursor_position);
    hpu_map_text(map, "cursor_text", analysis->cursor_text);
    hpu_map_bool(map, "ended", analysis->ended);
    hpu_map_bool(map, "params_varied", analysis->params_varied);
    hpu_earlier_clocks_pack(map, &analysis->earlier);
    hpu_pack_array(hpu_map_key(map, "notes"), analysis->note_count);
    for (size_t i = 0; i < analysis->note_count; i++) {
        struct hpu_map note = hpu_pack_map(map.buf);

        hpu_map_text(note, "code", analysis->notes[i].code);
        hpu_map_text(note, "text", analysis->notes[i].text);
        hpu_map_uint(note, "count", analysis->notes[i].count);
    }
    if (analysis->record_type == HPU_RECORD_EVENT)
        hpu_incidents_pack(hpu_map_key(map, "incidents"), &analysis->incidents);
    if (analysis->ring) {
        const struct hpu_mark ring = hpu_ring_map_mark(analysis->ring);

        hpu_mark_pack_whole(hpu_map_key(map, "ring"), &ring);
    }
    analysis->type->pack_totals(analysis->fold, hpu_map_key(map, "totals"));
}

static int unpack_place(struct hpu_analysis *analysis, const msgpack_object *map,
                        struct hpu_error *err)
{
    struct hpu_params params;

    if (hpu_params_unpack(map, &params, err) < 0)
        return -1;
    hpu_analysis_set_params(analysis, &params);
    return hpu_get_uint(map, "position", &analysis->position, err);
}

static int unpack_notes(struct hpu_analysis *analysis, const msgpack_object *map,
                        struct hpu_error *err)
{
    msgpack_object_array notes = {0};

    if (hpu_get_array(map, "notes", &notes, err) < 0)
        return -1;
    for (size_t i = 0; i < notes.size; i++) {
        struct hpu_mark mark = {.kind = HPU_MARK_NOTE};

        if (hpu_get_text(&notes.ptr[i], "code", &mark.code, err) < 0 ||
            hpu_get_text(&notes.ptr[i], "text", &mark.text, err) < 0 ||
            hpu_get_uint(&notes.ptr[i], "count", &mark.count, err) < 0)
            return -1;
        add_note(analysis, &mark);
    }
    return 0;
}

int hpu_analysis_unpack_state(struct hpu_analysis *analysis, const msgpack_object *map,
                              struct hpu_error *err)
{
    const struct hpu_fold_type *type = analysis->type;
    uint64_t version = 0;
    struct hpu_mark ring;

    if (hpu_get_uint(map, "version", &version, err) < 0)
        return -1;
    if (version > HPU_STATISTICS_VERSION)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "its statistics are from a later release");
    if (type->unpack_checkpoint)
        type->unpack_checkpoint(analysis->fold, hpu_get(map, "checkpoint"));
    if (hpu_mark_unpack(hpu_get(map, "ring"), &ring, err) > 0)
        take_ring(analysis, &ring);
    if (unpack_place(analysis, map, err) < 0 || unpack_notes(analysis, map, err) < 0 ||
        hpu_incidents_unpack(hpu_get(map, "incidents"), &analysis->incidents, err) < 0 ||
        hpu_get_uint(map, "lost", &analysis->lost, err) < 0 ||
        hpu_get_uint(map, "losses", &analysis->losses, err) < 0 ||
        hpu_earlier_clocks_unpack(map, &analysis->earlier, err) < 0 ||
        hpu_get_uint(map, "source", &analysis->source, err) < 0 ||
        hpu_get_uint(map, "cursor", &analysis->cursor, err) < 0 ||
        hpu_get_uint(map, "cursor_position", &analysis->cursor_position, err) < 0 ||
        hpu_get_string(map, "cursor_text", analysis->cursor_text, HPU_CURSOR_TEXT_SIZE, err) < 0 ||
        hpu_get_bool(map, "ended", &analysis->ended, err) < 0 ||
        hpu_get_bool(map, "params_varied", &analysis->params_varied, err) < 0 ||
        (type->iops_begun && hpu_get_uint(map, "iops", type->iops_begun(analysis->fold), err) < 0))
        return -1;
    return type->unpack_totals(analysis->fold, hpu_get(map, "totals"), err);
}

bool hpu_analysis_unpack_checkpoint(struct hpu_analysis *analysis, const msgpack_object *map)
{
    const struct hpu_fold_type *type = analysis->type;
    struct hpu_error err;

    if (type->unpack_checkpoint
            ? !type->unpack_checkpoint(analysis->fold, hpu_get(map, "checkpoint"))
            : type->unpack_totals(analysis->fold, hpu_get(map, "totals"), &err) < 0)
        return false;
    return unpack_place(analysis, map, &err) == 0;
}
