#include "proto/ring_map.h"

#include "base/random.h"

#define SHORTEST_STRIDE 64
#define MOST_SLOTS UINT32_MAX

uint64_t hpu_ring_map_stride(uint64_t slots)
{
    return HPU_MAX((slots + HPU_RING_SAMPLES - 1) / HPU_RING_SAMPLES, SHORTEST_STRIDE);
}

/* Of what is the same at every reading: not the counter's wraps, or a guess at a SYNC's format. */
uint32_t hpu_ring_sample(const struct hpu_event *event)
{
    return (uint32_t)hpu_mix64((event->time << 32 | event->word) + event->kind) | 1;
}

static uint32_t sample_at(const void *events, size_t index)
{
    struct hpu_event event;

    memcpy(&event, (const char *)events + index * sizeof event, sizeof event);
    return hpu_ring_sample(&event);
}

void hpu_ring_map_advance(struct hpu_ring_map *map, const void *events, size_t count)
{
    const uint64_t stride = hpu_ring_map_stride(map->slots);

    if (count == 0)
        return;
    map->behind = sample_at(events, count - 1);
    map->ahead = HPU_SAMPLE_UNKNOWN;
    for (size_t done = 0, step; done < count && !map->adrift; done += step) {
        if (map->head % stride == 0)
            map->samples[map->head / stride] = sample_at(events, done);
        step = HPU_MIN(HPU_MIN(stride - map->head % stride, map->slots - map->head), count - done);
        map->head = (map->head + step) % map->slots;
    }
}

static size_t data_size(uint64_t slots)
{
    const uint64_t stride = hpu_ring_map_stride(slots);

    return (2 + (slots + stride - 1) / stride) * sizeof(uint32_t);
}

struct hpu_mark hpu_ring_map_mark(const struct hpu_ring_map *map)
{
    return (struct hpu_mark){
        .kind = HPU_MARK_RING,
        .ring = {.slots = map->slots,
                 .head = map->head,
                 .adrift = map->adrift,
                 .data = {.data = (const char *)map + offsetof(struct hpu_ring_map, behind),
                          .size = data_size(map->slots)}}};
}

bool hpu_ring_map_read(struct hpu_ring_map *map, const struct hpu_mark *mark)
{
    const struct hpu_ring_mark *ring = &mark->ring;

    if (ring->head >= ring->slots || ring->slots > MOST_SLOTS ||
        ring->data.size != data_size(ring->slots))
        return false;
    map->slots = ring->slots;
    map->head = ring->head;
    map->adrift = ring->adrift;
    memcpy((char *)map + offsetof(struct hpu_ring_map, behind), ring->data.data, ring->data.size);
    return true;
}
