#include "hpu/model/hardware_text.h"

#include <inttypes.h>

#include "base/plain_text.h"

#define MOST_KEYS 32
#define COMMENT_COLUMN 28

static bool is_scheduler(const char *key)
{
    return strcmp(key, HPU_SCHEDULER_KEY) == 0;
}

/* NULL for the clock and the scheduler. */
static const struct hpu_hardware_key *whole_key(const char *name)
{
    for (const struct hpu_hardware_key *key = hpu_hardware_keys; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static const char *key_named(const char *text, struct hpu_error *err)
{
    const char *names[MOST_KEYS + 1] = {HPU_FREQ_KEY, HPU_SCHEDULER_KEY};
    char spelt[48];

    for (size_t i = 0; hpu_hardware_keys[i].name; i++)
        names[i + 2] = hpu_hardware_keys[i].name;
    hpu_text_copy(spelt, sizeof spelt, hpu_text_of(text));
    for (char *dash = spelt; (dash = strchr(dash, '-'));)
        *dash = '_';

    const int index = hpu_parse_choice(spelt, names, err);
    return index < 0 ? NULL : names[index];
}

static int parse_value(const char *name, const char *text, double *value, struct hpu_error *err)
{
    const struct hpu_hardware_key *key = whole_key(name);
    uint64_t count;

    if (is_scheduler(name)) {
        *value = hpu_parse_choice(text, hpu_scheduler_names, err);
        return *value < 0 ? -1 : 0;
    }
    if (!key)
        return hpu_parse_number(text, value, err) < 0
                   ? -1
                   : hpu_params_check(&(struct hpu_params){.freq_mhz = *value}, err);
    if (hpu_parse_count(text, &count, err) < 0)
        return -1;
    if (count < key->least || count > key->most)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "%" PRIu64 " is not from %" PRIu64 " to %" PRIu64,
                           count, key->least, key->most);
    *value = (double)count;
    return 0;
}

int hpu_setting_parse(struct hpu_setting *setting, const char *key, const char *value,
                      struct hpu_error *err)
{
    *setting = (struct hpu_setting){.key = key_named(key, err)};
    if (!setting->key)
        return -1;
    if (parse_value(setting->key, value, &setting->value, err) < 0)
        return hpu_error_wrap(err, "%s", setting->key);
    return 0;
}

double hpu_hardware_get(const struct hpu_hardware *machine, const char *key)
{
    const struct hpu_hardware_key *whole = whole_key(key);
    struct hpu_hardware copy = *machine;

    if (is_scheduler(key))
        return machine->scheduler;
    return whole ? (double)*hpu_hardware_field(&copy, whole) : machine->params.freq_mhz;
}

void hpu_hardware_set(struct hpu_hardware *machine, struct hpu_setting setting)
{
    const struct hpu_hardware_key *whole = whole_key(setting.key);

    if (whole)
        *hpu_hardware_field(machine, whole) = (uint64_t)setting.value;
    else if (is_scheduler(setting.key))
        machine->scheduler = (enum hpu_scheduler_kind)setting.value;
    else
        machine->params.freq_mhz = setting.value;
}

static int parse_line(char *line, struct hpu_setting *setting, struct hpu_error *err)
{
    char *value = strchr(line, '=');

    if (!value)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%.40s' is not of the form key = value", line);
    *value++ = '\0';
    return hpu_setting_parse(setting, hpu_plain_text_trim(line), value + strspn(value, " "), err);
}

/* Release 1.1.0's calibrate fitted the simulator's scheduler, and wrote every key but that one. */
static const struct hpu_hardware *base_of(const struct hpu_setting *settings, size_t count)
{
    const struct hpu_hardware *base = HPU_DEFAULT_HARDWARE;

    for (size_t i = 0; i < count; i++) {
        if (is_scheduler(settings[i].key))
            return hpu_hardware_v80((enum hpu_scheduler_kind)settings[i].value);
        if (strcmp(settings[i].key, "query_cycles") == 0)
            base = hpu_hardware_v80(HPU_SCHEDULER_SIMULATOR);
    }
    return base;
}

static int parse_lines(struct hpu_hardware *machine, char *rest, struct hpu_error *err)
{
    struct hpu_setting settings[MOST_KEYS];
    size_t lines[MOST_KEYS], count = 0;

    for (size_t number = 1; rest; number++) {
        char *line = hpu_plain_text_trim(strsep(&rest, "\n"));
        struct hpu_setting setting;

        if (*line == '\0')
            continue;
        if (parse_line(line + strspn(line, " "), &setting, err) < 0)
            return hpu_error_wrap(err, "line %zu", number);
        for (size_t i = 0; i < count; i++)
            if (strcmp(settings[i].key, setting.key) == 0)
                return hpu_fail_as(err, HPU_FAULT_USAGE, "line %zu: %s is already set on line %zu",
                                   number, setting.key, lines[i]);
        settings[count] = setting;
        lines[count++] = number;
    }
    *machine = *base_of(settings, count);
    for (size_t i = 0; i < count; i++)
        hpu_hardware_set(machine, settings[i]);
    return count > 0 ? 0 : hpu_fail_as(err, HPU_FAULT_USAGE, "it sets no parameter");
}

int hpu_hardware_parse(struct hpu_hardware *machine, struct hpu_text content, struct hpu_error *err)
{
    char *plain = hpu_plain_text(content);
    const int status = parse_lines(machine, plain, err);

    hpu_free(plain);
    return status;
}

void hpu_hardware_print_key(struct hpu_buf *out, const struct hpu_hardware *machine,
                            const char *key, const char *comment)
{
    const size_t start = out->size;

    if (is_scheduler(key))
        hpu_buf_printf(out, "%s = %s", key, hpu_scheduler_names[machine->scheduler]);
    else
        hpu_buf_printf(out, "%s = %.15g", key, hpu_hardware_get(machine, key));
    if (comment) {
        hpu_buf_printf(out, "%*s# ", HPU_MAX(COMMENT_COLUMN - (int)(out->size - start), 1), "");
        hpu_text_escape(out, hpu_text_of(comment));
    }
    hpu_buf_puts(out, "\n");
}

void hpu_hardware_print(struct hpu_buf *out, const struct hpu_hardware *machine,
                        const struct hpu_hardware *usual)
{
    const struct hpu_hardware_key *next = hpu_hardware_keys;

    if (!usual || machine->scheduler != usual->scheduler)
        hpu_hardware_print_key(out, machine, HPU_SCHEDULER_KEY, NULL);
    for (const char *key = HPU_FREQ_KEY; key; key = next++->name)
        if (!usual || hpu_hardware_get(machine, key) != hpu_hardware_get(usual, key))
            hpu_hardware_print_key(out, machine, key, NULL);
}
