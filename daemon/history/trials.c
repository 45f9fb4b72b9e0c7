#include "daemon/history/trials.h"

#include "hpu/compute/recognize.h"
#include "hpu/model/hardware.h"

#define WAYS 4 /* Trials whose keys may share a place, newest first. */

struct hpu_trials *hpu_trials_new(void)
{
    struct hpu_trials *trials = hpu_alloc(1, sizeof *trials);

    pthread_mutex_init(&trials->lock, NULL);
    return trials;
}

void hpu_trials_free(struct hpu_trials *trials)
{
    if (trials)
        pthread_mutex_destroy(&trials->lock);
    hpu_free(trials);
}

static struct hpu_trial *place_of(struct hpu_trials *trials, const struct hpu_trial *trial)
{
    return &trials->kept[(trial->key >> 32) % (HPU_KEPT_TRIALS / WAYS) * WAYS];
}

static bool find(struct hpu_trials *trials, struct hpu_trial *trial)
{
    const struct hpu_trial *place = place_of(trials, trial);
    bool found = false;

    pthread_mutex_lock(&trials->lock);
    for (size_t i = 0; i < WAYS && !found; i++)
        if ((found = place[i].key == trial->key && place[i].owner == trial->owner))
            *trial = place[i];
    pthread_mutex_unlock(&trials->lock);
    return found;
}

static void keep(struct hpu_trials *trials, const struct hpu_trial *trial)
{
    struct hpu_trial *place = place_of(trials, trial);

    pthread_mutex_lock(&trials->lock);
    memmove(place + 1, place, (WAYS - 1) * sizeof *place);
    *place = *trial;
    pthread_mutex_unlock(&trials->lock);
}

void hpu_trials_run(struct hpu_trials *trials, struct hpu_trial *trial, const uint32_t *words,
                    size_t count, const struct hpu_shape *shape)
{
    const struct hpu_program program = {.words = (uint32_t *)words, .count = count};
    struct hpu_recognized recognized;

    if (trials && find(trials, trial))
        return;
    hpu_recognize(&program, NULL, &HPU_DEFAULT_HARDWARE->heap, &recognized);
    trial->scalar_built_in = recognized.scalar_built_in;
    hpu_text_copy(trial->operation, sizeof trial->operation, hpu_text_of(recognized.name));
    if (!trials)
        return;
    keep(trials, trial);

    struct hpu_named_program named = {.owner = trial->owner,
                                      .fingerprint = trial->scalar_built_in ? shape->family
                                                                            : shape->fingerprint};
    if (stpcpy(named.operation, trial->operation) > named.operation)
        hpu_trials_list(trials, &named);
}

void hpu_trials_list(struct hpu_trials *trials, const struct hpu_named_program *program)
{
    bool known = false;

    pthread_mutex_lock(&trials->lock);
    for (size_t i = 0, count = HPU_MIN(trials->listings, HPU_LISTED_PROGRAMS); i < count; i++) {
        const struct hpu_named_program *old = &trials->listed[i];

        known |= old->fingerprint == program->fingerprint && old->owner == program->owner &&
                 strcmp(old->operation, program->operation) == 0;
    }
    if (!known)
        trials->listed[trials->listings++ % HPU_LISTED_PROGRAMS] = *program;
    pthread_mutex_unlock(&trials->lock);
}

size_t hpu_trials_listed(struct hpu_trials *trials,
                         struct hpu_named_program out[HPU_LISTED_PROGRAMS])
{
    pthread_mutex_lock(&trials->lock);

    const uint64_t end = trials->listings, count = HPU_MIN(end, HPU_LISTED_PROGRAMS);
    for (size_t i = 0; i < count; i++)
        out[i] = trials->listed[(end - count + i) % HPU_LISTED_PROGRAMS];
    pthread_mutex_unlock(&trials->lock);
    return count;
}
