/* The program that a command writes. */
#include <unistd.h>

#include "clients/common/outfile.h"
#include "clients/common/program_file.h"
#include "clients/tune/tune.h"
#include "hpu/program/assembly.h"

static bool is_hex(const char *path)
{
    return hpu_path_ends_with(path, ".hex");
}

/* A search can take minutes, so a mistyped directory is better found before it. */
static int try_directory(const char *path, struct hpu_error *err)
{
    struct hpu_outfile file;
    const int status = hpu_outfile_open(&file, path, err);

    hpu_outfile_close(&file);
    return status;
}

int hpu_tune_check_output(const struct hpu_tune *tune, struct hpu_error *err)
{
    const char *path = tune->output;
    struct hpu_list inputs = {0};

    for (size_t i = 0; i < tune->path_count; i++)
        inputs.items[inputs.count++] = tune->paths[i];
    if (tune->file)
        inputs.items[inputs.count++] = tune->file;
    if (tune->hardware.base.name && hpu_params_is_file(tune->hardware.base.name))
        inputs.items[inputs.count++] = tune->hardware.base.name;
    if (hpu_outfile_spare_inputs(path, &inputs, err) < 0)
        return -1;
    if (!is_hex(path) && !hpu_path_ends_with(path, ".asm") && strcmp(path, "-") != 0 &&
        strcmp(path, "/dev/null") != 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "-o %s: end the name with .asm or .hex, or give - for standard output",
                           path);
    return strcmp(path, "-") == 0 || access(path, F_OK) == 0 ? 0 : try_directory(path, err);
}

void hpu_tune_put_machine(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                          struct hpu_buf *comment)
{
    const struct hpu_hardware *usual = hpu_hardware_v80(machine->scheduler);
    struct hpu_buf changed = {0};

    hpu_hardware_print(&changed, machine, usual);
    hpu_buf_printf(comment, "The machine is %s%s%s\n%s", usual->name,
                   tune->model.opportunistic ? ", flushing opportunistically" : "",
                   changed.size ? ", but for:" : ".", hpu_buf_text(&changed));
    hpu_buf_fini(&changed);
}

/* Comments may quote a file's name, which must not become an instruction. */
static void put_comment(struct hpu_buf *out, const char *comment)
{
    while (comment && *comment) {
        const size_t length = strcspn(comment, "\n");

        hpu_buf_puts(out, length ? "; " : ";");
        hpu_text_escape(out, (struct hpu_text){comment, length});
        hpu_buf_puts(out, "\n");
        comment += length + (comment[length] == '\n');
    }
}

static void warn_of_objections(struct hpu_tune *tune, const uint32_t *words, size_t count)
{
    char text[HPU_INSN_TEXT_SIZE];
    size_t first = 0, found = 0;

    for (size_t i = 0; i < count; i++)
        if (hpu_assembly_objection(words[i]) && found++ == 0)
            first = i;
    if (found)
        hpu_tune_warn(tune, "not-loadable", found, "instruction %zu is %s, but %s", first,
                      hpu_assembly_text(words[first], text), hpu_assembly_objection(words[first]));
}

int hpu_tune_write(struct hpu_tune *tune, const struct hpu_program *program,
                   const struct hpu_preamble *preamble, const char *comment, struct hpu_error *err)
{
    const size_t count = hpu_program_body(program);
    struct hpu_buf text = {0};
    int status = 0;

    if (hpu_tune_check_showing(tune, err) < 0)
        return -1;
    if (is_hex(tune->output)) {
        status = hpu_program_text_check_hex(program, &preamble->luts, err);
        hpu_program_text_put_hex(&text, program->words, count);
    } else {
        hpu_buf_append(&text, preamble->text.data, preamble->text.size);
        put_comment(&text, comment);
        status = hpu_program_text_put_assembly(&text, program->words, count, &preamble->luts, err);
        hpu_buf_puts(&text, "\n"); /* As upstream's files end. */
        warn_of_objections(tune, program->words, count);
    }
    if (status == 0)
        status = hpu_program_file_save(tune->output, &text, err);
    hpu_buf_fini(&text);
    return status;
}
