/* A row for each of the model's parameters, as far as the capture tells it. */
#include "daemon/answer/warnings.h"
#include "daemon/calibrate/estimate.h"
#include "daemon/replay/replay.h"
#include "hpu/model/hardware_text.h"

/* Not times, so that --unit leaves them as a parameter file needs them. */
static const struct hpu_column columns[] = {
    {"parameter", HPU_TYPE_TEXT}, {"value", HPU_TYPE_INTEGER},   {"low", HPU_TYPE_INTEGER},
    {"high", HPU_TYPE_INTEGER},   {"samples", HPU_TYPE_INTEGER}, {"default", HPU_TYPE_INTEGER},
    {"chosen", HPU_TYPE_INTEGER}, {"note", HPU_TYPE_TEXT},
};

struct calibration {
    struct hpu_cost_reader reader;
    struct hpu_replay replay;
};

static void on_event(void *reader, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct calibration *calibration = HPU_OWNER(reader, struct calibration, reader);
    const struct hpu_scan *scan = &calibration->replay.scan;
    const bool numbered =
        !hpu_range_limits_iops(&scan->range) || (iop && iop->number == scan->range.first_iop);

    hpu_reader_event(&calibration->reader, event, flight,
                     numbered && hpu_replay_selects_time(&calibration->replay, event->time));
}

static int read_stream(struct calibration *calibration, struct hpu_query *query,
                       struct hpu_error *err)
{
    struct hpu_replay *replay = &calibration->replay;
    const bool warns = calibration->reader.passes == 1; /* The second always runs. */

    hpu_replay_init(replay, query, query->views);
    hpu_reader_begin(&calibration->reader, replay->machine, &replay->scan.analysis->params);
    replay->all = (struct hpu_observer){.context = &calibration->reader,
                                        .event = on_event,
                                        .iop = hpu_reader_iop,
                                        .dropped = hpu_reader_dropped};
    replay->scan.quiet = !warns;

    /* Not hpu_replay_run, whose doubts of the stream's capacity and timeout do not bear on this. */
    const int result = hpu_scan_run(&replay->scan, err);
    hpu_reader_finish(&calibration->reader);
    if (warns)
        hpu_warn_of_source(&query->answer, query->views, replay->scan.analysis);
    hpu_replay_fini(replay);
    return result;
}

static void add_rows(struct hpu_answer *answer, const struct hpu_cost_reader *reader)
{
    struct hpu_hardware defaults = *hpu_estimate_defaults(reader);
    struct hpu_estimate *estimates = hpu_alloc(hpu_estimate_count(), sizeof *estimates);

    hpu_estimate_all(reader, estimates);
    for (size_t i = 0; i < hpu_estimate_count(); i++) {
        const struct hpu_estimate *estimate = &estimates[i];

        hpu_answer_row(answer, (struct hpu_value[]){
                                   hpu_string(hpu_hardware_keys[i].name),
                                   hpu_uint(estimate->value),
                                   hpu_uint(estimate->low),
                                   hpu_uint(estimate->high),
                                   hpu_uint(estimate->samples),
                                   hpu_uint(*hpu_hardware_field(&defaults, &hpu_hardware_keys[i])),
                                   hpu_uint(estimate->chosen),
                                   hpu_string(estimate->note),
                               });
    }
    hpu_answer_row(answer,
                   (struct hpu_value[HPU_COUNT(columns)]){
                       hpu_string(HPU_FREQ_KEY), [4] = hpu_uint(0),
                       [7] = hpu_string("a trace counts cycles; --freq-mhz gives the clock")});
    hpu_answer_total(
        answer, HPU_SCHEDULER_KEY, HPU_TYPE_TEXT,
        hpu_string(reader->pace.told ? hpu_scheduler_names[defaults.scheduler] : NULL));
    hpu_free(estimates);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct calibration *calibration = hpu_alloc(1, sizeof *calibration);
    const struct hpu_cost_reader *reader = &calibration->reader;

    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));

    int result = 0;
    while (result == 0 && hpu_reader_needs_pass(reader))
        result = read_stream(calibration, query, err);
    if (result == 0) {
        add_rows(&query->answer, reader);
        hpu_answer_warn(&query->answer, "left-out", reader->gaps,
                        "IOps that lack events or hold unknown instructions are left out");
    }
    hpu_free(calibration);
    return result;
}

const struct hpu_command hpu_calibrate_command = {hpu_query_always, run};
