#include "clients/tune/search.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define REDRAW_NS (100 * HPU_MS)

struct progress {
    size_t index, count;
    double freq_mhz;
    uint64_t drawn_ns; /* 0 before the first time. */
};

/* The cursor goes back to the start, so that whatever is printed next covers the line. */
static bool draw(void *context, double done, uint64_t span)
{
    struct progress *progress = context;
    const uint64_t now = hpu_now_ns();

    if (progress->drawn_ns && now - progress->drawn_ns < REDRAW_NS)
        return true;
    progress->drawn_ns = now;
    fprintf(stderr, "optimising: %3.0f%%",
            100 * ((double)progress->index + done) / (double)progress->count);
    if (span != HPU_NONE)
        fprintf(stderr, ", best %.0f us", (double)span / progress->freq_mhz);
    fputs("\033[K\r", stderr);
    return true;
}

static bool is_watched(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static struct hpu_optimize_options options_of(const struct hpu_tune *tune,
                                              const struct hpu_model_config *model,
                                              struct progress *progress)
{
    return (struct hpu_optimize_options){.model = model,
                                         .keep_registers = tune->keep_registers,
                                         .effort = tune->effort,
                                         .progress = is_watched() ? draw : NULL,
                                         .context = progress};
}

static int finish(const struct progress *progress, const char *name, int status,
                  struct hpu_error *err)
{
    if (progress->drawn_ns)
        fputs("\033[K", stderr);
    return status < 0 ? hpu_error_wrap(err, "%s", name) : 0;
}

int hpu_tune_search(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                    const struct hpu_model_config *model, size_t index, size_t count,
                    struct hpu_optimized *result, struct hpu_error *err)
{
    struct progress progress = {
        .index = index, .count = count, .freq_mhz = model->machine.params.freq_mhz};
    const struct hpu_optimize_options options = options_of(tune, model, &progress);

    return finish(&progress, input->name,
                  hpu_optimize(&input->listing.program, &options, result, err), err);
}

int hpu_tune_search_cluster(const struct hpu_tune *tune, const struct hpu_cluster_program *input,
                            const struct hpu_cluster_config *config, size_t index, size_t count,
                            struct hpu_optimized_cluster *result, struct hpu_error *err)
{
    struct progress progress = {
        .index = index, .count = count, .freq_mhz = config->machines->params.freq_mhz};
    const struct hpu_optimize_options options = options_of(tune, NULL, &progress);

    return finish(&progress, tune->cluster,
                  hpu_optimize_cluster(input, config, &options, result, err), err);
}
