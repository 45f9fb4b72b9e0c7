/* Content alone cannot tell new records from old ones: a job that runs again after a reset ends in
 * the middle of its own remains, which seem to continue it. So the stream's map decides. A run of
 * new records ends after its last sample that has changed and by the first that has not, and only
 * between those two does content choose the place.
 *
 * The board writes on from the stream's latest event, or from slot 0 after a reset, so there are
 * seldom more than two runs. */
#include "clients/feed/board/resume.h"

#include "clients/feed/events/seam.h"

bool hpu_ring_event(const struct hpu_ring_image *image, size_t slot, struct hpu_event *event)
{
    struct hpu_decoder decoder = {.layout = image->layout};

    return image->layout < HPU_LAYOUTS &&
           hpu_decode(&decoder, (const uint8_t *)&image->records[slot % image->slots], 1, event);
}

static uint32_t sample(const struct hpu_ring_image *image, size_t slot)
{
    struct hpu_event event;

    return hpu_ring_event(image, slot, &event) ? hpu_ring_sample(&event) : HPU_SAMPLE_BLANK;
}

static size_t before(const struct hpu_ring_image *image, size_t slot)
{
    return (slot + image->slots - 1) % image->slots;
}

void hpu_map_ring(struct hpu_ring_map *map, const struct hpu_ring_image *image, size_t head)
{
    const uint64_t stride = hpu_ring_map_stride(image->slots);

    map->slots = image->slots;
    map->head = head;
    map->behind = sample(image, before(image, head));
    map->ahead = sample(image, head);
    for (size_t slot = 0; slot < image->slots; slot += stride)
        map->samples[slot / stride] = sample(image, slot);
}

static bool is_new(const struct hpu_ring_image *image, size_t slot, uint32_t old)
{
    const uint32_t now = sample(image, slot);

    return now != HPU_SAMPLE_BLANK && now != old;
}

/* How likely it is that the record in `slot` does not continue the one before: more, the higher. */
enum { ODDS_OF_BROKEN = HPU_JUNCTION_BROKEN + 1 };

static uint64_t odds_of_seam(const struct hpu_ring_image *image, size_t slot)
{
    struct hpu_event last, after[HPU_SEAM_WINDOW];
    size_t count = 1;

    if (!hpu_ring_event(image, before(image, slot), &last) || !hpu_ring_event(image, slot, after))
        return 0;

    const uint32_t silence = (uint32_t)(after[0].time - last.time);
    if (silence < HPU_LONG_SILENCE)
        return silence;
    while (count < HPU_COUNT(after) && hpu_ring_event(image, slot + count, &after[count]))
        count++;
    return (uint64_t)(hpu_junction_judge(&last, after, count) + 1) << 32 | silence;
}

static bool is_broken(uint64_t odds)
{
    return odds >> 32 == ODDS_OF_BROKEN;
}

/* The length of the run from `start`, which is known to be from `least` to `most`. */
static size_t choose_length(const struct hpu_ring_image *image, size_t start, size_t least,
                            size_t most)
{
    const size_t to_oldest = (image->oldest + image->slots - start) % image->slots;
    size_t best = least;
    uint64_t best_odds = 0;

    if (image->at_work && to_oldest >= least && to_oldest <= most)
        return to_oldest;
    for (size_t length = least; length <= most; length++) {
        if (sample(image, start + length) == HPU_SAMPLE_BLANK)
            return is_broken(best_odds) ? best : length;

        const uint64_t odds = odds_of_seam(image, start + length);
        if (odds > best_odds) {
            best = length;
            best_odds = odds;
        }
    }
    return best;
}

/* Of the run from `start`, whose first `least` records are new. All of the ring if no sample of it
 * is old. */
static size_t run_length(const struct hpu_ring_map *map, const struct hpu_ring_image *image,
                         size_t start, size_t least, size_t most)
{
    const uint64_t stride = hpu_ring_map_stride(map->slots);

    for (size_t length = least; length < most; length++) {
        const size_t slot = (start + length) % image->slots;

        if (slot % stride != 0)
            continue;
        if (!is_new(image, slot, map->samples[slot / stride]))
            return choose_length(image, start, least, length);
        /* Slot 0 is new after a reset too, and then nothing leads there. */
        if (slot == 0 && length > 0 && is_broken(odds_of_seam(image, 0)))
            return choose_length(image, start, least, length);
        least = length + 1;
    }
    return most == image->slots ? most : choose_length(image, start, least, most);
}

/* The slot after the stream's latest event, or SIZE_MAX. With no map, only its time is known. */
static size_t search_head(const struct hpu_stream_end *end, const struct hpu_ring_image *image,
                          bool mapped)
{
    struct hpu_event event;

    for (size_t slot = image->slots; slot > 0; slot--)
        if (hpu_ring_event(image, slot - 1, &event) &&
            (mapped ? hpu_ring_sample(&event) == end->map.behind
                    : end->time > 0 && event.time == (uint32_t)end->time))
            return slot % image->slots;
    return SIZE_MAX;
}

/* As after an upgrade from release 1.1: up to the first record that does not continue the rest. */
static struct hpu_missing find_by_content(const struct hpu_stream_end *end,
                                          const struct hpu_ring_image *image)
{
    const size_t head = search_head(end, image, false);
    size_t length = 0;

    if (head == SIZE_MAX)
        return (struct hpu_missing){0};
    while ((head + length) % image->slots != image->oldest &&
           sample(image, head + length) != HPU_SAMPLE_BLANK &&
           !is_broken(odds_of_seam(image, head + length)))
        length++;
    return (struct hpu_missing){.joins = true, .onward = {.start = head, .length = length}};
}

/* The first new records from slot `from` to before `to`. They start at slot 0 after a reset, and
 * elsewhere if the last feed had taken a longer run's remains for the latest. */
static struct hpu_ring_run find_run(const struct hpu_ring_map *map,
                                    const struct hpu_ring_image *image, size_t from, size_t to)
{
    const uint64_t stride = hpu_ring_map_stride(map->slots);
    size_t slot = (from + stride - 1) / stride * stride;

    while (slot < to && !is_new(image, slot, map->samples[slot / stride]))
        slot += stride;
    if (slot >= to)
        return (struct hpu_ring_run){0};

    const size_t earliest = HPU_MAX(from, slot - HPU_MIN(slot, stride - 1));
    const size_t start = earliest + choose_length(image, earliest, 0, slot - earliest);
    return (struct hpu_ring_run){
        .start = start, .length = run_length(map, image, start, slot - start + 1, to - start)};
}

/* A board that is at work inside the run has been reset again, and what lies ahead of it is older.
 */
static void put_in_order(struct hpu_missing *missing, const struct hpu_ring_image *image,
                         struct hpu_ring_run run)
{
    missing->latest = run;
    if (!image->at_work || image->oldest <= run.start || image->oldest >= run.start + run.length)
        return;
    missing->latest.length = image->oldest - run.start;
    missing->remains = (struct hpu_ring_run){.start = image->oldest,
                                             .length = run.length - missing->latest.length};
}

struct hpu_missing hpu_find_missing(const struct hpu_stream_end *end,
                                    const struct hpu_ring_image *image)
{
    const struct hpu_ring_map *map = &end->map;

    if (map->slots != image->slots)
        return find_by_content(end, image);

    /* Otherwise the stream has events from somewhere else, and their samples are out of date. */
    const bool in_place = sample(image, before(image, map->head)) == map->behind;
    const size_t head = in_place ? map->head : search_head(end, image, true);
    struct hpu_missing missing = {.joins = head != SIZE_MAX};

    if (!missing.joins) {
        const struct hpu_ring_run run = find_run(map, image, 0, image->slots);

        missing.lapped = run.length == image->slots;
        missing.reset = !missing.lapped;
        put_in_order(&missing, image, run);
        if (missing.remains.length == 0)
            missing.remains = find_run(map, image, run.start + run.length + 1, image->slots);
        return missing;
    }

    const bool knows_ahead = in_place && map->ahead != HPU_SAMPLE_UNKNOWN;
    missing.onward.start = head;
    if (!knows_ahead || is_new(image, head, map->ahead))
        missing.onward.length = run_length(map, image, head, knows_ahead, image->slots - 1);

    const size_t past = head + missing.onward.length;
    if (in_place && head > 0)
        put_in_order(&missing, image,
                     find_run(map, image, past - HPU_MIN(past, image->slots), head - 1));
    if (in_place && missing.latest.length == 0)
        put_in_order(&missing, image, find_run(map, image, past + 1, image->slots));
    missing.reset = missing.latest.length > 0;
    return missing;
}
