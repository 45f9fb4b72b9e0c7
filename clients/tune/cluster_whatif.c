/* Times a cluster's programs on each of the clusters that --set describes. */
#include "clients/tune/axes.h"
#include "clients/tune/cluster.h"
#include "clients/tune/search.h"

struct sweep {
    struct hpu_tune *tune;
    struct hpu_axes axes;
    struct hpu_cluster_program program;
    struct hpu_cluster_timing *timings; /* By row. */
};

static struct hpu_cluster_config config_of(const struct sweep *sweep, size_t row)
{
    struct hpu_cluster_config config = hpu_cluster_config_of(&sweep->tune->model);
    struct hpu_setting settings[HPU_MOST_AXES];

    hpu_axes_pick(&sweep->axes, row, settings);
    hpu_cluster_set(&config, settings, sweep->axes.count);
    return config;
}

/* For the fewest registers that each board has in any row, so that an error names the file. */
static int load(struct sweep *sweep, struct hpu_error *err)
{
    struct hpu_cluster_config least = config_of(sweep, 0);

    for (size_t row = 0; row < sweep->axes.rows; row++) {
        const struct hpu_cluster_config config = config_of(sweep, row);

        if (hpu_cluster_config_check(&config, err) < 0)
            return -1;
        for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++)
            least.machines[id].registers =
                HPU_MIN(least.machines[id].registers, config.machines[id].registers);
    }
    return hpu_tune_cluster_load(sweep->tune, sweep->tune->cluster, &least, sweep->tune->optimize,
                                 &sweep->program, err);
}

static int time_row(struct sweep *sweep, size_t row, struct hpu_error *err)
{
    const struct hpu_cluster_config config = config_of(sweep, row);
    struct hpu_optimized_cluster optimized;

    if (!sweep->tune->optimize)
        return hpu_cluster_time(&config, &sweep->program, &sweep->timings[row], err);
    if (hpu_tune_search_cluster(sweep->tune, &sweep->program, &config, row, sweep->axes.rows,
                                &optimized, err) < 0)
        return -1;
    sweep->timings[row] = optimized.after;
    hpu_cluster_program_fini(&optimized.program);
    return 0;
}

static void add_clusters(const struct sweep *sweep)
{
    static const struct hpu_column figures[] = {
        {"span", HPU_TYPE_CYCLES},    {"saving", HPU_TYPE_SHARE},    {"last", HPU_TYPE_INTEGER},
        {"waiting", HPU_TYPE_CYCLES}, {"batches", HPU_TYPE_INTEGER}, {"timeouts", HPU_TYPE_INTEGER},
    };
    struct hpu_tune *tune = sweep->tune;
    const struct hpu_cluster_config base = hpu_cluster_config_of(&tune->model);
    struct hpu_cluster_timing baseline;
    struct hpu_error cannot_run;

    if (hpu_cluster_time(&base, &sweep->program, &baseline, &cannot_run) < 0)
        baseline.span = HPU_NONE;
    hpu_axes_table(&sweep->axes, tune, "whatif", NULL, figures, HPU_COUNT(figures));
    for (size_t row = 0; row < sweep->axes.rows; row++) {
        const struct hpu_cluster_timing *timing = &sweep->timings[row];
        const struct hpu_hardware machine = config_of(sweep, row).machines[0];
        struct hpu_value cells[HPU_COLUMN_LIMIT], *cell = hpu_axes_cells(&sweep->axes, row, cells);
        struct hpu_board_timing sum = {0};

        for (unsigned id = 0; id < sweep->program.count; id++) {
            sum.waiting += timing->boards[id].waiting;
            sum.batches += timing->boards[id].batches;
            sum.timeouts += timing->boards[id].timeouts;
        }
        *cell++ = hpu_axes_time(tune, &machine, timing->span);
        *cell++ = hpu_axes_saving(tune, &machine, timing->span, baseline.span);
        *cell++ = hpu_uint(timing->last);
        *cell++ = hpu_axes_time(tune, &machine, sum.waiting);
        *cell++ = hpu_uint(sum.batches);
        *cell = hpu_uint(sum.timeouts);
        hpu_tune_row(tune, cells);
    }
    hpu_tune_total(tune, "baseline", HPU_TYPE_CYCLES, hpu_uint(baseline.span));
}

static void add_boards(const struct sweep *sweep)
{
    static const struct hpu_column figures[] = {
        {"board", HPU_TYPE_INTEGER},   {"end", HPU_TYPE_CYCLES},       {"waiting", HPU_TYPE_CYCLES},
        {"batches", HPU_TYPE_INTEGER}, {"timeouts", HPU_TYPE_INTEGER},
    };
    struct hpu_tune *tune = sweep->tune;

    hpu_axes_table(&sweep->axes, tune, "boards", "Each board", figures, HPU_COUNT(figures));
    for (size_t row = 0; row < sweep->axes.rows; row++) {
        const struct hpu_hardware machine = config_of(sweep, row).machines[0];

        for (unsigned id = 0; id < sweep->program.count; id++) {
            const struct hpu_board_timing *board = &sweep->timings[row].boards[id];
            struct hpu_value cells[HPU_COLUMN_LIMIT];
            struct hpu_value *cell = hpu_axes_cells(&sweep->axes, row, cells);

            *cell++ = hpu_uint(id);
            *cell++ = hpu_axes_time(tune, &machine, board->end);
            *cell++ = hpu_axes_time(tune, &machine, board->waiting);
            *cell++ = hpu_uint(board->batches);
            *cell = hpu_uint(board->timeouts);
            hpu_tune_row(tune, cells);
        }
    }
}

int hpu_tune_whatif_cluster(struct hpu_tune *tune, struct hpu_error *err)
{
    struct sweep sweep = {.tune = tune};

    if (hpu_axes_init(&sweep.axes, tune, err) < 0)
        return -1;
    sweep.timings = hpu_alloc(sweep.axes.rows, sizeof *sweep.timings);

    int status = load(&sweep, err);
    for (size_t row = 0; status == 0 && row < sweep.axes.rows; row++)
        status = time_row(&sweep, row, err);
    if (status == 0) {
        add_clusters(&sweep);
        add_boards(&sweep);
    }
    hpu_cluster_program_fini(&sweep.program);
    hpu_free(sweep.timings);
    return status;
}
