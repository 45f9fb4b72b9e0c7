#include "daemon/explain/lineup.h"

#include "daemon/explain/dataflow.h"

/* A kind of the stream in hand. Its name is "L" and its label, or "F" and its fingerprint. */
struct own_kind {
    struct hpu_median median;
    uint64_t fingerprint;
    bool varied; /* Its runs have several fingerprints. */
    bool placed;
};

void hpu_lineup_init(struct hpu_lineup *lineup, size_t streams)
{
    *lineup = (struct hpu_lineup){streams, .own = {sizeof(struct own_kind), HPU_KIND_LIMIT}};
}

void hpu_lineup_fini(struct hpu_lineup *lineup)
{
    for (size_t i = 0; i < lineup->count; i++)
        free(lineup->kinds[i].medians);
    free(lineup->kinds);
}

void hpu_lineup_add(struct hpu_lineup *lineup, const struct hpu_iop *iop, uint64_t fingerprint,
                    const struct hpu_budget *budget)
{
    char name[1 + HPU_LABEL_SIZE] = {*iop->label ? 'L' : 'F'};

    if (!hpu_iop_complete(iop))
        return;
    if (*iop->label) {
        stpcpy(name + 1, iop->label);
    } else if (!hpu_fingerprint_text(fingerprint, name + 1)) {
        lineup->nameless++;
        return;
    }

    struct own_kind *own = hpu_roster_get(&lineup->own, name);
    if (!own) {
        lineup->crowded_out++;
        return;
    }
    if (own->median.total == 0 || own->fingerprint == HPU_NONE)
        own->fingerprint = fingerprint;
    own->varied |= fingerprint != HPU_NONE && fingerprint != own->fingerprint;
    hpu_median_add(&own->median, hpu_iop_span(iop), budget);
}

enum pass { BY_LABEL, BY_FINGERPRINT, AS_NEW, PASSES };

static struct hpu_kind *new_kind(struct hpu_lineup *lineup)
{
    if (lineup->count == HPU_KIND_LIMIT)
        return NULL;
    lineup->kinds =
        hpu_grow(lineup->kinds, &lineup->capacity, lineup->count + 1, sizeof *lineup->kinds);
    lineup->kinds[lineup->count] =
        (struct hpu_kind){"", HPU_NONE, hpu_alloc(lineup->streams, sizeof(struct hpu_run))};
    return &lineup->kinds[lineup->count++];
}

static struct hpu_kind *find_kind(struct hpu_lineup *lineup, enum pass pass, const char *label,
                                  uint64_t fingerprint)
{
    if (pass == AS_NEW)
        return new_kind(lineup);
    if (pass == BY_LABEL ? !*label : fingerprint == HPU_NONE)
        return NULL;
    for (size_t i = 0; i < lineup->count; i++) {
        struct hpu_kind *kind = &lineup->kinds[i];

        if ((pass == BY_LABEL ? strcmp(kind->label, label) == 0
                              : kind->fingerprint == fingerprint) &&
            kind->medians[lineup->stream].weight == 0)
            return kind;
    }
    return NULL;
}

static void place(struct hpu_lineup *lineup, struct own_kind *own, enum pass pass)
{
    const char *name = hpu_roster_name(&lineup->own, own), *label = *name == 'L' ? name + 1 : "";
    uint64_t fingerprint = own->varied ? HPU_NONE : own->fingerprint;
    struct hpu_kind *kind = own->placed ? NULL : find_kind(lineup, pass, label, fingerprint);

    if (!kind)
        return;
    if (!*kind->label)
        stpcpy(kind->label, label);
    if (kind->fingerprint == HPU_NONE)
        kind->fingerprint = fingerprint;
    kind->medians[lineup->stream] = hpu_median_run(&own->median);
    lineup->approximate += own->median.coarseness > 0;
    own->placed = true;
}

void hpu_lineup_end_stream(struct hpu_lineup *lineup)
{
    for (enum pass pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < lineup->own.count; i++)
            place(lineup, lineup->own.items[i], pass);
    for (size_t i = 0; i < lineup->own.count; i++) {
        struct own_kind *own = lineup->own.items[i];

        lineup->crowded_out += own->placed ? 0 : own->median.total;
        hpu_median_fini(&own->median);
    }
    hpu_roster_fini(&lineup->own);
    lineup->stream++;
}

bool hpu_lineup_is_common(const struct hpu_lineup *lineup, const struct hpu_kind *kind)
{
    for (size_t stream = 0; stream < lineup->streams; stream++)
        if (kind->medians[stream].weight == 0)
            return false;
    return true;
}
