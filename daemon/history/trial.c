#include "daemon/history/trial.h"

#include "hpu/compute/recognize.h"
#include "hpu/model/hardware.h"

void hpu_trial_run(struct hpu_trial *trial, struct hpu_trial_memory *memory, const uint32_t *words,
                   size_t count, const struct hpu_shape *shape)
{
    const struct hpu_program program = {.words = (uint32_t *)words, .count = count};
    struct hpu_recognized recognized;

    if (memory && memory->find(memory, trial))
        return;
    hpu_recognize(&program, NULL, &HPU_DEFAULT_HARDWARE->heap, &recognized);
    trial->scalar_built_in = recognized.scalar_built_in;
    hpu_text_copy(trial->operation, sizeof trial->operation, hpu_text_of(recognized.name));
    if (memory)
        memory->keep(memory, trial, shape);
}
