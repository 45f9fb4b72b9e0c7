#include "clients/feed/board/ring_diff.h"

struct images {
    const struct hpu_ring_record *now, *before;
    size_t slots;
};

/* How many slots from `start` on, up to `most`, are new if `fresh` and old if not. */
static size_t run_length(const struct images *images, size_t start, size_t most, bool fresh)
{
    size_t length = 0;

    for (size_t slot = start; length < most; length++) {
        if (hpu_ring_is_new(&images->now[slot], &images->before[slot]) != fresh)
            break;
        slot = slot + 1 < images->slots ? slot + 1 : 0;
    }
    return length;
}

size_t hpu_ring_diff(const struct hpu_ring_record *now, const struct hpu_ring_record *before,
                     size_t slots, struct hpu_ring_run *latest)
{
    const struct images images = {now, before, slots};
    size_t opening = run_length(&images, 0, slots, true), runs = 0, longest_gap = 0;

    *latest = (struct hpu_ring_run){0, opening};
    if (opening == slots)
        return 1;

    /* Slot 0 may be inside a run, so the round starts at the next one. */
    size_t gap = run_length(&images, opening, slots, false), start = (opening + gap) % slots;
    for (size_t seen = 0; gap < slots && seen < slots; runs++) {
        size_t length = run_length(&images, start, slots, true);

        gap = run_length(&images, (start + length) % slots, slots, false);
        if (gap > longest_gap) {
            *latest = (struct hpu_ring_run){start, length};
            longest_gap = gap;
        }
        start = (start + length + gap) % slots;
        seen += length + gap;
    }
    return runs;
}
