#include "daemon/names/trials.h"

#define WAYS 4 /* Trials whose keys may share a place, newest first. */

static struct hpu_trial *place_of(struct hpu_trials *trials, const struct hpu_trial *trial)
{
    return &trials->kept[(trial->key >> 32) % (HPU_KEPT_TRIALS / WAYS) * WAYS];
}

static bool find(struct hpu_trial_memory *memory, struct hpu_trial *trial)
{
    struct hpu_trials *trials = HPU_OWNER(memory, struct hpu_trials, memory);
    const struct hpu_trial *place = place_of(trials, trial);
    bool found = false;

    pthread_mutex_lock(&trials->lock);
    for (size_t i = 0; i < WAYS && !found; i++)
        if ((found = place[i].key == trial->key && place[i].owner == trial->owner))
            *trial = place[i];
    pthread_mutex_unlock(&trials->lock);
    return found;
}

static void keep(struct hpu_trial_memory *memory, const struct hpu_trial *trial,
                 const struct hpu_shape *shape)
{
    struct hpu_trials *trials = HPU_OWNER(memory, struct hpu_trials, memory);
    struct hpu_trial *place = place_of(trials, trial);
    struct hpu_named_program named = {.owner = trial->owner,
                                      .fingerprint = trial->scalar_built_in ? shape->family
                                                                            : shape->fingerprint};

    pthread_mutex_lock(&trials->lock);
    memmove(place + 1, place, (WAYS - 1) * sizeof *place);
    *place = *trial;
    pthread_mutex_unlock(&trials->lock);
    stpcpy(named.operation, trial->operation);
    if (*named.operation)
        hpu_trials_list(trials, &named);
}

struct hpu_trials *hpu_trials_new(void)
{
    struct hpu_trials *trials = hpu_alloc(1, sizeof *trials);

    trials->memory = (struct hpu_trial_memory){.find = find, .keep = keep};
    pthread_mutex_init(&trials->lock, NULL);
    return trials;
}

void hpu_trials_free(struct hpu_trials *trials)
{
    if (trials)
        pthread_mutex_destroy(&trials->lock);
    hpu_free(trials);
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
