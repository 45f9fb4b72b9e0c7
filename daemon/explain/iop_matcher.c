#include "daemon/explain/iop_matcher.h"

#include "hpu/dataflow.h"

/* A kind of the stream in hand. Its name is "L" and its label, or "F" and its fingerprint. */
struct own_kind {
    struct hpu_median median;
    uint64_t fingerprint;
    bool varied; /* Its runs have several fingerprints. */
    bool placed;
};

void hpu_iop_matcher_init(struct hpu_iop_matcher *matcher, size_t streams)
{
    *matcher = (struct hpu_iop_matcher){streams, .own = {sizeof(struct own_kind)}};
}

void hpu_iop_matcher_fini(struct hpu_iop_matcher *matcher)
{
    for (size_t i = 0; i < matcher->count; i++)
        free(matcher->kinds[i].medians);
    free(matcher->kinds);
}

void hpu_iop_matcher_add(struct hpu_iop_matcher *matcher, const struct hpu_iop *iop,
                         uint64_t fingerprint, const struct hpu_budget *budget)
{
    char name[1 + HPU_LABEL_SIZE] = {*iop->label ? 'L' : 'F'};

    if (!hpu_iop_complete(iop))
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
    hpu_median_add(&own->median, hpu_iop_span(iop), budget);
}

enum pass { BY_LABEL, BY_FINGERPRINT, AS_NEW, PASSES };

static struct hpu_kind *new_kind(struct hpu_iop_matcher *matcher)
{
    if (matcher->count == HPU_KIND_LIMIT)
        return NULL;
    matcher->kinds =
        hpu_grow(matcher->kinds, &matcher->capacity, matcher->count + 1, sizeof *matcher->kinds);
    matcher->kinds[matcher->count] =
        (struct hpu_kind){"", HPU_NONE, hpu_alloc(matcher->streams, sizeof(struct hpu_run))};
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
            kind->medians[matcher->stream].weight == 0)
            return kind;
    }
    return NULL;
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
    if (!*kind->label)
        stpcpy(kind->label, label);
    if (kind->fingerprint == HPU_NONE)
        kind->fingerprint = fingerprint;
    kind->medians[matcher->stream] = hpu_median_run(&own->median);
    matcher->approximate += own->median.coarseness > 0;
    own->placed = true;
}

void hpu_iop_matcher_end_stream(struct hpu_iop_matcher *matcher)
{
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
        if (kind->medians[stream].weight == 0)
            return false;
    return true;
}
