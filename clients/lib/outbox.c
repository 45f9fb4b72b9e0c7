#include "clients/lib/outbox.h"

#include "proto/message.h"

/* The most that a message needs besides its records or its texts. */
#define ENVELOPE_BYTES 256
#define DEFAULT_LIMIT_BYTES (16 * HPU_MIB)

struct hpu_outbox_block {
    struct hpu_outbox_block *next;
    struct hpu_buf bytes; /* Whole messages, in `storage`; room is checked, so it never grows. */
    uint64_t first_sequence, last_sequence;
    uint8_t storage[HPU_OUTBOX_BLOCK];
};

static void free_blocks(struct hpu_outbox_block *block)
{
    while (block) {
        struct hpu_outbox_block *next = block->next;

        hpu_free(block);
        block = next;
    }
}

bool hpu_outbox_init(struct hpu_outbox *outbox, enum hpu_record_type type)
{
    *outbox = (struct hpu_outbox){
        .type = type, .limit_bytes = DEFAULT_LIMIT_BYTES, .spare = malloc(sizeof *outbox->spare)};
    if (outbox->spare)
        outbox->spare->next = NULL;
    return outbox->spare != NULL;
}

void hpu_outbox_fini(struct hpu_outbox *outbox)
{
    free_blocks(outbox->head);
    free_blocks(outbox->spare);
}

static size_t room(const struct hpu_outbox *outbox)
{
    return outbox->tail ? HPU_OUTBOX_BLOCK - outbox->tail->bytes.size : 0;
}

static bool add_block(struct hpu_outbox *outbox, bool vital)
{
    struct hpu_outbox_block *block = outbox->spare;

    if (!vital && outbox->block_count >= HPU_MAX(outbox->limit_bytes / HPU_OUTBOX_BLOCK, 2))
        return false;
    if (block)
        outbox->spare = block->next;
    else if (!(block = malloc(sizeof *block)))
        return false;

    block->next = NULL;
    block->bytes = (struct hpu_buf){block->storage, 0, sizeof block->storage};
    block->first_sequence = outbox->sequence + 1;
    if (outbox->tail)
        outbox->tail->next = block;
    else
        outbox->head = outbox->sending = block;
    outbox->tail = block;
    outbox->block_count++;
    return true;
}

/* The map's `buf` is NULL if there is no room. */
static struct hpu_map begin_message(struct hpu_outbox *outbox, const char *type, size_t size,
                                    bool vital)
{
    hpu_outbox_cut(outbox);
    if (room(outbox) < ENVELOPE_BYTES + size && !add_block(outbox, vital))
        return (struct hpu_map){0};

    struct hpu_map message = hpu_message_begin(&outbox->tail->bytes, type);
    outbox->tail->last_sequence = ++outbox->sequence;
    hpu_map_uint(message, "seq", outbox->sequence);
    return message;
}

void hpu_outbox_cut(struct hpu_outbox *outbox)
{
    struct hpu_buf *bytes = outbox->growing.buf;

    if (!bytes)
        return;
    uint32_t big_endian = __builtin_bswap32((uint32_t)(bytes->size - outbox->growing_data));
    memcpy(bytes->data + outbox->growing_data - sizeof big_endian, &big_endian, sizeof big_endian);
    hpu_message_end(outbox->growing);
    outbox->growing.buf = NULL;
}

static bool begin_records(struct hpu_outbox *outbox, size_t record_size)
{
    static const uint8_t empty_bin32[] = {0xc6, 0, 0, 0, 0};
    struct hpu_map message = begin_message(outbox, "records", record_size, false);

    if (!message.buf)
        return false;
    hpu_map_text(message, "record", hpu_record_name(outbox->type));
    hpu_map_uint(message, "size", record_size);
    hpu_buf_append(hpu_map_key(message, "data"), empty_bin32, sizeof empty_bin32);
    outbox->growing = message;
    outbox->growing_data = message.buf->size;
    return true;
}

size_t hpu_outbox_add_records(struct hpu_outbox *outbox, const void *records, size_t count)
{
    size_t size = hpu_record_size(outbox->type);

    if ((!outbox->growing.buf || room(outbox) < size) && !begin_records(outbox, size))
        return 0;
    count = HPU_MIN(count, room(outbox) / size);
    hpu_buf_append(&outbox->tail->bytes, records, count * size);
    if (room(outbox) < size)
        hpu_outbox_cut(outbox);
    return count;
}

bool hpu_outbox_add_mark(struct hpu_outbox *outbox, const struct hpu_mark *mark, bool vital)
{
    /* Making text valid can triple it, up to the size at which it is cut. */
    size_t size = HPU_MIN(3 * (mark->text.size + mark->code.size), 2 * (size_t)HPU_NAME_SIZE) +
                  mark->ring.data.size;
    struct hpu_map message = begin_message(outbox, hpu_mark_type(mark->kind), size, vital);

    if (!message.buf)
        return false;
    hpu_mark_pack(message, mark);
    hpu_message_end(message);
    return true;
}

struct hpu_text hpu_outbox_unsent(struct hpu_outbox *outbox)
{
    struct hpu_outbox_block *block = outbox->sending;

    if (!block)
        return (struct hpu_text){0};
    if (outbox->sent == block->bytes.size && block->next) {
        block = outbox->sending = block->next;
        outbox->sent = 0;
    }

    size_t end = outbox->growing.buf == &block->bytes ? outbox->growing.offset - HPU_MESSAGE_PREFIX
                                                      : block->bytes.size;
    return (struct hpu_text){(const char *)block->storage + outbox->sent, end - outbox->sent};
}

void hpu_outbox_settle(struct hpu_outbox *outbox, uint64_t sequence)
{
    uint64_t newest_whole = outbox->sequence - (outbox->growing.buf != NULL);

    outbox->settled = HPU_MAX(outbox->settled, HPU_MIN(sequence, newest_whole));
    while (outbox->head && outbox->head->last_sequence <= outbox->settled) {
        struct hpu_outbox_block *block = outbox->head;

        if (block == outbox->sending) {
            /* A message is never left half sent, even if the daemon has it already. */
            if (outbox->sent > 0 && outbox->sent < block->bytes.size)
                break;
            outbox->sending = block->next;
            outbox->sent = 0;
        }
        if (!(outbox->head = block->next))
            outbox->tail = NULL;
        outbox->block_count--;
        block->next = outbox->spare;
        outbox->spare = block;
    }
}

void hpu_outbox_rewind(struct hpu_outbox *outbox)
{
    outbox->sending = outbox->head;
    outbox->sent = 0;
    hpu_outbox_settle(outbox, outbox->settled);
    if (!outbox->head)
        return;
    for (uint64_t number = outbox->head->first_sequence; number <= outbox->settled; number++) {
        uint32_t length;

        memcpy(&length, outbox->head->storage + outbox->sent, sizeof length);
        outbox->sent += sizeof length + length;
    }
}
