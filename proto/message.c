#include "proto/message.h"

#include "base/version.h"

struct hpu_map hpu_message_begin(struct hpu_buf *buf, const char *type)
{
    hpu_buf_append(buf, &(uint32_t){0}, HPU_MESSAGE_PREFIX);

    struct hpu_map message = hpu_pack_map(buf);
    hpu_map_text(message, "type", type);
    return message;
}

void hpu_message_end(struct hpu_map message)
{
    uint32_t length = (uint32_t)(message.buf->size - message.offset);

    memcpy(message.buf->data + message.offset - HPU_MESSAGE_PREFIX, &length, sizeof length);
}

void hpu_message_list(struct hpu_buf *buf, const char *type, const char *key,
                      const struct hpu_buf *items, size_t count)
{
    struct hpu_map message = hpu_message_begin(buf, type);

    hpu_pack_array(hpu_map_key(message, key), count);
    hpu_buf_append(buf, items->data, items->size);
    hpu_message_end(message);
}

void hpu_message_hello(struct hpu_buf *buf)
{
    struct hpu_map message = hpu_message_begin(buf, "hello");

    hpu_map_uint(message, "protocol", HPU_PROTOCOL_VERSION);
    hpu_map_text(message, "version", HPU_VERSION);
    hpu_message_end(message);
}

void hpu_message_error(struct hpu_buf *buf, const struct hpu_error *error)
{
    struct hpu_map message = hpu_message_begin(buf, "error");
    char valid[sizeof error->message];

    hpu_text_copy(valid, sizeof valid, hpu_text_of(error->message));
    hpu_map_text(message, "code", hpu_fault_name(error->fault));
    hpu_map_text(message, "message", valid);
    hpu_message_end(message);
}

int hpu_message_next(struct hpu_message *out, const uint8_t *bytes, size_t size, size_t limit,
                     struct hpu_error *err)
{
    uint32_t length;

    out->size = HPU_MESSAGE_PREFIX;
    if (size < HPU_MESSAGE_PREFIX)
        return 0;
    memcpy(&length, bytes, sizeof length);
    if (length > limit)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "a message of %u bytes is over the limit of %zu",
                           length, limit);
    out->size += length;
    if (size < out->size)
        return 0;
    if (hpu_unpack(&out->unpacked, bytes + HPU_MESSAGE_PREFIX, length, err) < 0)
        return err->fault == HPU_FAULT_BUSY ? -1 : hpu_error_wrap(err, "malformed message");

    out->body = &out->unpacked.data;
    out->type = (struct hpu_text){0};
    if (hpu_get_text(out->body, "type", &out->type, err) < 0 || out->type.size == 0)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a message must be a map with a 'type'");
    return 1;
}

void hpu_message_fini(struct hpu_message *message)
{
    msgpack_unpacked_destroy(&message->unpacked);
}

int hpu_message_check(const struct hpu_message *message, struct hpu_error *err)
{
    char code[32] = "", reason[sizeof err->message] = "";

    if (!hpu_text_is(message->type, "error"))
        return 0;
    if (hpu_get_string(message->body, "code", code, sizeof code, err) < 0 ||
        hpu_get_string(message->body, "message", reason, sizeof reason, err) < 0)
        return -1;
    return hpu_fail_as(err, hpu_fault_named(code), "%s", reason);
}
