/* The protocol's envelope: a 32-bit little-endian length, then a MessagePack map with a "type".
 * docs/development/protocol.md describes each message. */
#pragma once

#include "proto/pack.h"
#include "proto/unpack.h"

#define HPU_PROTOCOL_VERSION 1
#define HPU_MESSAGE_LIMIT HPU_MIB
#define HPU_MESSAGE_PREFIX 4

struct hpu_message {
    msgpack_unpacked unpacked;
    const msgpack_object *body;
    struct hpu_text type;
    size_t size; /* With its prefix; known as soon as the prefix is in. */
};

struct hpu_map hpu_message_begin(struct hpu_buf *buf, const char *type);
void hpu_message_end(struct hpu_map message);

/* A whole message with one array, of `count` values that are packed already. */
void hpu_message_list(struct hpu_buf *buf, const char *type, const char *key,
                      const struct hpu_buf *items, size_t count);
void hpu_message_hello(struct hpu_buf *buf);
void hpu_message_error(struct hpu_buf *buf, const struct hpu_error *error);

/* Returns 1 if `bytes` start with a whole message, which `out` then borrows; 0 if more are needed;
 * -1 if it is malformed or longer than `limit`. `out` starts zeroed and may be used again. */
int hpu_message_next(struct hpu_message *out, const uint8_t *bytes, size_t size, size_t limit,
                     struct hpu_error *err);
void hpu_message_fini(struct hpu_message *message);

/* Fails with the peer's reason if this is an error message. */
int hpu_message_check(const struct hpu_message *message, struct hpu_error *err);
