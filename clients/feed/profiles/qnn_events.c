/* The event CSV of qnn-profile-viewer and of ONNX Runtime's QNN provider.
 *
 * The two mark an inference in different ways, but each reports its few figures once. So a figure
 * that the current inference already has opens the next one. Spans wait in a disk sort, since their
 * names and steps depend on the rest of the file.
 *
 * Operators are counted in cycles by some backends and timed by others. Where a file has both, the
 * cycles are taken. Where it has several graphs, each is a model with a track of its own. */
#include <stdio.h>

#include "clients/feed/json/json.h"
#include "clients/feed/profiles/chrome/disk_sort.h"
#include "clients/feed/profiles/csv.h"
#include "clients/feed/profiles/profile.h"
#include "clients/feed/reader.h"

#define SHARED UINT32_MAX

enum { IDENTIFIER, VALUE, UNIT, LEVEL, MESSAGE, SOURCE };

/* The times come first, the best measure of the model's latency before the others. */
enum figure { ACCELERATOR_TIME, QNN_TIME, NETRUN_TIME, TIMES, CYCLES = TIMES, THREADS, FIGURES };

struct events {
    struct hpu_profile *profile;
    /* `value` is the duration, `name` lacks the OpId that `type` has, and `category` is a detail.
     */
    struct hpu_disk_sort sort; /* `track` is the graph, and `flags` says that the unit is cycles. */
    struct hpu_by_name owners; /* Of a name: its only operator's full name, or SHARED. */

    bool has_cycles, has_times; /* Of operators. */

    uint32_t graph, graph_count;   /* The current one's identifier; 0 if the file gives none. */
    struct hpu_by_name inferences; /* Of each graph: how many have ended. */
    struct hpu_by_name titles;     /* Of a graph's identifier: what it is called; */
    struct hpu_by_name titled;     /* and whether one is called that. */
    uint32_t inference;            /* Of all graphs. */
    unsigned seen;                 /* A bit for each figure. */
    uint64_t figures[FIGURES];
    uint64_t operators, operator_cycles;
    bool counted; /* Some are in cycles. */
};

static int hold(struct events *events, struct hpu_sort_item item, uint64_t duration,
                struct hpu_error *err)
{
    item.value = duration;
    item.track = events->graph;
    item.step = *hpu_by_name(&events->inferences, events->graph);
    return hpu_disk_sort_add(&events->sort, &item, err);
}

static int end_inference(struct events *events, struct hpu_error *err)
{
    unsigned times = events->seen & ((1U << TIMES) - 1);
    struct hpu_sort_item model = {.kind = HPU_SPAN_MODEL};

    if (!events->seen && events->operators == 0)
        return 0;
    if (events->counted && events->seen & 1U << CYCLES &&
        events->operator_cycles != events->figures[CYCLES])
        hpu_input_note(events->profile->input, "cycles-differ", 1, HPU_NONE,
                       "the operators of inference %u add up to %ju cycles, not to its %ju",
                       events->inference, (uintmax_t)events->operator_cycles,
                       (uintmax_t)events->figures[CYCLES]);
    model.name = hpu_profile_label(events->profile, hpu_text_of("model"));
    if (times && hold(events, model, events->figures[__builtin_ctz(times)], err) < 0)
        return -1;
    events->inference++;
    events->counted = false;
    ++*hpu_by_name(&events->inferences, events->graph);
    events->operators = events->operator_cycles = events->seen = 0;
    return 0;
}

/* "Graph 1: decode" is called decode, unless another is. */
static void enter_graph(struct events *events, struct hpu_text identifier)
{
    const char *colon = memchr(identifier.data, ':', identifier.size);

    events->graph = hpu_profile_label(events->profile, identifier);
    if (*hpu_by_name(&events->titles, events->graph))
        return;

    uint32_t title =
        colon ? hpu_profile_label(
                    events->profile,
                    hpu_json_trim((struct hpu_text){
                        colon + 1, (size_t)(identifier.data + identifier.size - colon - 1)}))
              : 0;
    if (!title || *hpu_by_name(&events->titled, title))
        title = events->graph;
    *hpu_by_name(&events->titles, events->graph) = title;
    *hpu_by_name(&events->titled, title) = true;
    events->graph_count++;
}

/* "NAME:OpId_N (cycles)" or "(us)", with a space for the colon in Input and Output. */
static int take_operator(struct events *events, struct hpu_text full, uint64_t length,
                         bool in_cycles, struct hpu_error *err)
{
    static const char tag[] = "OpId_";
    const char *suffix = in_cycles ? " (cycles)" : " (us)";
    struct hpu_sort_item item = {.kind = HPU_SPAN_WORK, .flags = in_cycles};
    const char *at = memmem(full.data, full.size, suffix, strlen(suffix));

    full.size = at ? (size_t)(at - full.data) : full.size;
    item.name = item.type = hpu_profile_name(events->profile, full);
    at = memmem(full.data, full.size, tag, strlen(tag));
    if (at && at > full.data + 1) {
        const char *number = at + strlen(tag);
        char detail[40];

        snprintf(detail, sizeof detail, "op_id=%.*s", (int)(full.data + full.size - number),
                 number);
        item.category = hpu_profile_name(events->profile, hpu_text_of(detail));
        item.name = hpu_profile_name(events->profile,
                                     (struct hpu_text){full.data, (size_t)(at - 1 - full.data)});
    }

    uint32_t *owner = hpu_by_name(&events->owners, item.name);
    *owner = !*owner || *owner == item.type ? item.type : SHARED;
    events->operators++;
    events->operator_cycles += in_cycles ? length : 0;
    events->counted |= in_cycles;
    *(in_cycles ? &events->has_cycles : &events->has_times) = true;
    return hold(events, item, length, err);
}

static enum figure figure_of(const struct hpu_csv *csv)
{
    if (hpu_csv_is(csv, IDENTIFIER, "Accelerator (execute) time (cycles)"))
        return CYCLES;
    if (hpu_csv_is(csv, IDENTIFIER, "Number of HVX threads used"))
        return THREADS;
    if (!hpu_csv_is(csv, UNIT, "US"))
        return FIGURES;
    if (hpu_csv_is(csv, IDENTIFIER, "Accelerator (execute) time"))
        return ACCELERATOR_TIME;
    if (hpu_csv_is(csv, IDENTIFIER, "QNN (execute) time"))
        return QNN_TIME;
    return hpu_csv_is(csv, MESSAGE, "EXECUTE") && hpu_csv_is(csv, SOURCE, "NETRUN") ? NETRUN_TIME
                                                                                    : FIGURES;
}

/* Timed rows of other phases are the compiler's stages, and the "(execute)" ones hold the rest. */
static bool is_timed_operator(const struct hpu_csv *csv)
{
    const struct hpu_text identifier = hpu_csv_text(csv, IDENTIFIER);

    return hpu_csv_is(csv, UNIT, "US") && hpu_csv_is(csv, LEVEL, "SUB-EVENT") &&
           (hpu_csv_is(csv, MESSAGE, "EXECUTE") || hpu_csv_is(csv, MESSAGE, "NODE")) &&
           !memmem(identifier.data, identifier.size, "(execute", strlen("(execute"));
}

static int take_row(struct hpu_csv *csv, void *context, struct hpu_error *err)
{
    struct events *events = context;
    bool in_cycles = hpu_csv_is(csv, UNIT, "CYCLES") && hpu_csv_is(csv, LEVEL, "SUB-EVENT");
    bool is_operator = in_cycles || is_timed_operator(csv);
    enum figure figure = is_operator ? FIGURES : figure_of(csv);
    int64_t value;

    if (!is_operator && figure == FIGURES)
        return 0;

    int found = hpu_csv_number(csv, VALUE, figure < TIMES || (is_operator && !in_cycles) ? 3 : 0,
                               &value, err);
    if (found <= 0 || value < 0)
        return found < 0 ? -1 : hpu_csv_skip_row(csv, VALUE, "is no count");
    if (is_operator)
        return take_operator(events, hpu_csv_text(csv, IDENTIFIER), (uint64_t)value, in_cycles,
                             err);
    if (events->seen & 1U << figure && end_inference(events, err) < 0)
        return -1;
    if (figure == NETRUN_TIME && hpu_text_starts(hpu_csv_text(csv, IDENTIFIER), "Graph"))
        enter_graph(events, hpu_csv_text(csv, IDENTIFIER));
    events->seen |= 1U << figure;
    events->figures[figure] = (uint64_t)value;
    return 0;
}

static const struct hpu_csv_table table = {
    {
        [IDENTIFIER] = {.name = "Event Identifier", .required = true},
        [VALUE] = {.name = "Time", .required = true, .content = HPU_CSV_WHOLE},
        [UNIT] = {.name = "Unit of Measurement", .required = true},
        [LEVEL] = {.name = "Event Level", .required = true},
        [MESSAGE] = {.name = "Message"},
        [SOURCE] = {.name = "Timing Source"},
    },
    take_row,
};

static int send_all(struct events *events, struct hpu_error *err)
{
    struct hpu_sort_item item;
    const bool in_cycles = events->has_cycles || !events->has_times;
    int result = hpu_profile_begin(events->profile,
                                   in_cycles ? HPU_RECORD_CYCLE_SPAN : HPU_RECORD_SPAN, NULL, err);

    while (result == 0 && (result = hpu_disk_sort_take(&events->sort, &item, err)) > 0) {
        struct hpu_span span = hpu_span_lasting(item.value);
        bool shared = item.type && *hpu_by_name(&events->owners, item.name) == SHARED;

        span.name = shared ? item.type : item.name;
        if (events->graph_count > 1)
            span.track = *hpu_by_name(&events->titles, item.track);
        if (span.track && item.kind == HPU_SPAN_MODEL)
            span.name = span.track;
        span.detail = item.category;
        span.role = item.kind;
        if (events->inference > 1)
            span.step = item.step;
        result = item.kind == HPU_SPAN_WORK && item.flags != in_cycles
                     ? 0
                     : hpu_profile_send(events->profile, &span, err);
    }
    return result < 0 ? -1 : hpu_profile_flush(events->profile, err);
}

static int read_events(struct hpu_input *input, struct hpu_error *err)
{
    struct events events = {.profile = hpu_profile_new(input)};
    int result = -1;

    if (hpu_csv_read(&table, input, &events, err) == 0 && end_inference(&events, err) == 0)
        result = send_all(&events, err);
    hpu_disk_sort_fini(&events.sort);
    hpu_by_name_fini(&events.owners);
    hpu_by_name_fini(&events.inferences);
    hpu_by_name_fini(&events.titles);
    hpu_by_name_fini(&events.titled);
    hpu_profile_free(events.profile);
    return result;
}

static bool detect(const struct hpu_source *head)
{
    return hpu_csv_detect(&table, head);
}

const struct hpu_reader hpu_qnn_events_reader = {"qnn-events", detect, read_events};
