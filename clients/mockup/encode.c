#include "clients/mockup/encode.h"

#include "clients/mockup/dialect.h"
#include "hpu/program/insn.h"

#define BOARD_SYNC 0x4000ffffU

const char *const hpu_encoding_names[HPU_ENCODINGS + 1] = {"b16", "p21", "p28", "w32", "hex",
                                                           "h0",  "h1",  "h2",  "m"};

/* Each field's lowest bit. The three flags are neighbours: pdg, rd_pdg, vld. */
struct layout {
    size_t stride;
    unsigned flags, sync_id, cmd, word, time;
};

static const struct layout layouts[HPU_ENCODINGS] = {
    [HPU_ENCODE_B16] =
        {.stride = 16, .flags = 16, .cmd = 24, .sync_id = 56, .word = 64, .time = 96},
    [HPU_ENCODE_P21] =
        {.stride = 16, .flags = 10, .sync_id = 27, .cmd = 31, .word = 34, .time = 66},
    [HPU_ENCODE_P28] =
        {.stride = 16, .flags = 10, .sync_id = 34, .cmd = 38, .word = 41, .time = 73},
    [HPU_ENCODE_W32] =
        {.stride = 32, .sync_id = 32, .word = 64, .time = 96, .flags = 154, .cmd = 157},
};

int hpu_parse_encoding(const char *text, void *target, struct hpu_error *err)
{
    int index = hpu_parse_choice(text, hpu_encoding_names, err);

    if (index < 0)
        return -1;
    *(enum hpu_record_layout *)target = (enum hpu_record_layout)index;
    return 0;
}

size_t hpu_encoding_stride(enum hpu_record_layout encoding)
{
    return layouts[encoding].stride;
}

/* Those of the boards of tfhe-rs 1.6 and earlier. */
static bool is_early(enum hpu_record_layout encoding)
{
    return encoding == HPU_ENCODE_P21 || encoding == HPU_ENCODE_P28 || encoding == HPU_ENCODE_H0 ||
           encoding == HPU_ENCODE_H1;
}

bool hpu_encoding_has_inner_sync(enum hpu_record_layout encoding)
{
    return !is_early(encoding) && encoding != HPU_ENCODE_M;
}

struct hpu_encoder hpu_encoder_for(enum hpu_record_layout encoding)
{
    return (struct hpu_encoder){.encoding = encoding, .board = is_early(encoding)};
}

static uint32_t sync_word(enum hpu_record_layout encoding, const struct hpu_event *event)
{
    if (is_early(encoding))
        return BOARD_SYNC;
    if (encoding == HPU_ENCODE_M)
        return hpu_word_sync_16(0);
    if (hpu_insn_opcode(event->word) == HPU_OP_SYNC_17)
        return event->word;
    /* An iid of 64 or more would also read as an inner SYNC of the format after 1.7. */
    return hpu_word_sync_17((event->sync_id + 1U) % 64, false, 0);
}

/* A board logs a slot as it was before the event, and the simulators as it is after. */
static void set_state(const struct hpu_encoder *encoder, struct hpu_logged *logged, bool sync)
{
    unsigned kind = logged->kind;
    bool simulated = encoder->encoding == HPU_ENCODE_M || encoder->encoding == HPU_ENCODE_W32;

    logged->vld = true;
    if (simulated && !encoder->board) {
        logged->rd_pdg = kind <= HPU_ISSUE;
        logged->pdg = encoder->encoding == HPU_ENCODE_W32 || (kind != HPU_REFILL && !sync);
    } else {
        logged->rd_pdg = kind != HPU_RETIRE;
        logged->pdg = kind >= HPU_RD_UNLOCK;
    }
}

/* A board's Refill shows the slot's previous occupant. */
static void log_as_board(struct hpu_encoder *encoder, struct hpu_logged *logged, bool sync)
{
    const unsigned slots = HPU_COUNT(encoder->freed);

    logged->sync_id &= 0xf;
    if (logged->kind == HPU_REFILL) {
        unsigned slot = encoder->freed_out++ % slots;

        logged->word = encoder->freed[slot].word;
        logged->sync_id = encoder->freed[slot].sync_id;
        logged->pdg = logged->vld = false;
        logged->rd_pdg = encoder->freed[slot].sync; /* A SYNC leaves with no RdUnlock. */
    } else if (logged->kind == HPU_RETIRE || sync) {
        unsigned slot = encoder->freed_in++ % slots;

        encoder->freed[slot].word = logged->word;
        encoder->freed[slot].sync_id = (uint8_t)logged->sync_id;
        encoder->freed[slot].sync = sync;
    }
}

static struct hpu_logged log_event(struct hpu_encoder *encoder, const struct hpu_event *event)
{
    static const uint8_t cmds[] = {
        [HPU_RD_UNLOCK] = 1, [HPU_RETIRE] = 2, [HPU_REFILL] = 3, [HPU_ISSUE] = 4};
    struct hpu_logged logged = {.time = event->time,
                                .sync_id = event->sync_id,
                                .word = event->word,
                                .kind = event->kind,
                                .flags = event->flags};

    if (event->kind > HPU_RETIRE)
        return logged;

    bool sync = hpu_insn_unit(event->word) == HPU_UNIT_SYNC;
    logged.cmd = cmds[event->kind];
    if (sync)
        logged.word = sync_word(encoder->encoding, event);
    if (encoder->encoding == HPU_ENCODE_M && encoder->syncs > UINT8_MAX)
        logged.sync_id = encoder->syncs - (uint8_t)(encoder->syncs - event->sync_id);
    encoder->syncs += sync && event->kind == HPU_REFILL;
    set_state(encoder, &logged, sync);
    if (encoder->board)
        log_as_board(encoder, &logged, sync);
    return logged;
}

HPU_INLINE void put_field(uint64_t record[4], unsigned bit, uint32_t value)
{
    record[bit / 64] |= (uint64_t)value << bit % 64;
    if (bit % 64 > 32)
        record[bit / 64 + 1] |= (uint64_t)value >> (64 - bit % 64);
}

HPU_INLINE void pack(const struct layout *layout, const struct hpu_logged *logged, void *out)
{
    uint64_t record[4] = {0};

    put_field(record, layout->flags,
              (uint32_t)(logged->pdg | logged->rd_pdg << 1 | logged->vld << 2));
    put_field(record, layout->sync_id, (uint32_t)logged->sync_id);
    put_field(record, layout->cmd, logged->cmd);
    put_field(record, layout->word, logged->word);
    put_field(record, layout->time, (uint32_t)logged->time);
    memcpy(out, record, layout->stride);
}

HPU_INLINE void write_record(const struct layout *layout, const struct hpu_logged *logged,
                             struct hpu_buf *out)
{
    pack(layout, logged, hpu_buf_reserve(out, layout->stride));
    out->size += layout->stride;
}

static void write_hex_line(const struct hpu_logged *logged, struct hpu_buf *out)
{
    uint8_t record[16];
    char line[2 * sizeof record + 1], *next = line;

    pack(&layouts[HPU_ENCODE_B16], logged, record);
    for (size_t i = sizeof record; i-- > 0;) {
        *next++ = "0123456789abcdef"[record[i] >> 4];
        *next++ = "0123456789abcdef"[record[i] & 0xf];
    }
    *next = '\n';
    hpu_buf_append(out, line, sizeof line);
}

void hpu_encode(struct hpu_encoder *encoder, const struct hpu_event *events, size_t count,
                struct hpu_buf *out)
{
    enum hpu_record_layout encoding = encoder->encoding;

    for (size_t i = 0; i < count; i++) {
        if (events[i].kind > HPU_RETIRE && encoding != HPU_ENCODE_M)
            continue;

        struct hpu_logged logged = log_event(encoder, &events[i]);
        if (encoding == HPU_ENCODE_B16) { /* Apart, so that its shifts become constants. */
            write_record(&layouts[HPU_ENCODE_B16], &logged, out);
        } else if (encoding < HPU_ENCODE_HEX) {
            write_record(&layouts[encoding], &logged, out);
        } else if (encoding == HPU_ENCODE_HEX) {
            write_hex_line(&logged, out);
        } else {
            hpu_buf_puts(out, encoder->written ? "," : "[");
            hpu_dialect_write(encoding, &logged, out);
        }
        encoder->written++;
    }
}

void hpu_encode_end(struct hpu_encoder *encoder, struct hpu_buf *out)
{
    if (encoder->encoding == HPU_ENCODE_HEX)
        hpu_buf_puts(out, "\n");
    else if (encoder->encoding > HPU_ENCODE_HEX && encoder->written == 0)
        hpu_buf_puts(out, "[]");
    else if (encoder->encoding > HPU_ENCODE_HEX)
        hpu_buf_puts(out, encoder->encoding == HPU_ENCODE_M ? "]" : "\n]\n");
}
