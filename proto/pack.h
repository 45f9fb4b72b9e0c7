/* Writing MessagePack into a buffer. */
#pragma once

#include "base/text.h"

void hpu_pack_nil(struct hpu_buf *buf);
void hpu_pack_bool(struct hpu_buf *buf, bool value);
void hpu_pack_uint(struct hpu_buf *buf, uint64_t value);
void hpu_pack_int(struct hpu_buf *buf, int64_t value);
void hpu_pack_double(struct hpu_buf *buf, double value);
void hpu_pack_text(struct hpu_buf *buf, struct hpu_text text);
void hpu_pack_bin(struct hpu_buf *buf, const void *bytes, size_t size);
/* A bin whose bytes the caller writes, at the place that this returns. */
uint8_t *hpu_pack_bin_room(struct hpu_buf *buf, size_t size);
void hpu_pack_array(struct hpu_buf *buf, size_t count);
/* A whole array, which hpu_unpack_uints reads. */
void hpu_pack_uints(struct hpu_buf *buf, const uint64_t *numbers, size_t count);

/* A map that counts its own entries, so it needs no closing. */
struct hpu_map {
    struct hpu_buf *buf;
    size_t offset; /* Of its header. */
};

struct hpu_map hpu_pack_map(struct hpu_buf *buf);

/* Adds a key and returns the buffer, into which the caller packs one value. */
struct hpu_buf *hpu_map_key(struct hpu_map map, const char *key);

void hpu_map_bool(struct hpu_map map, const char *key, bool value);
void hpu_map_uint(struct hpu_map map, const char *key, uint64_t value);
void hpu_map_text(struct hpu_map map, const char *key, const char *value);
