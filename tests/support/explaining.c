#include "tests/support/explaining.h"

#include "clients/common/program_file.h"
#include "tests/support/random_program.h"

struct modelled model_programs(struct hpu_model_config config, const struct hpu_program *programs,
                               size_t count)
{
    struct modelled run = {.params = hpu_default_params};
    struct hpu_workload workload = {0};
    struct hpu_error err;

    for (size_t p = 0; p < count; p++) {
        struct hpu_program copy = {0};

        for (size_t i = 0; i < programs[p].count; i++)
            hpu_program_append(&copy, programs[p].words[i]);
        hpu_workload_add(&workload, copy);
    }
    config.iops = count;
    hpu_params_apply(&run.params, &config.machine.params);
    run.events = hpu_model_run(&config, &workload, &run.count, &err);
    cr_assert_not_null(run.events, "%s", err.message);
    hpu_workload_fini(&workload);
    return run;
}

struct modelled model_in_company(struct hpu_model_config config, const struct hpu_program *program)
{
    if (!config.queued)
        return model_programs(config, program, 1);

    uint64_t seed = config.seed;
    struct hpu_program all[3] = {[1] = *program};

    all[0] = hpu_program_random(&seed, 5 + config.seed % 90);
    all[2] = hpu_program_random(&seed, 5 + config.seed % 70);

    const struct modelled run = model_programs(config, all, HPU_COUNT(all));
    hpu_program_fini(&all[0]);
    hpu_program_fini(&all[2]);
    return run;
}

void model_as_board(struct modelled *run)
{
    for (struct hpu_event *event = run->events; event < run->events + run->count; event++) {
        event->sync_id %= 16;
        if (event->kind == HPU_REFILL)
            *event = (struct hpu_event){
                .time = event->time, .kind = HPU_REFILL, .flags = HPU_EVENT_STALE};
    }
}

struct hpu_program sample_program(const char *path)
{
    struct hpu_program_text listing = {0};
    struct hpu_error err;

    cr_assert_eq(hpu_program_file_load(&listing, path, HPU_HEX_AUTO, &err), 0, "%s", err.message);
    for (size_t i = 0; i < listing.program.count; i++)
        if (hpu_program_check_word(listing.program.words[i], HPU_V80_REGISTERS, &err) < 0) {
            hpu_program_text_fini(&listing);
            return (struct hpu_program){0};
        }
    free(listing.lines);
    hpu_program_close(&listing.program);
    return listing.program;
}

static void fill_window(const struct modelled *run, uint64_t iop, uint64_t from,
                        struct hpu_window *window)
{
    struct hpu_fold *fold = hpu_alloc(1, sizeof *fold);

    hpu_fold_init(fold, &run->params);

    struct hpu_observer observer = hpu_window_init(window, &fold->machine, iop);
    window->from = from;
    fold->observer = &observer;
    hpu_fold_events(fold, 0, run->events, run->count);
    hpu_fold_mark(fold, &(struct hpu_mark){.kind = HPU_MARK_END});
    hpu_window_close(window);
    hpu_fold_fini(fold);
    free(fold);
}

/* As explain does, it looks again if the IOp turns out to have started before the window. */
void model_window(const struct modelled *run, uint64_t iop, struct hpu_window *window)
{
    fill_window(run, iop, HPU_NONE, window);
    if (!window->ended || window->iop.position >= window->from)
        return;

    const uint64_t from = window->iop.position;
    hpu_window_fini(window);
    fill_window(run, iop, from, window);
}
