#include "daemon/analysis/activity.h"

#include <math.h>

#include "hpu/model/budget.h"

#define OTHER "(other)"

uint64_t hpu_span_bound_ns(size_t index)
{
    static const uint64_t decade[] = {100000, 150000, 200000, 300000, 500000, 700000};
    uint64_t bound_ns = decade[index % HPU_COUNT(decade)];

    for (size_t i = 0; i < index / HPU_COUNT(decade); i++)
        bound_ns *= 10;
    return bound_ns;
}

static struct hpu_span_row *row_of(struct hpu_labelled_spans *spans, const char *label)
{
    for (size_t i = 0; i < spans->count; i++)
        if (strcmp(spans->rows[i].label, label) == 0)
            return &spans->rows[i];
    if (spans->count >= HPU_SPAN_LABELS && *label && strcmp(label, OTHER) != 0)
        return row_of(spans, OTHER);
    stpcpy(spans->rows[spans->count].label, label);
    return &spans->rows[spans->count++];
}

void hpu_labelled_spans_add(struct hpu_labelled_spans *spans, const char *label,
                            struct hpu_iop_times times)
{
    struct hpu_span_row *row = row_of(spans, label);
    size_t at = 0;

    while (at < HPU_SPAN_BOUNDS && times.span_ns > (double)hpu_span_bound_ns(at))
        at++;
    row->counts[at]++;
    row->sum_ns += times.span_ns;
    row->own_ns += times.own_ns;
}

/* Whatever was open since `busy_until` is still in the machine, so that time is one interval.
 * Returns its length, and leaves `until` at its end. */
static uint64_t unclaimed(const struct hpu_machine *machine, uint64_t *until)
{
    uint64_t from = HPU_NONE;

    *until = machine->busy_until;
    HPU_EACH_SLOT (slot, machine) {
        const struct hpu_iop *iop = &machine->iops[slot];

        if (iop->start == HPU_NONE || iop->end <= machine->busy_until)
            continue;
        from = HPU_MIN(from, HPU_MAX(iop->start, machine->busy_until));
        *until = HPU_MAX(*until, hpu_iop_latest(iop));
    }
    return *until - HPU_MIN(from, *until);
}

double hpu_activity_busy_ns(const struct hpu_activity *activity, const struct hpu_machine *machine,
                            const struct hpu_params *params)
{
    return activity->busy_ns + hpu_cycles_ns(unclaimed(machine, &(uint64_t){0}), params);
}

void hpu_activity_add_batch(struct hpu_activity *activity, const struct hpu_batch *batch,
                            const struct hpu_params *params)
{
    if (batch->start == HPU_NONE) {
        const uint64_t opened = HPU_MIN(hpu_batch_opened(batch), batch->first_retire);

        activity->unknown_ns += hpu_cycles_ns(batch->first_retire - opened, params);
        return;
    }

    const uint64_t service = hpu_batch_service(batch);
    const uint64_t useful = hpu_useful_cycles(service, batch->size, params->batch_capacity);
    activity->timeout_lost_ns += hpu_cycles_ns(hpu_batch_timeout_lost(batch), params);
    activity->useful_ns += hpu_cycles_ns(useful, params);
    activity->empty_ns += hpu_cycles_ns(service - useful, params);
}

/* The latest cycles, which a batch that has yet to close may turn out to have had. */
static uint64_t unsettled(const struct hpu_machine *machine)
{
    const struct hpu_queue *queue = &machine->queues[HPU_UNIT_PBS];
    const struct hpu_batch *open = &machine->batch;

    if (open->size == 0 && hpu_queue_length(queue) == 0)
        return 0;

    const struct hpu_batch next = {.free = open->free,
                                   .first_issue = open->size ? open->first_issue
                                                             : hpu_queue_at(queue, 0)->issued};
    return machine->time - HPU_MIN(hpu_batch_opened(&next), machine->time);
}

/* Lost events can make a batch reach back further than was thought, and the counter then rests. */
void hpu_activity_settle(struct hpu_activity *activity, const struct hpu_machine *machine,
                         const struct hpu_params *params)
{
    const double others_ns = activity->timeout_lost_ns + activity->empty_ns + activity->useful_ns +
                             activity->unknown_ns + hpu_cycles_ns(unsettled(machine), params);

    activity->waiting_ns =
        HPU_MAX(activity->waiting_ns, hpu_activity_busy_ns(activity, machine, params) - others_ns);
}

double hpu_activity_use_ns(const struct hpu_activity *activity, enum hpu_use use)
{
    return (double[HPU_USES]){[HPU_USE_TIMEOUT] = activity->timeout_lost_ns,
                              [HPU_USE_WAITING] = activity->waiting_ns,
                              [HPU_USE_EMPTY] = activity->empty_ns,
                              [HPU_USE_USEFUL] = activity->useful_ns,
                              [HPU_USE_UNKNOWN] = activity->unknown_ns}[use];
}

uint64_t hpu_activity_claim(struct hpu_activity *activity, struct hpu_machine *machine,
                            const struct hpu_params *params)
{
    uint64_t until;
    const uint64_t cycles = unclaimed(machine, &until);

    activity->busy_ns += hpu_cycles_ns(cycles, params);
    machine->busy_until = until;
    hpu_activity_settle(activity, machine, params);
    return cycles;
}

/* An IOp that overtakes others has busy time from outside its own span. That part is left to the
 * first of them to end. */
static void share_busy_time(struct hpu_machine *machine, struct hpu_iop *iop)
{
    const uint64_t to = iop->end == HPU_NONE ? machine->busy_until : iop->end;
    const uint64_t from = to - HPU_MIN(iop->busy, to), inherited = iop->own;
    const uint64_t last = HPU_MIN(HPU_MAX(hpu_iop_latest(iop), from), to);
    const uint64_t start = HPU_MIN(HPU_MAX(iop->start, from), last);

    if (iop->has_own)
        return;
    iop->own += last - start;
    iop->has_own = true;
    HPU_EACH_SLOT (slot, machine) {
        struct hpu_iop *other = &machine->iops[slot];

        if (!other->has_own)
            other->own += hpu_overlap(other->start, other->end, from, start) +
                          hpu_overlap(other->start, other->end, last, to) -
                          HPU_MIN(other->own, inherited);
    }
}

void hpu_activity_find_own(struct hpu_machine *machine, unsigned slot)
{
    struct hpu_iop *iop = &machine->iops[slot], *held = &machine->iops[machine->batch.slot];

    /* The one that an open batch counts for is reported after those that end later. */
    if (machine->batch.slot && held->end < iop->end && !held->unplaced)
        share_busy_time(machine, held);
    share_busy_time(machine, iop);
}

static void pack_spans(struct hpu_buf *buf, const struct hpu_labelled_spans *spans)
{
    hpu_pack_array(buf, spans->count);
    for (const struct hpu_span_row *row = spans->rows; row < spans->rows + spans->count; row++) {
        struct hpu_map entry = hpu_pack_map(buf);

        hpu_map_text(entry, "label", row->label);
        hpu_pack_double(hpu_map_key(entry, "sum_ns"), row->sum_ns);
        hpu_pack_double(hpu_map_key(entry, "own_ns"), row->own_ns);
        hpu_pack_uints(hpu_map_key(entry, "counts"), row->counts, HPU_COUNT(row->counts));
    }
}

void hpu_activity_pack(struct hpu_buf *buf, const struct hpu_activity *activity)
{
    struct hpu_map map = hpu_pack_map(buf);

    hpu_pack_double(hpu_map_key(map, "busy_ns"), activity->busy_ns);
    hpu_pack_double(hpu_map_key(map, "timeout_lost_ns"), activity->timeout_lost_ns);
    hpu_pack_double(hpu_map_key(map, "waiting_ns"), activity->waiting_ns);
    hpu_pack_double(hpu_map_key(map, "empty_ns"), activity->empty_ns);
    hpu_pack_double(hpu_map_key(map, "useful_ns"), activity->useful_ns);
    hpu_pack_double(hpu_map_key(map, "unknown_ns"), activity->unknown_ns);
    pack_spans(hpu_map_key(map, "spans"), &activity->spans);
    if (activity->stopped_at == 0)
        return;
    hpu_map_uint(map, "stopped_at", activity->stopped_at);
    pack_spans(hpu_map_key(map, "named"), &activity->named);
}

static int unpack_spans(const msgpack_object *map, const char *key,
                        struct hpu_labelled_spans *spans, struct hpu_error *err)
{
    msgpack_object_array entries = {0};

    if (hpu_get_array(map, key, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.size; i++) {
        char label[HPU_LABEL_SIZE] = "";

        if (hpu_get_string(&entries.ptr[i], "label", label, sizeof label, err) < 0)
            return -1;

        struct hpu_span_row *row = row_of(spans, label);
        if (hpu_get_double(&entries.ptr[i], "sum_ns", &row->sum_ns, err) < 0 ||
            hpu_get_double(&entries.ptr[i], "own_ns", &row->own_ns, err) < 0 ||
            !hpu_unpack_uints(hpu_get(&entries.ptr[i], "counts"), row->counts,
                              HPU_COUNT(row->counts)))
            return hpu_fail(err, "entry %zu of '%s' is malformed", i, key);
    }
    return 0;
}

int hpu_activity_unpack(const msgpack_object *map, struct hpu_activity *activity,
                        struct hpu_error *err)
{
    if (hpu_get_double(map, "busy_ns", &activity->busy_ns, err) < 0 ||
        hpu_get_double(map, "timeout_lost_ns", &activity->timeout_lost_ns, err) < 0 ||
        hpu_get_double(map, "waiting_ns", &activity->waiting_ns, err) < 0 ||
        hpu_get_double(map, "empty_ns", &activity->empty_ns, err) < 0 ||
        hpu_get_double(map, "useful_ns", &activity->useful_ns, err) < 0 ||
        hpu_get_double(map, "unknown_ns", &activity->unknown_ns, err) < 0 ||
        hpu_get_uint(map, "stopped_at", &activity->stopped_at, err) < 0 ||
        unpack_spans(map, "named", &activity->named, err) < 0)
        return -1;
    if (map && !hpu_get(map, "useful_ns")) /* Release 1.1 did not divide the rest. */
        activity->unknown_ns = fmax(activity->busy_ns - activity->timeout_lost_ns, 0);
    return unpack_spans(map, "spans", &activity->spans, err);
}
