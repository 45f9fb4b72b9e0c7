#include "daemon/replay/span_steps.h"

#include <ctype.h>

#include "base/sort.h"

#define SURVEY_LIMIT (UINT32_C(1) << 20) /* Of steps, and of ranks. */

/* A rank's steps, for as long as their numbers go up from run to run. A step's place in that order
 * is its epoch and then its number. */
struct hpu_step_series {
    uint64_t count, greatest; /* Of its early steps; after the survey, of its warm-up. */
    int64_t end;              /* Of the last step's span in its warm-up. */
    uint64_t last;            /* The greatest place of a step's own span, plus one; or 0. */
};

struct rank {
    size_t series; /* From 1. */
    uint64_t run, greatest;
    uint64_t cut_epoch; /* The latest to lose a step, plus one. */
};

struct early_step {
    uint64_t series, place;
    int64_t end;
};

bool hpu_request_picks_steps(const struct hpu_request *request)
{
    return (request->step && *request->step) ||
           (request->warmup != HPU_NONE && request->warmup > 0);
}

/* Leaves `number` alone if there are no digits. */
static const char *take_number(const char *text, uint64_t *number)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return text;
    *number = strtoull(text, &end, 10);
    return end;
}

int hpu_step_choice_init(struct hpu_step_choice *choice, const struct hpu_request *request,
                         struct hpu_error *err)
{
    *choice = (struct hpu_step_choice){.last = HPU_NONE,
                                       .has_range = request->step && *request->step,
                                       .warmup = request->warmup == HPU_NONE ? 0 : request->warmup,
                                       .ranks.item_size = sizeof(struct rank),
                                       .early.item_size = sizeof(struct early_step)};
    if (!request->step || !*request->step)
        return 0;

    const char *rest = take_number(request->step, &choice->first);
    if (strncmp(rest, "..", 2) == 0)
        rest = take_number(rest + 2, &choice->last);
    else
        choice->last = choice->first;
    if (*rest || choice->first > choice->last)
        return hpu_fail_as(
            err, HPU_FAULT_USAGE,
            "--step: '%.60s' is not a number, or a rising range such as 3..7, 3.. or ..7",
            request->step);
    return 0;
}

void hpu_step_choice_fini(struct hpu_step_choice *choice)
{
    hpu_text_table_fini(&choice->ranks);
    hpu_text_table_fini(&choice->early);
    hpu_free(choice->series);
}

void hpu_step_choice_break(struct hpu_step_choice *choice)
{
    choice->run++;
}

static uint64_t place_of(const struct hpu_span *span)
{
    return (uint64_t)(uint32_t)(span->epoch + 1) << 32 | span->step;
}

/* NULL past the limit. */
static struct rank *rank_of(struct hpu_step_choice *choice,
                            const struct hpu_writer_texts *writer_texts,
                            const struct hpu_span *span)
{
    const uint32_t number = hpu_writer_texts_site(writer_texts, span->track).rank;
    struct rank *rank = hpu_text_table_get(&choice->ranks, HPU_TEXT_OF_BYTES(number), SURVEY_LIMIT);

    choice->overflowed |= !rank;
    if (rank && span->role == HPU_SPAN_RUN)
        rank->run = HPU_NONE;
    if (!rank || span->step == HPU_SPAN_NO_STEP)
        return rank;
    if (!rank->series || (rank->run != choice->run && place_of(span) <= rank->greatest))
        *rank = (struct rank){.series = ++choice->series_met};
    rank->run = choice->run;
    rank->greatest = HPU_MAX(rank->greatest, place_of(span));
    choice->saw_step = true;
    return rank;
}

void hpu_step_choice_survey(struct hpu_step_choice *choice,
                            const struct hpu_writer_texts *writer_texts,
                            const struct hpu_span *span)
{
    const struct rank *rank = rank_of(choice, writer_texts, span);

    if (choice->overflowed || span->step == HPU_SPAN_NO_STEP)
        return;
    if (rank->series > choice->series_count) {
        choice->series = hpu_grow(choice->series, &choice->series_capacity, rank->series,
                                  sizeof *choice->series);
        choice->series[choice->series_count++] = (struct hpu_step_series){0};
    }

    struct hpu_step_series *series = &choice->series[rank->series - 1];
    const uint64_t key[] = {rank->series, place_of(span)};
    if (span->role == HPU_SPAN_STEP)
        series->last = HPU_MAX(series->last, key[1] + 1);
    if (series->count >= choice->warmup && key[1] > series->greatest)
        return;

    struct early_step *step =
        hpu_text_table_get(&choice->early, HPU_TEXT_OF_BYTES(key), SURVEY_LIMIT);
    if ((choice->overflowed = !step))
        return;
    if (!step->series) {
        *step = (struct early_step){key[0], key[1], INT64_MIN};
        series->count++;
        series->greatest = HPU_MAX(series->greatest, key[1]);
    }
    if (span->role == HPU_SPAN_STEP && span->flags & HPU_SPAN_HAS_START &&
        __builtin_add_overflow(span->start, span->duration, &step->end))
        step->end = INT64_MAX;
}

static int compare_places(const void *left, const void *right)
{
    const struct early_step *a = left, *b = right;

    return HPU_ORDER(a->place, b->place);
}

int hpu_step_choice_end_survey(struct hpu_step_choice *choice, struct hpu_error *err)
{
    struct early_step *steps = (struct early_step *)choice->early.items.data;

    if (choice->overflowed)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "--warmup can leave out at most %u steps; use --step", SURVEY_LIMIT);
    hpu_sort(steps, choice->early.count, sizeof *steps, compare_places);
    for (size_t i = 0; i < choice->series_count; i++)
        choice->series[i] =
            (struct hpu_step_series){.end = INT64_MIN, .last = choice->series[i].last};
    for (size_t i = 0; i < choice->early.count; i++) {
        struct hpu_step_series *series = &choice->series[steps[i].series - 1];

        if (series->count < choice->warmup)
            *series = (struct hpu_step_series){series->count + 1, steps[i].place,
                                               HPU_MAX(series->end, steps[i].end), series->last};
    }
    hpu_text_table_fini(&choice->early);
    hpu_text_table_fini(&choice->ranks);
    choice->run = choice->series_met = 0;
    return 0;
}

/* What is in no step is part of the warm-up if it starts before that ends. If no step follows, so
 * is all the rest: the profiler's own last calls must not stand for the run. */
static bool is_warmup(const struct hpu_step_choice *choice, const struct rank *rank,
                      const struct hpu_span *span)
{
    const size_t number = rank->series ? rank->series : choice->series_met + 1;

    if (number > choice->series_count)
        return false;

    const struct hpu_step_series *series = &choice->series[number - 1];
    if (series->last > 0 && series->last - 1 <= series->greatest)
        return true;
    if (span->step != HPU_SPAN_NO_STEP)
        return place_of(span) <= series->greatest;
    return span->flags & HPU_SPAN_HAS_START && span->start < series->end;
}

bool hpu_step_choice_keeps(struct hpu_step_choice *choice,
                           const struct hpu_writer_texts *writer_texts, const struct hpu_span *span)
{
    struct rank *rank = rank_of(choice, writer_texts, span);

    if (!rank || span->role == HPU_SPAN_RUN)
        return false;
    if (span->role == HPU_SPAN_EPOCH)
        return rank->cut_epoch != span->epoch + UINT64_C(1);

    const bool numbered = span->step != HPU_SPAN_NO_STEP;
    const bool kept = !is_warmup(choice, rank, span) &&
                      (!choice->has_range ||
                       (numbered && span->step >= choice->first && span->step <= choice->last));
    if (!kept && numbered)
        rank->cut_epoch = span->epoch + UINT64_C(1);
    return kept;
}
