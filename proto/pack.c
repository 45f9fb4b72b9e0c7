#include "proto/pack.h"

#include <msgpack.h>

static int append(void *buf, const char *bytes, size_t size)
{
    hpu_buf_append(buf, bytes, size);
    return 0;
}

#define PACKER(buf) (&(msgpack_packer){buf, append})

void hpu_pack_nil(struct hpu_buf *buf)
{
    msgpack_pack_nil(PACKER(buf));
}

void hpu_pack_bool(struct hpu_buf *buf, bool value)
{
    (value ? msgpack_pack_true : msgpack_pack_false)(PACKER(buf));
}

void hpu_pack_uint(struct hpu_buf *buf, uint64_t value)
{
    msgpack_pack_uint64(PACKER(buf), value);
}

void hpu_pack_int(struct hpu_buf *buf, int64_t value)
{
    msgpack_pack_int64(PACKER(buf), value);
}

void hpu_pack_double(struct hpu_buf *buf, double value)
{
    msgpack_pack_double(PACKER(buf), value);
}

void hpu_pack_text(struct hpu_buf *buf, struct hpu_text text)
{
    msgpack_pack_str(PACKER(buf), text.size);
    hpu_buf_append(buf, text.data, text.size);
}

void hpu_pack_bin(struct hpu_buf *buf, const void *bytes, size_t size)
{
    msgpack_pack_bin(PACKER(buf), size);
    hpu_buf_append(buf, bytes, size);
}

uint8_t *hpu_pack_bin_room(struct hpu_buf *buf, size_t size)
{
    msgpack_pack_bin(PACKER(buf), size);

    uint8_t *room = hpu_buf_reserve(buf, size);
    buf->size += size;
    return room;
}

void hpu_pack_array(struct hpu_buf *buf, size_t count)
{
    msgpack_pack_array(PACKER(buf), count);
}

void hpu_pack_uints(struct hpu_buf *buf, const uint64_t *numbers, size_t count)
{
    hpu_pack_array(buf, count);
    for (size_t i = 0; i < count; i++)
        hpu_pack_uint(buf, numbers[i]);
}

struct hpu_map hpu_pack_map(struct hpu_buf *buf)
{
    static const uint8_t empty_map16[] = {0xde, 0, 0};

    hpu_buf_append(buf, empty_map16, sizeof empty_map16);
    return (struct hpu_map){buf, buf->size - sizeof empty_map16};
}

struct hpu_buf *hpu_map_key(struct hpu_map map, const char *key)
{
    uint8_t *count = map.buf->data + map.offset + 1;

    if (++count[1] == 0)
        count[0]++;
    hpu_pack_text(map.buf, hpu_text_of(key));
    return map.buf;
}

void hpu_map_bool(struct hpu_map map, const char *key, bool value)
{
    hpu_pack_bool(hpu_map_key(map, key), value);
}

void hpu_map_uint(struct hpu_map map, const char *key, uint64_t value)
{
    hpu_pack_uint(hpu_map_key(map, key), value);
}

void hpu_map_text(struct hpu_map map, const char *key, const char *value)
{
    hpu_pack_text(hpu_map_key(map, key), hpu_text_of(value));
}
