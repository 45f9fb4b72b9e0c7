/* Dumps of a ring that has wrapped. */
#include "base/random.h"
#include "tests/support/feeding.h"

SUITE(feed_seam);

static struct hpu_text workload(uint64_t seed, uint64_t gap, bool queued,
                                enum hpu_record_layout layout)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.seed = seed;
    config.gap = gap;
    config.queued = queued;
    config.first_cycle = hpu_mix64(seed) % UINT32_MAX;
    return encode_events(model_events(config, "mix", 0, 12), layout);
}

/* What a ring of `slots` holds once `written` records of the file have gone through it. */
static struct hpu_text ring_of(struct hpu_text file, size_t slots, size_t written)
{
    char *ring = keep(hpu_alloc(slots, 16), free);

    for (size_t i = written - slots; i < written; i++)
        memcpy(ring + i % slots * 16, file.data + i * 16, 16);
    return (struct hpu_text){ring, slots * 16};
}

static struct reading *read_with_seam(struct hpu_text file, struct hpu_seam_choice seam)
{
    return read_bytes_with((struct hpu_feed){.seam = seam}, file.data, file.size);
}

static struct events newest(struct hpu_text file, size_t slots, size_t written)
{
    struct hpu_text part = {file.data + (written - slots) * 16, slots * 16};

    return read_with_seam(part, (struct hpu_seam_choice){.mode = HPU_SEAM_NONE})->events;
}

Test(feed_seam, starts_from_the_oldest_record_wherever_the_seam_falls)
{
    uint64_t random = 1;

    for (uint64_t seed = 0; seed < 12; seed++) {
        /* The longest gaps step the counter back, as a seam does. */
        struct hpu_text file = workload(seed, seed % 3 ? 4000000000 : 100000, seed % 6 == 0,
                                        seed % 2 ? HPU_ENCODE_P28 : HPU_ENCODE_B16);

        for (int round = 0; round < 25; round++) {
            size_t total = file.size / 16, slots = total / 2 + hpu_random_below(&random, total / 3);
            size_t written =
                round % 5 ? slots + 1 + hpu_random_below(&random, total - slots - 1) : total;
            struct hpu_text ring = ring_of(file, slots, written);
            struct reading *reading = read_bytes(ring.data, ring.size);

            if (written % slots != 0)
                assert_read(reading, newest(file, slots, written), "rotated ");
        }
    }
}

Test(feed_seam, leaves_an_unwrapped_dump_alone_though_its_counter_steps_back)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct hpu_text file = workload(seed, 4000000000 - seed * 100000000, false, HPU_ENCODE_P28);
        struct reading *reading = read_bytes(file.data, file.size);

        assert_read(reading, newest(file, file.size / 16, file.size / 16), "");
        assert_same(hpu_buf_text(&reading->marks), "");
    }
}

Test(feed_seam, marks_the_break_where_it_may_not_rotate_and_obeys_a_given_seam)
{
    struct hpu_text file = workload(1, 100000, false, HPU_ENCODE_P28),
                    ring = ring_of(file, 5000, 6234);
    struct reading *kept = read_with_seam(ring, (struct hpu_seam_choice){.mode = HPU_SEAM_NONE});

    assert_same(hpu_buf_text(&kept->marks), "break@1234 ");
    assert_same(hpu_buf_text(&kept->codes), "discontinuous ");
    assert_contains(hpu_buf_text(&kept->notes), "--seam 1234");
    assert_read(read_with_seam(ring, (struct hpu_seam_choice){HPU_SEAM_AT, 1234}),
                newest(file, 5000, 6234), "");
    assert_contains(read_with_seam(ring, (struct hpu_seam_choice){HPU_SEAM_AT, 5000})->err.message,
                    "there are only 5000 events");

    /* Without its last records, its end does not continue into its start. */
    ring.size -= 2000 * 16;
    assert_same(hpu_buf_text(&read_bytes(ring.data, ring.size)->marks), "break@1234 ");
}

Test(feed_seam, rotates_a_file_as_large_as_a_ring_and_none_larger)
{
    struct hpu_text file =
        encode_events(model_events(hpu_model_defaults(), "mix", 0, 2000), HPU_ENCODE_B16);
    size_t written = HPU_RING_RECORDS + 7777;

    cr_assert_geq(file.size / 16, written);
    for (size_t slots = HPU_RING_RECORDS; slots <= HPU_RING_RECORDS + 1; slots++) {
        struct hpu_text ring = ring_of(file, slots, written);
        struct reading *reading = read_bytes(ring.data, ring.size);

        if (slots == HPU_RING_RECORDS)
            assert_read(reading, newest(file, slots, written), "rotated ");
        else
            assert_same(hpu_buf_text(&reading->marks), "break@7776 ");
    }
}

Test(feed_seam, keeps_a_loss_in_its_place_when_it_rotates)
{
    struct hpu_text ring = ring_of(workload(2, 100000, false, HPU_ENCODE_B16), 5000, 6000);

    memset((char *)ring.data + 16 * 500, 0xee, 32);
    memset((char *)ring.data + 16 * 3000, 0xee, 16);
    assert_same(hpu_buf_text(&read_bytes(ring.data, ring.size)->marks), "loss@2000=1 loss@4499=2 ");
}
