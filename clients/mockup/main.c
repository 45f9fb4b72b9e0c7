/* hputrace-mockup: pulls events from the model and hands them to an output, at a chosen pace. */
#include <inttypes.h>
#include <signal.h>

#include "base/cli.h"
#include "base/clock.h"
#include "base/log.h"
#include "clients/common/program_file.h"
#include "clients/mockup/cluster.h"
#include "clients/mockup/output.h"
#include "hpu/model/pool.h"

static volatile sig_atomic_t interrupted;

static void note_signal(int signal)
{
    (void)signal;
    interrupted = true;
}

/* The same signal again ends the program at once. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int check_program(const struct hpu_mockup_options *options, const char *path,
                         const struct hpu_program_text *listing, struct hpu_error *err)
{
    const struct hpu_limits limits = hpu_hardware_limits(&options->model.machine);
    char place[HPU_PLACE_TEXT_SIZE];

    for (size_t i = 0; i < listing->program.count; i++) {
        const uint32_t word = listing->program.words[i];

        if (hpu_insn_is_transfer(word) && hpu_program_check_word(word, limits.registers, err) < 0)
            return hpu_error_wrap(err, "%s: %s", path, hpu_program_text_place(listing, i, place));
        /* In a format from before inner SYNCs, each would end the IOp. */
        if (!hpu_encoding_has_inner_sync(options->encoding) &&
            (hpu_insn_is_transfer(word) || hpu_program_word_flags(word) & HPU_EVENT_INNER))
            return hpu_fail(
                err,
                "%s: %s: this runs as an inner SYNC, which format %s cannot hold; use b16 or h2",
                path, hpu_program_text_place(listing, i, place),
                hpu_encoding_names[options->encoding]);
    }
    return hpu_program_refuse_breaches(listing, path, &limits, err);
}

/* `preamble` gets the first program's. */
static int load_programs(const struct hpu_mockup_options *options, struct hpu_workload *workload,
                         struct hpu_preamble *preamble, struct hpu_error *err)
{
    const char *const *paths = (const char *const *)options->programs.data;

    if (!paths)
        return hpu_workload_generate(workload, options->workload, options->width,
                                     options->model.seed, err);
    for (size_t i = 0; i < options->programs.size / sizeof *paths; i++) {
        struct hpu_program_text listing = {0};

        if (hpu_program_file_load(&listing, paths[i], options->hex_version, err) < 0)
            return -1;
        if (check_program(options, paths[i], &listing, err) < 0) {
            hpu_program_text_fini(&listing);
            return -1;
        }
        hpu_workload_add(workload, listing.program);
        hpu_free(listing.lines);
        if (i == 0)
            *preamble = listing.preamble;
        else
            hpu_preamble_fini(&listing.preamble);
    }
    return 0;
}

static int edit_flushes(const struct hpu_mockup_options *options, struct hpu_workload *workload,
                        struct hpu_error *err)
{
    const uint64_t *indexes = (const uint64_t *)options->flushes.data;

    if (indexes && workload->count > 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--add-flush needs one --program, or a --workload other than mix");
    for (size_t i = 0; options->no_flush && i < workload->count; i++)
        hpu_program_remove_flushes(&workload->programs[i]);
    for (size_t i = 0; indexes && i < options->flushes.size / sizeof *indexes; i++)
        if (hpu_program_add_flush(workload->programs, indexes[i], err) < 0)
            return hpu_error_wrap(err, "--add-flush");
    return 0;
}

/* Assembly is for upstream's loader, which takes no SYNC. Hex is what the scheduler receives. */
static int save_program(const char *path, const struct hpu_program *program,
                        const struct hpu_preamble *preamble, struct hpu_error *err)
{
    struct hpu_buf text = {0};
    int status = 0;

    if (hpu_path_ends_with(path, ".asm")) {
        hpu_buf_append(&text, preamble->text.data, preamble->text.size);
        status = hpu_program_text_put_assembly(&text, program->words, hpu_program_body(program),
                                               &preamble->luts, err);
        hpu_buf_puts(&text, "\n");
    } else {
        status = hpu_program_text_check_hex(program, &preamble->luts, err);
        hpu_program_text_put_hex(&text, program->words, program->count);
    }
    if (status == 0)
        status = hpu_program_file_save(path, &text, err);
    hpu_buf_fini(&text);
    return status;
}

static struct hpu_event_output *open_output(const struct hpu_mockup_options *options,
                                            struct hpu_error *err)
{
    if (options->output)
        return hpu_output_file(options->output, options->encoding, err);
    if (options->ring)
        return hpu_output_ring(options->ring, options->encoding, options->ring_size, err);
    return hpu_output_stream(options->socket, options->stream, &options->model.machine.params,
                             &options->pace, 0, err);
}

/* After a signal the IOps under way finish flat out, so that the trace ends on a whole one. */
static int play(struct hpu_model *model, struct hpu_mockup_options *options,
                struct hpu_event_output *output, struct hpu_error *err)
{
    const bool endless = options->model.iops == HPU_NONE;
    struct hpu_model_block block = {0};

    while (block.count > 0 || hpu_model_next(model, &block)) {
        size_t due = block.count;

        if (interrupted || (endless && hpu_model_collision(model) != HPU_NONE))
            hpu_model_wind_down(model);
        if (!interrupted)
            due = hpu_pace_admit(&options->pace, block.events, block.count);
        if (due == 0)
            continue;
        if (output->write(output, block.label, block.events, due, err) < 0)
            return -1;
        block = (struct hpu_model_block){.events = block.events + due, .count = block.count - due};
    }
    return 0;
}

static void hang(uint64_t iops)
{
    hpu_log("stalled in IOp %" PRIu64 ", as asked; interrupt to finish", iops);
    while (!interrupted)
        hpu_sleep_ns(50 * HPU_MS);
}

static int check_syncs(const struct hpu_model *model, struct hpu_error *err)
{
    const uint64_t iop = hpu_model_collision(model);

    if (iop == HPU_NONE)
        return 0;
    return hpu_fail(err,
                    "SYNC collision: IOp %" PRIu64 " entered the pool while IOp %" PRIu64
                    " was still in it, and both have one sync_id. A board loses the later SYNC, "
                    "so its application hangs; queue at most %d IOps at a time",
                    iop, iop - HPU_SYNC_IDS, HPU_SYNC_IDS);
}

static int run(struct hpu_mockup_options *options, struct hpu_model *model, struct hpu_error *err)
{
    catch_signals();

    struct hpu_event_output *output = open_output(options, err);
    if (!output)
        return -1;
    hpu_mockup_tell_if_endless(options);

    int status = play(model, options, output, err);
    if (status == 0 && hpu_model_stalled(model) && !options->output)
        hang(options->model.stall_after_iops);
    if (output->close(output, status < 0, err) < 0 || status < 0)
        return -1;
    return check_syncs(model, err);
}

static int carry_out(struct hpu_mockup_options *options, struct hpu_workload *workload,
                     struct hpu_preamble *preamble, struct hpu_error *err)
{
    const char *written = options->output ? options->output
                          : options->ring ? options->ring
                                          : options->save_program;

    if (written && hpu_mockup_spare_inputs(options, written, err) < 0)
        return -1;
    if (options->clusters.size) {
        catch_signals();
        return hpu_mockup_run_cluster(options, &interrupted, err);
    }
    if (load_programs(options, workload, preamble, err) < 0 ||
        edit_flushes(options, workload, err) < 0)
        return -1;
    if (options->save_program)
        return save_program(options->save_program, hpu_workload_next(workload), preamble, err);

    struct hpu_model *model = hpu_model_new(&options->model, workload, err);
    int status = model ? run(options, model, err) : -1;

    hpu_model_free(model);
    return status;
}

int main(int argc, char **argv)
{
    struct hpu_mockup_options options;
    struct hpu_workload workload = {0};
    struct hpu_preamble preamble = {0};
    struct hpu_error err;

    hpu_mockup_options_parse(&options, argc, argv);

    int status = carry_out(&options, &workload, &preamble, &err);
    hpu_preamble_fini(&preamble);
    hpu_workload_fini(&workload);
    hpu_mockup_options_fini(&options);
    return status < 0 ? hpu_cli_report(&err) : HPU_EXIT_OK;
}
