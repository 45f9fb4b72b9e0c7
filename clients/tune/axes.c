#include "clients/tune/axes.h"

#define MOST_ROWS 1024
#define MOST_OPTIMISED_ROWS 64

int hpu_axes_init(struct hpu_axes *axes, const struct hpu_tune *tune, struct hpu_error *err)
{
    const struct hpu_setting *settings = tune->hardware.settings;
    const size_t most = tune->optimize ? MOST_OPTIMISED_ROWS : MOST_ROWS;

    *axes = (struct hpu_axes){.rows = 1};
    for (size_t i = 0; i < tune->hardware.count; i++) {
        if (i == 0 || !hpu_settings_are_rivals(settings[i], settings[i - 1])) {
            if (axes->count == HPU_MOST_AXES)
                return hpu_fail_as(err, HPU_FAULT_USAGE, "--set names more than %d keys",
                                   HPU_MOST_AXES);
            axes->items[axes->count++].values = &settings[i];
        }
        axes->items[axes->count - 1].count++;
    }
    for (size_t i = 0; i < axes->count; i++)
        if ((axes->rows *= axes->items[i].count) > most)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "--set gives more than %zu combinations%s",
                               most, tune->optimize ? ", which is the limit with --optimize" : "");
    return 0;
}

void hpu_axes_pick(const struct hpu_axes *axes, size_t row, struct hpu_setting *settings)
{
    for (size_t i = axes->count; i-- > 0; row /= axes->items[i].count)
        settings[i] = axes->items[i].values[row % axes->items[i].count];
}

static enum hpu_column_type type_of(struct hpu_setting setting)
{
    if (strcmp(setting.key, HPU_SCHEDULER_KEY) == 0)
        return HPU_TYPE_TEXT;
    return strcmp(setting.key, HPU_FREQ_KEY) == 0 || strcmp(setting.key, HPU_LINK_RATE_KEY) == 0
               ? HPU_TYPE_NUMBER
               : HPU_TYPE_INTEGER;
}

static struct hpu_value cell_of(struct hpu_setting setting)
{
    if (type_of(setting) == HPU_TYPE_TEXT)
        return hpu_string(hpu_scheduler_names[(size_t)setting.value]);
    return type_of(setting) == HPU_TYPE_INTEGER ? hpu_uint((uint64_t)setting.value)
                                                : hpu_real(setting.value);
}

void hpu_axes_table(const struct hpu_axes *axes, struct hpu_tune *tune, const char *name,
                    const char *title, const struct hpu_column *figures, size_t count)
{
    struct hpu_column columns[HPU_COLUMN_LIMIT] = {0};
    char key[HPU_SETTING_NAME_SIZE];

    for (size_t i = 0; i < axes->count; i++) {
        const struct hpu_setting setting = *axes->items[i].values;

        hpu_text_copy(columns[i].name, sizeof columns[i].name,
                      hpu_text_of(hpu_setting_name(setting, key)));
        columns[i].type = type_of(setting);
    }
    memcpy(columns + axes->count, figures, count * sizeof *figures);
    hpu_tune_table(tune, name, title, columns, axes->count + count);
}

struct hpu_value *hpu_axes_cells(const struct hpu_axes *axes, size_t row, struct hpu_value *cells)
{
    struct hpu_setting settings[HPU_MOST_AXES];

    hpu_axes_pick(axes, row, settings);
    for (size_t i = 0; i < axes->count; i++)
        *cells++ = cell_of(settings[i]);
    return cells;
}

struct hpu_value hpu_axes_time(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                               uint64_t cycles)
{
    const double ratio = tune->model.machine.params.freq_mhz / machine->params.freq_mhz;

    return tune->style.unit == HPU_IN_CYCLES || ratio == 1 ? hpu_uint(cycles)
                                                           : hpu_real((double)cycles * ratio);
}

struct hpu_value hpu_axes_saving(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                                 uint64_t cycles, uint64_t baseline)
{
    const double us = (double)cycles / machine->params.freq_mhz;
    const double baseline_us = (double)baseline / tune->model.machine.params.freq_mhz;

    return baseline == HPU_NONE ? hpu_null() : hpu_real(1 - us / baseline_us);
}
