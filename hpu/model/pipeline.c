#include "hpu/model/pipeline.h"

#define TABLE_LATENCY 623
#define TABLE_PERIOD 520
#define TABLE_TO_ROTATION 12

#define SWITCH_LEAD 117        /* From the key switch's start to the rotation's, */
#define SWITCH_LEAD_EACH 97    /* and for each member. */
#define SWITCH_SHORTER_EACH 60 /* Than batch_slope: a member's key switch, up to the opening. */
#define SWITCH_TAIL_EACH 192   /* The rest of it. */

#define ITERATIONS 878
#define OPENING_ITERATION 853

uint64_t hpu_pipeline_least_delay(void)
{
    return TABLE_LATENCY + TABLE_TO_ROTATION + HPU_EXTRACT_CYCLES + HPU_OUTPUT_CYCLES -
           HPU_SLOT_CYCLES;
}

uint64_t hpu_pipeline_fetch_table(struct hpu_pipeline *pipeline, uint64_t placed)
{
    pipeline->last_table = HPU_MAX(placed + TABLE_LATENCY, pipeline->last_table + TABLE_PERIOD);
    return pipeline->last_table;
}

struct hpu_passage hpu_pipeline_passage(const struct hpu_pipeline *pipeline, uint64_t size,
                                        uint64_t decided, uint64_t table)
{
    const uint64_t switch_start = HPU_MAX(decided, pipeline->switch_free);
    const uint64_t inputs =
        HPU_MAX(switch_start + SWITCH_LEAD + SWITCH_LEAD_EACH * size, table + TABLE_TO_ROTATION);

    return (struct hpu_passage){.size = size,
                                .switch_start = switch_start,
                                .rotation_start = HPU_MAX(inputs, pipeline->rotation_free)};
}

void hpu_pipeline_occupy(struct hpu_pipeline *pipeline, struct hpu_passage passage,
                         uint64_t rotation, uint64_t slope)
{
    const uint64_t switch_each = HPU_MAX(slope, SWITCH_SHORTER_EACH) - SWITCH_SHORTER_EACH;

    pipeline->open = HPU_MAX(passage.switch_start + switch_each * passage.size,
                             passage.rotation_start + rotation * OPENING_ITERATION / ITERATIONS);
    pipeline->switch_free = pipeline->open + SWITCH_TAIL_EACH * passage.size;
    pipeline->rotation_free = passage.rotation_start + rotation + HPU_SLOT_CYCLES * passage.size;
}
