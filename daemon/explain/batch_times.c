#include "daemon/explain/batch_times.h"

#include "base/sort.h"
#include "hpu/model/pipeline.h"

/* How long after its acknowledge an event is logged, at an idle scheduler's average. */
#define UNLOCK_LATE 18
#define RETIRE_LATE 24

static uint64_t less(uint64_t time, uint64_t part)
{
    return time > part ? time - part : 0;
}

static int by_retire(const void *left, const void *right)
{
    const struct hpu_life *a = *(const struct hpu_life *const *)left;
    const struct hpu_life *b = *(const struct hpu_life *const *)right;

    if (a->retired != b->retired)
        return a->retired < b->retired ? -1 : 1;
    return HPU_ORDER(a->issued, b->issued);
}

/* The window's PBS in the order that they passed the unit, ending with NULL. */
static const struct hpu_life **list_pbs(const struct hpu_window *window)
{
    const struct hpu_life **list =
        hpu_alloc(window->life_count + 1, sizeof(const struct hpu_life *));
    size_t count = 0;

    for (const struct hpu_life *life = window->lives; life < window->lives + window->life_count;
         life++)
        if (life->id && hpu_insn_unit(life->word) == HPU_UNIT_PBS && life->unlocked != HPU_NONE)
            list[count++] = life;
    qsort(list, count, sizeof(const struct hpu_life *), by_retire);
    return list;
}

/* A batch, and those of its members that the window knows. */
struct members {
    const struct hpu_batch *batch;
    const struct hpu_life *const *lives;
    size_t count;
};

static uint64_t placed_at(uint64_t unlocked)
{
    return less(unlocked, UNLOCK_LATE + HPU_READ_DELAY +
                              hpu_hardware_v80(HPU_SCHEDULER_BOARD)->pbs_read_cycles);
}

/* Members that the window lacks came first, and are taken to have come as late as they can have. */
static void fetch_tables(struct hpu_pipeline *pipeline, struct members members)
{
    const uint64_t first = members.count ? members.lives[0]->unlocked : members.batch->last_unlock;

    for (size_t i = members.count; i < members.batch->size; i++)
        hpu_pipeline_fetch_table(pipeline, placed_at(first));
    for (size_t i = 0; i < members.count; i++)
        hpu_pipeline_fetch_table(pipeline, placed_at(members.lives[i]->unlocked));
}

/* Sends the batch through as it ran, and through a copy as if its last PBS had
 * flushed. Its rotation is whatever the rest leaves, so that a board's own pace counts. */
static struct hpu_batch_times replay(struct hpu_pipeline *pipeline, struct members members)
{
    const struct hpu_batch *batch = members.batch;
    const uint64_t ready = HPU_MAX(less(batch->last_unlock, UNLOCK_LATE), pipeline->open);
    uint64_t decided = ready;

    fetch_tables(pipeline, members);
    if (batch->start > batch->ready) {
        const uint64_t timeout =
            batch->start - hpu_batch_deadline(batch->first_unlock, batch->free, 0);
        const uint64_t first_read = less(batch->first_unlock, UNLOCK_LATE);

        decided = HPU_MAX(ready, hpu_batch_deadline(first_read, pipeline->open, timeout));
    }

    struct hpu_pipeline otherwise = *pipeline;
    const struct hpu_passage passage =
        hpu_pipeline_passage(pipeline, batch->size, decided, pipeline->last_table);
    const struct hpu_passage flushed =
        hpu_pipeline_passage(&otherwise, batch->size, ready, otherwise.last_table);
    const uint64_t outputs =
        members.count ? hpu_insn_operands(members.lives[0]->word).target_count : 1;
    const uint64_t tail = HPU_EXTRACT_CYCLES + HPU_OUTPUT_CYCLES * outputs + RETIRE_LATE;
    const uint64_t rotation = less(batch->first_retire, passage.rotation_start + tail);
    const uint64_t slope =
        HPU_MIN(hpu_hardware_v80(HPU_SCHEDULER_BOARD)->batch_slope, rotation / batch->size);
    const uint64_t saving = less(passage.rotation_start, flushed.rotation_start);

    hpu_pipeline_occupy(pipeline, passage, rotation, slope);
    hpu_pipeline_occupy(&otherwise, flushed, rotation, slope);
    return (struct hpu_batch_times){.cost = rotation + HPU_SLOT_CYCLES * batch->size,
                                    .saving = saving,
                                    .lead = less(batch->first_retire, otherwise.open + saving)};
}

struct hpu_batch_times *hpu_batch_times_of(const struct hpu_window *window)
{
    struct hpu_batch_times *times = hpu_alloc(window->batch_count + 1, sizeof *times);
    const struct hpu_life **list = window->of_board ? list_pbs(window) : NULL, **next = list;
    struct hpu_pipeline pipeline = {0};

    for (size_t i = 0; i < window->batch_count; i++) {
        const struct hpu_batch *batch = &window->batches[i].batch;
        size_t count = 0;

        if (batch->start == HPU_NONE) {
            times[i] =
                (struct hpu_batch_times){.cost = HPU_NONE, .saving = HPU_NONE, .lead = HPU_NONE};
        } else if (!list) {
            times[i] = (struct hpu_batch_times){.cost = hpu_batch_service(batch),
                                                .saving = hpu_batch_timeout_lost(batch)};
        } else {
            while (*next && (*next)->retired < batch->first_retire)
                next++;
            while (next[count] && next[count]->retired <= batch->last_retire)
                count++;
            times[i] =
                replay(&pipeline, (struct members){.batch = batch, .lives = next, .count = count});
        }
    }
    hpu_free(list);
    return times;
}
