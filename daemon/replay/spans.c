#include "daemon/replay/spans.h"

#include "daemon/answer/warnings.h"
#include "daemon/replay/replay.h"
#include "daemon/replay/span_filter.h"

/* An instruction's text is made once, and kept under an id that its word hashes to. */
#define WORD_BITS 14
enum {
    IOP_ID = 1,
    FIRST_UNIT_ID,
    FIRST_OPCODE_ID = FIRST_UNIT_ID + HPU_UNITS + 1,
    FIRST_WORD_ID = FIRST_OPCODE_ID + HPU_OPCODES,
};

struct walker {
    const struct hpu_span_walk *walk;
    struct hpu_step_choice *choice; /* NULL if all steps are wanted. */
    struct hpu_replay replay;       /* For spans, only its scan. */
    struct hpu_writer_texts *writer_texts;
    uint32_t *words; /* What each of those ids stands for. */
    uint64_t spans;
};

enum hpu_column_type hpu_span_time_type(const struct hpu_view *view)
{
    return view->analysis->record_type == HPU_RECORD_SPAN ? HPU_TYPE_NANOSECONDS : HPU_TYPE_CYCLES;
}

const struct hpu_span_fold *hpu_span_fold_of(const struct hpu_view *view)
{
    return view->analysis->record_type == HPU_RECORD_EVENT ? NULL : view->analysis->fold;
}

static void describe_opcode(struct hpu_span *span, struct hpu_writer_texts *writer_texts,
                            unsigned opcode)
{
    enum hpu_unit unit = hpu_opcode_units[opcode];

    span->type = FIRST_OPCODE_ID + opcode;
    span->category = span->track = FIRST_UNIT_ID + unit;
    span->flags =
        HPU_SPAN_HAS_START |
        (unit == HPU_UNIT_LD || unit == HPU_UNIT_ST ? HPU_SPAN_COMMUNICATES : HPU_SPAN_COMPUTES);
    if (!hpu_writer_texts_find(writer_texts, span->type)) {
        hpu_writer_texts_define(writer_texts, span->type, hpu_text_of(hpu_opcode_name(opcode)));
        hpu_writer_texts_define(writer_texts, span->track, hpu_text_of(hpu_unit_name(unit)));
    }
}

static struct hpu_span span_between(const struct walker *walker, uint64_t start, uint64_t end,
                                    const struct hpu_iop *iop)
{
    const double ratio = hpu_replay_ratio(&walker->replay);
    const uint64_t duration = hpu_retime(end - start, ratio);

    return (struct hpu_span){
        .start = (int64_t)hpu_retime(start, ratio),
        .duration = duration,
        .self = duration,
        .step = iop ? (uint32_t)(iop->number % HPU_SPAN_NO_STEP) : HPU_SPAN_NO_STEP,
        .epoch = HPU_SPAN_NO_STEP,
        .flags = HPU_SPAN_HAS_START,
    };
}

static void pass_on(struct walker *walker, const struct hpu_span *span)
{
    const struct hpu_span_walk *walk = walker->walk;

    if (!walker->choice || hpu_step_choice_keeps(walker->choice, walker->writer_texts, span))
        walk->span(walk->context, walker->writer_texts, span);
    else if (span->role == HPU_SPAN_RUN && walk->interrupted)
        walk->interrupted(walk->context);
    else if (walk->left_out)
        walk->left_out(walk->context, walker->writer_texts, span);
    walker->replay.scan.stop |= walk->until_full && hpu_answer_is_full(&walk->query->answer);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct walker *walker = context;
    uint32_t slot = event->word * 0x9e3779b1U >> (32 - WORD_BITS);
    char text[HPU_INSN_TEXT_SIZE];

    if (!flight || event->kind != HPU_RETIRE)
        return;

    struct hpu_span span = span_between(walker, flight->issued, event->time, iop);
    describe_opcode(&span, walker->writer_texts, hpu_insn_opcode(event->word));
    span.name = FIRST_WORD_ID + slot;
    if (walker->words[slot] != event->word ||
        !hpu_writer_texts_find(walker->writer_texts, span.name)) {
        walker->words[slot] = event->word;
        hpu_writer_texts_define(walker->writer_texts, span.name,
                                hpu_text_of(hpu_insn_text(event->word, event->flags, text)));
    }
    pass_on(walker, &span);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    if (iop->end == HPU_NONE)
        return;

    struct hpu_span span = span_between(context, iop->start, iop->end, iop);
    span.name = IOP_ID;
    span.role = HPU_SPAN_STEP;
    pass_on(context, &span);
}

static int walk_events(struct walker *walker, struct hpu_error *err)
{
    const struct hpu_span_walk *walk = walker->walk;
    struct hpu_writer_texts writer_texts = {.limit_bytes = HPU_WRITER_TEXTS_BYTES};

    hpu_writer_texts_define(&writer_texts, IOP_ID, hpu_text_of("IOp"));
    walker->writer_texts = &writer_texts;
    walker->words = hpu_alloc(1 << WORD_BITS, sizeof *walker->words);
    hpu_replay_init(&walker->replay, walk->query, walk->view);
    walker->replay.selected = (struct hpu_observer){
        .context = walker, .event = on_event, .iop = walk->with_iops ? on_iop : NULL};

    int result = hpu_replay_run(&walker->replay, err);
    hpu_free(walker->words);
    hpu_writer_texts_fini(&writer_texts);
    walker->writer_texts = NULL;
    return result < 0 ? -1 : 1;
}

bool hpu_scan_selects_span(const struct hpu_scan *scan, const struct hpu_piece *piece, size_t index,
                           struct hpu_span *span)
{
    memcpy(span, (const uint8_t *)piece->records + index * sizeof *span, sizeof *span);

    uint64_t start = (uint64_t)HPU_MAX(span->start, 0);
    return hpu_range_selects(&scan->range, scan->analysis->position - piece->count + index, start,
                             hpu_span_wall_ns(scan->analysis->record_type, start));
}

static void on_piece(void *context, const struct hpu_piece *piece)
{
    struct walker *walker = context;
    const struct hpu_span_walk *walk = walker->walk;
    struct hpu_scan *scan = &walker->replay.scan;
    uint64_t position = scan->analysis->position - piece->count;

    if (piece->count == 0 && piece->mark.kind == HPU_MARK_BREAK) {
        if (walker->choice)
            hpu_step_choice_break(walker->choice);
        if (walk->interrupted)
            walk->interrupted(walk->context);
    }
    scan->stop |= walk->whole_or_nothing && position != walker->spans;
    for (size_t i = 0; i < piece->count && !scan->stop; i++) {
        struct hpu_span span;

        if (hpu_scan_selects_span(scan, piece, i, &span)) {
            walker->spans++;
            pass_on(walker, &span);
        }
    }
}

static int walk_spans(struct walker *walker, struct hpu_error *err)
{
    const struct hpu_span_walk *walk = walker->walk;
    struct hpu_scan *scan = &walker->replay.scan;

    if (walk->query->request->iop != HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--iop needs HPU events, and stream %s holds spans", walk->view->name);
    hpu_scan_init(scan, walk->query, walk->view);
    scan->context = walker;
    scan->piece = on_piece;
    scan->quiet = walk->whole_or_nothing;
    walker->writer_texts = hpu_span_fold_follow(scan->analysis);
    if (hpu_scan_run(scan, err) < 0)
        return -1;
    if (walk->whole_or_nothing)
        return !scan->stop && walker->spans >= walk->view->end_position;
    hpu_warn_of_source(&walk->query->answer, walk->view, scan->analysis);
    return 1;
}

static int walk_once(const struct hpu_span_walk *walk, struct hpu_step_choice *choice,
                     struct hpu_error *err)
{
    struct walker walker = {.walk = walk, .choice = choice};
    int result =
        hpu_span_fold_of(walk->view) ? walk_spans(&walker, err) : walk_events(&walker, err);

    hpu_replay_fini(&walker.replay);
    return result;
}

static void survey_span(void *choice, struct hpu_writer_texts *writer_texts,
                        const struct hpu_span *span)
{
    hpu_step_choice_survey(choice, writer_texts, span);
}

static void survey_break(void *choice)
{
    hpu_step_choice_break(choice);
}

static int survey(const struct hpu_span_walk *walk, struct hpu_step_choice *choice,
                  struct hpu_error *err)
{
    struct hpu_answer *answer = &walk->query->answer;
    const size_t warning_bytes = answer->warnings.size, warnings = answer->warning_count;
    const struct hpu_span_walk first = {.query = walk->query,
                                        .view = walk->view,
                                        .context = choice,
                                        .span = survey_span,
                                        .interrupted = survey_break,
                                        .with_iops = walk->with_iops};
    const int result = walk_once(&first, NULL, err);

    answer->warnings.size = warning_bytes; /* The second pass gives the same ones. */
    answer->warning_count = warnings;
    return result < 0 ? -1 : hpu_step_choice_end_survey(choice, err);
}

int hpu_span_walk(const struct hpu_span_walk *walk, struct hpu_error *err)
{
    struct hpu_step_choice choice;

    if (!hpu_request_picks_steps(walk->query->request))
        return walk_once(walk, NULL, err);

    int result = hpu_step_choice_init(&choice, walk->query->request, err);
    if (result == 0 && choice.warmup > 0)
        result = survey(walk, &choice, err);
    if (result == 0)
        result = walk_once(walk, &choice, err);
    hpu_answer_warn(&walk->query->answer, "no-steps", result > 0 && !choice.saw_step,
                    "there are no numbered steps or inferences, so %s",
                    choice.has_range ? "--step picks nothing" : "--warmup leaves nothing out");
    hpu_step_choice_fini(&choice);
    return result;
}

void hpu_warn_of_no_spans(struct hpu_answer *answer, const struct hpu_view *view,
                          const char *otherwise)
{
    const struct hpu_request *request = answer->request;
    struct hpu_buf given = {0};

    if (hpu_request_has_range(request))
        hpu_buf_puts(&given, " is in the range");
    if (hpu_request_picks_steps(request))
        hpu_buf_printf(&given, "%s is in the steps that --warmup and --step leave",
                       given.size ? " and" : "");
    if (hpu_request_filters_spans(request))
        hpu_buf_printf(&given, "%s matches the filters%s", given.size ? " and" : "",
                       request->names.count ? "; --name is exact, and --name-like takes a pattern"
                       : request->name_patterns.count
                           ? "; a pattern covers the whole name, as '*gemm*' does"
                           : "; 'summary --by KEY' lists what there is");
    if (view->analysis->position == 0)
        hpu_answer_warn(answer, "empty", 1, "no rows: the stream holds nothing");
    else if (given.size > 0)
        hpu_answer_warn(answer, "empty", 1, "no rows: nothing%s", hpu_buf_text(&given));
    else
        hpu_answer_warn(answer, "empty", 1, "no rows: %s", otherwise);
    hpu_buf_fini(&given);
}
