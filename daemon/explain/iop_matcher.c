#include "daemon/explain/iop_matcher.h"

#include "base/sort.h"
#include "daemon/spans/sparse_histogram.h"
#include "hpu/program/dataflow.h"

/* A kind of the stream in hand. Its name is "L" and its label, or "F" and its fingerprint. */
struct own_kind {
    struct hpu_median median;
    struct hpu_kind_runs runs;
    uint64_t fingerprint;
    bool varied; /* Its runs have several fingerprints. */
    bool placed;
};

void hpu_iop_matcher_init(struct hpu_iop_matcher *matcher, size_t streams, unsigned percent,
                          bool by_order)
{
    *matcher = (struct hpu_iop_matcher){.streams = streams,
                                        .percent = percent,
                                        .by_order = by_order,
                                        .own = {.item_size = sizeof(struct own_kind)}};
}

void hpu_iop_matcher_fini(struct hpu_iop_matcher *matcher)
{
    for (size_t i = 0; i < matcher->count; i++)
        hpu_free(matcher->kinds[i].runs);
    hpu_free(matcher->kinds);
}

static void count_run(struct hpu_kind_runs *runs, const struct hpu_run *run)
{
    runs->own_sum = hpu_add_times(runs->own_sum, run->own);
    runs->overlapped += run->own < run->span;
}

static void list(struct hpu_iop_matcher *matcher, const struct hpu_iop *iop, uint64_t fingerprint,
                 const struct hpu_run *run)
{
    struct hpu_kind_runs listed = {.median = *run, .fingerprint = fingerprint};

    count_run(&listed, run);
    stpcpy(listed.label, iop->label);
    if (matcher->listed.size < HPU_PAIR_LIMIT * sizeof listed)
        hpu_buf_append(&matcher->listed, &listed, sizeof listed);
    else
        matcher->crowded_out++;
}

void hpu_iop_matcher_add(struct hpu_iop_matcher *matcher, const struct hpu_iop *iop,
                         uint64_t fingerprint, uint64_t own_time, const struct hpu_budget *budget)
{
    char name[1 + HPU_LABEL_SIZE] = {*iop->label ? 'L' : 'F'};
    struct hpu_run run = {.own = own_time,
                          .span = hpu_iop_span(iop),
                          .weight = hpu_iop_complete(iop),
                          .iop = iop->number,
                          .instructions = iop->instructions,
                          .pbs = iop->pbs,
                          .batches = iop->batches,
                          .timeouts = iop->timeouts};

    memcpy(run.parts, budget->parts, sizeof run.parts);
    matcher->incomplete += !hpu_iop_complete(iop);
    if (matcher->by_order)
        list(matcher, iop, fingerprint, &run);
    if (matcher->by_order || !hpu_iop_complete(iop))
        return;
    if (*iop->label) {
        stpcpy(name + 1, iop->label);
    } else if (!hpu_fingerprint_text(fingerprint, name + 1)) {
        matcher->nameless++;
        return;
    }

    struct own_kind *own = hpu_text_table_get(&matcher->own, hpu_text_of(name), HPU_KIND_LIMIT);
    if (!own) {
        matcher->crowded_out++;
        return;
    }
    if (own->median.total == 0 || own->fingerprint == HPU_NONE)
        own->fingerprint = fingerprint;
    own->varied |= fingerprint != HPU_NONE && fingerprint != own->fingerprint;
    hpu_median_add(&own->median, &run);
    count_run(&own->runs, &run);
}

enum pass { BY_LABEL, BY_FINGERPRINT, AS_NEW, PASSES };

static struct hpu_kind *new_kind(struct hpu_iop_matcher *matcher)
{
    if (matcher->count == HPU_KIND_LIMIT && !matcher->by_order)
        return NULL;
    matcher->kinds =
        hpu_grow(matcher->kinds, &matcher->capacity, matcher->count + 1, sizeof *matcher->kinds);
    matcher->kinds[matcher->count] = (struct hpu_kind){
        .fingerprint = HPU_NONE, .runs = hpu_alloc(matcher->streams, sizeof(struct hpu_kind_runs))};
    return &matcher->kinds[matcher->count++];
}

static struct hpu_kind *find_kind(struct hpu_iop_matcher *matcher, enum pass pass,
                                  const char *label, uint64_t fingerprint)
{
    if (pass == AS_NEW)
        return new_kind(matcher);
    if (pass == BY_LABEL ? !*label : fingerprint == HPU_NONE)
        return NULL;
    for (size_t i = 0; i < matcher->count; i++) {
        struct hpu_kind *kind = &matcher->kinds[i];

        if ((pass == BY_LABEL ? strcmp(kind->label, label) == 0
                              : kind->fingerprint == fingerprint) &&
            kind->runs[matcher->stream].median.weight == 0)
            return kind;
    }
    return NULL;
}

static void fill(struct hpu_iop_matcher *matcher, struct hpu_kind *kind,
                 const struct hpu_kind_runs *runs)
{
    if (!*kind->label)
        stpcpy(kind->label, runs->label);
    if (kind->fingerprint == HPU_NONE)
        kind->fingerprint = runs->fingerprint;
    kind->runs[matcher->stream] = *runs;
}

static int by_number(const void *left, const void *right)
{
    const struct hpu_kind_runs *a = left, *b = right;

    return HPU_ORDER(a->median.iop, b->median.iop);
}

/* Queued IOps may end in another order than they entered. */
static void place_in_order(struct hpu_iop_matcher *matcher)
{
    struct hpu_kind_runs *all = (struct hpu_kind_runs *)matcher->listed.data;
    const size_t count = matcher->listed.size / sizeof *all;

    hpu_sort(all, count, sizeof *all, by_number);
    for (size_t i = 0; i < count; i++)
        fill(matcher, i < matcher->count ? &matcher->kinds[i] : new_kind(matcher), &all[i]);
    hpu_buf_fini(&matcher->listed);
}

static void place(struct hpu_iop_matcher *matcher, uint32_t id, enum pass pass)
{
    struct own_kind *own = hpu_text_table_item(&matcher->own, id);
    const char *name = hpu_text_table_text(&matcher->own, id).data,
               *label = *name == 'L' ? name + 1 : "";
    uint64_t fingerprint = own->varied ? HPU_NONE : own->fingerprint;
    struct hpu_kind *kind = own->placed ? NULL : find_kind(matcher, pass, label, fingerprint);

    if (!kind)
        return;
    own->runs.median = hpu_median_run(&own->median, matcher->percent);
    own->runs.fingerprint = fingerprint;
    stpcpy(own->runs.label, label);
    fill(matcher, kind, &own->runs);
    matcher->approximate += own->median.coarseness > 0 && matcher->percent < 100;
    own->placed = true;
}

void hpu_iop_matcher_end_stream(struct hpu_iop_matcher *matcher)
{
    place_in_order(matcher);
    for (enum pass pass = 0; pass < PASSES; pass++)
        for (uint32_t id = 1; id <= matcher->own.count; id++)
            place(matcher, id, pass);
    for (uint32_t id = 1; id <= matcher->own.count; id++) {
        struct own_kind *own = hpu_text_table_item(&matcher->own, id);

        matcher->crowded_out += own->placed ? 0 : own->median.total;
        hpu_median_fini(&own->median);
    }
    hpu_text_table_fini(&matcher->own);
    matcher->stream++;
}

bool hpu_iop_matcher_is_common(const struct hpu_iop_matcher *matcher, const struct hpu_kind *kind)
{
    for (size_t stream = 0; stream < matcher->streams; stream++)
        if (kind->runs[stream].median.weight == 0)
            return false;
    return true;
}

bool hpu_iop_matcher_overlaps(const struct hpu_iop_matcher *matcher, size_t stream)
{
    for (size_t i = 0; i < matcher->count; i++) {
        const struct hpu_kind_runs *runs = &matcher->kinds[i].runs[stream];

        if (runs->overlapped > 0 && runs->overlapped * 10 >= runs->median.weight)
            return true;
    }
    return false;
}
