#include "clients/feed/events/program.h"

#include "base/plain_text.h"
#include "clients/common/program_file.h"
#include "hpu/model/model.h"

/* One line of hex could be any number. One of assembly is enough. */
#define TELLING_WORDS 2

bool hpu_looks_like_program(const struct hpu_source *head)
{
    char *plain = hpu_plain_text(hpu_source_text(head));
    unsigned lines = 0, words = 0;

    for (const char *at = plain; words < TELLING_WORDS && *(at += strspn(at, " \t\r\n"));) {
        const struct hpu_text line = {at, strcspn(at, "\r\n")};
        struct hpu_program_text listing = {0};
        struct hpu_error ignored;

        at += line.size;
        if (strchr(";#", *line.data))
            continue;

        const bool hex = (uint8_t)line.data[strspn(line.data, "0123456789abcdefABCDEFx")] <= ' ';
        if (hpu_program_text_parse(&listing, line, HPU_HEX_AUTO, &ignored) == 0)
            words += hex ? 1 : TELLING_WORDS;
        else if (!hex || lines > 0) /* zhc's stream starts with a count. */
            break;
        hpu_program_text_fini(&listing);
        lines++;
    }
    hpu_free(plain);
    return words >= TELLING_WORDS;
}

static int play(struct hpu_input *input, struct hpu_model *model, const struct hpu_params *params,
                struct hpu_error *err)
{
    if (hpu_input_begin(input, (struct hpu_target){.type = HPU_RECORD_EVENT}, err) < 0 ||
        hpu_input_mark(input, (struct hpu_mark){.kind = HPU_MARK_PARAMS, .params = *params}, err) <
            0)
        return -1;
    for (struct hpu_model_block block; hpu_model_next(model, &block);) {
        if (block.label && *block.label) {
            const struct hpu_mark label = {.kind = HPU_MARK_LABEL,
                                           .text = hpu_text_of(block.label)};

            if (hpu_input_mark(input, label, err) < 0)
                return -1;
        }
        if (hpu_input_records(input, block.events, block.count, err) < 0)
            return -1;
    }
    hpu_input_note(input, "modelled", 1, HPU_NONE,
                   "this is a program, so its times are the model's (%s) and not a board's",
                   HPU_DEFAULT_HARDWARE->name);
    return 0;
}

static void refuse(void *context, const char *line)
{
    struct hpu_error *err = context;

    if (!*err->message)
        hpu_error_set(err, HPU_FAULT_FAILED, "%s", line);
}

static int read_program(struct hpu_input *input, struct hpu_error *err)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_program_text listing = {0};
    struct hpu_workload workload = {0};

    config.machine = *HPU_DEFAULT_HARDWARE;
    config.iops = 1;
    if (hpu_program_source_load(&listing, input->source, input->path, HPU_HEX_AUTO, err) < 0)
        return -1;

    const struct hpu_limits limits = hpu_hardware_limits(&config.machine);
    *err->message = '\0';
    if (hpu_program_name_breaches(&listing, "a board would not run it", &limits, refuse, err) > 0) {
        hpu_program_text_fini(&listing);
        return -1;
    }
    hpu_workload_add(&workload, listing.program);
    listing.program = (struct hpu_program){0};
    hpu_program_text_fini(&listing);

    struct hpu_model *model = hpu_model_new(&config, &workload, err);
    const int result = model ? play(input, model, &config.machine.params, err) : -1;
    hpu_model_free(model);
    hpu_workload_fini(&workload);
    return result;
}

const struct hpu_reader hpu_program_reader = {.name = "program", .read = read_program};
