/* One loop serves all layouts. It is inlined for each, so that the bit positions are constants, and
 * its only branches are those that a trace almost never takes. */
#include "clients/feed/events/layout.h"

#include <string.h>

#include "hpu/program/insn.h"

#define RECORDS_JUDGED 256
#define CONVINCING_RUN 8

enum { PDG = 1, RD_PDG = 2, VLD = 4 };
enum { CMD_RD_UNLOCK = 1, CMD_RETIRE, CMD_REFILL, CMD_ISSUE };

struct fields {
    uint64_t padding;
    uint64_t cmd, state, sync_id, word, counter, pe_reserved;
};

HPU_INLINE uint64_t quadword(const uint8_t *record, size_t index)
{
    uint64_t value;

    memcpy(&value, record + 8 * index, sizeof value);
    return value;
}

/* P21 and P28 differ by the seven bits of issue_lock, which precede sync_id. */
HPU_INLINE struct fields split_packed(uint64_t low, uint64_t high, unsigned shift)
{
    return (struct fields){.pe_reserved = low & 0x3ff,
                           .state = low >> 10 & 7,
                           .sync_id = low >> (27 + shift) & 15,
                           .cmd = low >> (31 + shift) & 7,
                           .word = (uint32_t)(low >> (34 + shift) | high << (30 - shift)),
                           .counter = (uint32_t)(high >> (2 + shift)),
                           .padding = high >> (34 + shift)};
}

HPU_INLINE struct fields split(enum hpu_layout layout, const uint8_t *record)
{
    uint64_t low = quadword(record, 0), high = quadword(record, 1);
    struct fields fields = {.word = (uint32_t)high, .counter = high >> 32};

    if (layout == HPU_LAYOUT_B16) {
        fields.pe_reserved = (uint16_t)low;
        fields.state = record[2];
        fields.cmd = record[3];
        fields.sync_id = record[7];
        fields.padding = fields.state >> 3;
    } else if (layout == HPU_LAYOUT_W32) {
        fields.state = record[19] >> 2 & 7;
        fields.cmd = record[19] >> 5;
        fields.sync_id = record[4];
        fields.padding = (uint32_t)low | (quadword(record, 2) & 0x3ffffff);
    } else {
        fields = split_packed(low, high, layout == HPU_LAYOUT_P28 ? 7 : 0);
    }
    return fields;
}

HPU_INLINE bool is_event(struct fields fields)
{
    return (fields.padding | (fields.cmd - 1) >> 2) == 0;
}

/* What a command and a state make of an event's second half: word, kind, flags and sync_id. */
struct shape {
    uint64_t keep, set;
};

#define VALID(kind)                        \
    {                                      \
        UINT64_MAX, (uint64_t)(kind) << 32 \
    }
#define STALE                                                  \
    {                                                          \
        0, (uint64_t)(HPU_REFILL | HPU_EVENT_STALE << 8) << 32 \
    }
#define ANY_STATE(kind)                                                                            \
    {                                                                                              \
        VALID(kind), VALID(kind), VALID(kind), VALID(kind), VALID(kind), VALID(kind), VALID(kind), \
            VALID(kind)                                                                            \
    }

static const struct shape shapes[5][8] = {
    [CMD_RD_UNLOCK] = ANY_STATE(HPU_RD_UNLOCK),
    [CMD_RETIRE] = ANY_STATE(HPU_RETIRE),
    [CMD_REFILL] = {STALE, STALE, STALE, STALE, VALID(HPU_REFILL), VALID(HPU_REFILL),
                    VALID(HPU_REFILL), VALID(HPU_REFILL)},
    [CMD_ISSUE] = ANY_STATE(HPU_ISSUE),
};

static bool is_doubtful(const struct hpu_event *event)
{
    return hpu_insn_opcode(event->word) == HPU_OP_SYNC_17 && event->kind == HPU_ISSUE &&
           hpu_insn_get(event->word, HPU_FIELD_SYNC_INNER) !=
               hpu_insn_get(event->word, HPU_FIELD_SYNC2_INNER);
}

/* Flags the last of the events, a SYNC, and the earlier ones too if it settles their format. */
static __attribute__((noinline)) void flag_sync(struct hpu_decoder *decoder,
                                                struct hpu_event *events, size_t count)
{
    bool known = decoder->sync_format;

    hpu_sync_guess(decoder, &events[count - 1]);
    if (known || !decoder->sync_format)
        return;
    for (size_t i = 0; i < count - 1; i++)
        decoder->doubtful_syncs -= is_doubtful(&events[i]);
    hpu_sync_apply(events, count, decoder->sync_format);
}

static bool retires_pbs(const struct hpu_event *event)
{
    return event->kind == HPU_RETIRE && hpu_insn_unit(event->word) == HPU_UNIT_PBS;
}

void hpu_flag_ipip(struct hpu_event *events, size_t count)
{
    if (!retires_pbs(&events[count - 1]))
        return;
    while (count-- > 0 && !(events[count].flags & HPU_EVENT_IPIP) &&
           (events[count].kind != HPU_ISSUE || hpu_insn_unit(events[count].word) != HPU_UNIT_SYNC))
        events[count].flags |= retires_pbs(&events[count]) ? HPU_EVENT_IPIP : 0;
}

HPU_INLINE size_t decode_as(enum hpu_layout layout, struct hpu_decoder *decoder,
                            const uint8_t *records, size_t count, struct hpu_event *out)
{
    uint64_t time = decoder->time;
    size_t done = 0;

    for (; done < count; done++) {
        struct fields fields = split(layout, records + done * hpu_layout_stride(layout));

        if (HPU_UNLIKELY(!is_event(fields)))
            break;

        const struct shape *shape = &shapes[fields.cmd][fields.state];
        uint64_t rest = ((fields.word | fields.sync_id << 48) & shape->keep) | shape->set;

        out[done].time = time = hpu_unwrap_time(time, (uint32_t)fields.counter);
        memcpy((char *)&out[done] + offsetof(struct hpu_event, word), &rest, sizeof rest);
        if (HPU_UNLIKELY(hpu_insn_opcode((uint32_t)rest) == HPU_OP_SYNC_17))
            flag_sync(decoder, out, done + 1);
        if (HPU_UNLIKELY(fields.pe_reserved))
            hpu_flag_ipip(out, done + 1);
    }
    decoder->time = time;
    return done;
}

size_t hpu_decode(struct hpu_decoder *decoder, const uint8_t *records, size_t count,
                  struct hpu_event *out)
{
    switch (decoder->layout) {
    case HPU_LAYOUT_P21:
        return decode_as(HPU_LAYOUT_P21, decoder, records, count, out);
    case HPU_LAYOUT_P28:
        return decode_as(HPU_LAYOUT_P28, decoder, records, count, out);
    case HPU_LAYOUT_B16:
        return decode_as(HPU_LAYOUT_B16, decoder, records, count, out);
    default:
        return decode_as(HPU_LAYOUT_W32, decoder, records, count, out);
    }
}

const char *hpu_layout_name(enum hpu_layout layout)
{
    static const char *const names[HPU_LAYOUTS] = {"P21", "P28", "B16", "W32"};

    return names[layout];
}

/* A packed record has little padding to go by, so its state must also suit its command. */
static bool fits(enum hpu_layout layout, const uint8_t *record)
{
    struct fields fields = split(layout, record);

    if (!is_event(fields) || layout > HPU_LAYOUT_P28)
        return is_event(fields);
    if (fields.cmd == CMD_REFILL)
        return !(fields.state & VLD) || (fields.state & RD_PDG);
    return (fields.state & VLD) && (fields.state & (fields.cmd == CMD_ISSUE ? RD_PDG : PDG));
}

/* The share of written records that fit, or 0 if that is too few to trust. A ring that has not been
 * filled may hold anything after a good start. */
static double score(enum hpu_layout layout, const uint8_t *bytes, size_t size)
{
    size_t stride = hpu_layout_stride(layout), judged = 0, passed = 0, opening_run = 0;

    for (size_t at = 0; at + stride <= size && judged < RECORDS_JUDGED; at += stride) {
        if (hpu_layout_is_unwritten(bytes + at, stride))
            continue;
        passed += fits(layout, bytes + at);
        opening_run += passed == ++judged;
    }
    return 2 * passed > judged || opening_run >= CONVINCING_RUN ? (double)passed / (double)judged
                                                                : 0;
}

enum hpu_layout hpu_layout_detect(const uint8_t *bytes, size_t size)
{
    enum hpu_layout best = HPU_LAYOUTS;
    double best_score = 0;

    for (enum hpu_layout layout = 0; layout < HPU_LAYOUTS; layout++) {
        double share = score(layout, bytes, size);

        if (share > best_score) {
            best = layout;
            best_score = share;
        }
    }
    return best;
}

/* 1.7 leaves the lowest bits unused, and its successor the middle ones and the top one. Only an
 * inner SYNC has a flag, so 1.7's flag without its inner bit is the successor's odd iid. And iids
 * count up by one. */
static enum hpu_sync_format sync_evidence(uint32_t word, uint32_t previous)
{
    if (hpu_insn_get(word, HPU_FIELD_SYNC_UNUSED))
        return HPU_SYNC_V2;
    if (hpu_insn_get(word, HPU_FIELD_SYNC2_UNUSED) || hpu_insn_get(word, HPU_FIELD_SYNC2_TOP) ||
        word - previous == hpu_insn_set(0, HPU_FIELD_SYNC_IID, 1))
        return HPU_SYNC_17;
    return hpu_insn_get(word, HPU_FIELD_SYNC_FLAG) && !hpu_insn_get(word, HPU_FIELD_SYNC_INNER)
               ? HPU_SYNC_V2
               : HPU_SYNC_UNKNOWN;
}

void hpu_sync_guess(struct hpu_decoder *decoder, struct hpu_event *sync)
{
    if (!decoder->sync_format)
        decoder->sync_format = sync_evidence(sync->word, decoder->last_sync);
    decoder->last_sync = sync->word;
    decoder->doubtful_syncs += !decoder->sync_format && is_doubtful(sync);
    sync->flags = hpu_sync_flags(sync->word, decoder->sync_format);
}

uint8_t hpu_sync_flags(uint32_t word, enum hpu_sync_format format)
{
    if (format == HPU_SYNC_V2)
        return HPU_EVENT_SYNC_V2 |
               (hpu_insn_get(word, HPU_FIELD_SYNC2_INNER) ? HPU_EVENT_INNER : 0);
    return hpu_insn_get(word, HPU_FIELD_SYNC_INNER) ? HPU_EVENT_INNER : 0;
}

void hpu_sync_apply(struct hpu_event *events, size_t count, enum hpu_sync_format format)
{
    for (struct hpu_event *event = events; event < events + count; event++)
        if (hpu_insn_opcode(event->word) == HPU_OP_SYNC_17)
            event->flags = hpu_sync_flags(event->word, format);
}
