#include "daemon/history/own_time.h"

/* Pieces that one IOp may wait for. Past this, it is taken to hang. */
#define HELD_LIMIT 4096
#define RING 16

static uint64_t moment_in(const struct hpu_held_time *piece, uint64_t cycle)
{
    return piece->from_ns + (uint64_t)((unsigned __int128)(piece->to_ns - piece->from_ns) *
                                       (cycle - piece->from) / (piece->to - piece->from));
}

/* The index of the first piece that ends after `cycle`. */
static size_t first_after(const struct hpu_own_time *own_time, uint64_t cycle)
{
    size_t at = own_time->count;

    while (at > 0 && own_time->held[at - 1].to > cycle)
        at--;
    return at;
}

void hpu_own_time_claim(struct hpu_own_time *own_time, const struct hpu_iop_record *record)
{
    const uint64_t start = record->iop.start;

    for (size_t at = record->lost ? 0 : first_after(own_time, record->busy_to);
         at > 0 && own_time->held[at - 1].to > start; at--) {
        struct hpu_held_time *piece = &own_time->held[at - 1];
        const uint64_t from = HPU_MAX(piece->from, start), from_ns = moment_in(piece, from);

        own_time->visit(own_time->context, hpu_record_kind(record), from_ns, piece->to_ns);
        piece->to = from;
        piece->to_ns = from_ns;
        if (piece->from == from)
            memmove(piece, piece + 1, (own_time->count-- - at) * sizeof *piece);
    }
}

static void hold(struct hpu_own_time *own_time, struct hpu_held_time piece)
{
    if (own_time->count == HELD_LIMIT)
        hpu_own_time_give_up(own_time);

    const size_t at = first_after(own_time, piece.to);
    own_time->held =
        hpu_grow(own_time->held, &own_time->capacity, own_time->count + 1, sizeof piece);
    memmove(own_time->held + at + 1, own_time->held + at, (own_time->count++ - at) * sizeof piece);
    own_time->held[at] = piece;
}

/* Lets those that `record` overtook have their time, if they came before it. */
static void claim_for_earlier(struct hpu_own_time *own_time, const struct hpu_iop_record *record)
{
    const size_t count = own_time->overtaken_count;

    for (size_t i = count - HPU_MIN(count, RING); i < count; i++) {
        const struct hpu_iop_record *earlier = &own_time->overtaken[i % RING];

        if (earlier->busy_to > record->busy_to && earlier->end_position > record->iop.position)
            hpu_own_time_claim(own_time, earlier);
    }
}

void hpu_own_time_add(struct hpu_own_time *own_time, const struct hpu_iop_record *record,
                      struct hpu_busy_moments moments)
{
    const uint64_t to_ns = HPU_MAX(moments.to_ns, moments.from_ns);
    const uint64_t start_ns = HPU_MIN(HPU_MAX(moments.start_ns, moments.from_ns), to_ns);

    hpu_own_time_claim(own_time, record);
    own_time->visit(own_time->context, hpu_record_kind(record), start_ns, to_ns);
    if (hpu_record_overtakes(record)) {
        hold(own_time, (struct hpu_held_time){.from = record->busy_from,
                                              .to = hpu_record_own_from(record),
                                              .from_ns = moments.from_ns,
                                              .to_ns = start_ns});
        claim_for_earlier(own_time, record);
    }
    if (hpu_record_was_overtaken(record)) {
        if (!own_time->overtaken)
            own_time->overtaken = hpu_alloc(RING, sizeof *record);
        own_time->overtaken[own_time->overtaken_count++ % RING] = *record;
    }
}

void hpu_own_time_give_up(struct hpu_own_time *own_time)
{
    for (size_t i = 0; i < own_time->count; i++)
        own_time->visit(own_time->context, HPU_NO_KIND, own_time->held[i].from_ns,
                        own_time->held[i].to_ns);
    own_time->count = 0;
}

void hpu_own_time_fini(struct hpu_own_time *own_time)
{
    hpu_free(own_time->held);
    hpu_free(own_time->overtaken);
    *own_time = (struct hpu_own_time){0};
}
