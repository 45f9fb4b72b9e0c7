#include "clients/common/hardware_options.h"

#include <unistd.h>

#include "base/cli.h"
#include "clients/common/program_file.h"

#define FILE_LIMIT HPU_MIB

int hpu_parse_params(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_hardware *machine = target;
    struct hpu_buf content = {0};

    if (hpu_parse_hardware(text, machine, err) == 0)
        return 0;
    if (!strpbrk(text, "/.") && access(text, F_OK) < 0)
        return hpu_error_wrap(err, "there is no such file or set");

    int status = hpu_text_file_load(text, FILE_LIMIT, &content, err);
    if (status == 0 && (hpu_hardware_parse(machine, hpu_text_in(&content), err) < 0 ||
                        hpu_hardware_check(machine, err) < 0))
        status = hpu_error_wrap(err, "%s", text);
    machine->name = text;
    hpu_buf_fini(&content);
    return status;
}

bool hpu_params_is_file(const char *name)
{
    return hpu_parse_hardware(name, &(struct hpu_hardware){0}, &(struct hpu_error){0}) < 0;
}

static int add_settings(struct hpu_hardware_options *options, char *rest, struct hpu_error *err)
{
    const char *key = strsep(&rest, "=");
    char name[HPU_SETTING_NAME_SIZE];

    if (!rest)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not of the form KEY=VALUE", key);
    for (bool first = true; rest; first = false) {
        struct hpu_setting setting;

        if (hpu_cluster_setting_parse(&setting, key, strsep(&rest, ","), err) < 0)
            return -1;
        for (size_t i = 0; first && i < options->count; i++)
            if (hpu_settings_are_rivals(options->settings[i], setting))
                return hpu_fail_as(err, HPU_FAULT_USAGE, "%s is set twice",
                                   hpu_setting_name(setting, name));
        if (options->count == HPU_MOST_SETTINGS)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "there are more than %d values",
                               HPU_MOST_SETTINGS);
        options->settings[options->count++] = setting;
    }
    return 0;
}

int hpu_parse_settings(const char *text, void *target, struct hpu_error *err)
{
    char *copy = hpu_strdup(text);
    const int status = add_settings(target, copy, err);

    hpu_free(copy);
    return status;
}

int hpu_parse_flush_mode(const char *text, void *target, struct hpu_error *err)
{
    const int choice =
        hpu_parse_choice(text, (const char *const[]){"strict", "opportunistic", NULL}, err);

    *(bool *)target = choice == 1;
    return choice < 0 ? -1 : 0;
}

bool hpu_hardware_options_set(const struct hpu_hardware_options *options, const char *key)
{
    for (size_t i = 0; i < options->count; i++)
        if (strcmp(options->settings[i].key, key) == 0)
            return true;
    return false;
}

int hpu_hardware_options_check_boards(const struct hpu_hardware_options *options, unsigned boards,
                                      struct hpu_error *err)
{
    char name[HPU_SETTING_NAME_SIZE];

    for (size_t i = 0; i < options->count; i++)
        if (options->settings[i].boards >> boards)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "--set %s: the last board is %u",
                               hpu_setting_name(options->settings[i], name), boards - 1);
    return 0;
}

void hpu_hardware_options_apply_base(const struct hpu_hardware_options *options,
                                     struct hpu_model_config *model)
{
    char name[HPU_SETTING_NAME_SIZE];

    for (size_t i = 0; !options->for_cluster && i < options->count; i++)
        if (hpu_setting_needs_cluster(options->settings[i]))
            hpu_cli_refuse("--set %s needs --cluster",
                           hpu_setting_name(options->settings[i], name));
    model->machine = options->base.name ? options->base : *HPU_DEFAULT_HARDWARE;
    model->opportunistic = options->opportunistic;
}

void hpu_hardware_options_apply(const struct hpu_hardware_options *options,
                                struct hpu_model_config *model)
{
    const struct hpu_setting *settings = options->settings;

    hpu_hardware_options_apply_base(options, model);
    for (size_t i = 0; i < options->count; i++) {
        if (i > 0 && hpu_settings_are_rivals(settings[i], settings[i - 1]))
            hpu_cli_refuse("--set: %s has several values, which only 'hputrace-tune whatif' takes",
                           settings[i].key);
        if (!hpu_setting_needs_cluster(settings[i]))
            hpu_hardware_set(&model->machine, settings[i]);
    }
}
