#include "hpu/cluster/parameters_text.h"

#include <stdio.h>
#include <strings.h>

static bool is_link_key(const char *key)
{
    return strncasecmp(key, "link", 4) == 0;
}

static int parse_link(struct hpu_setting *setting, const char *name, const char *value,
                      struct hpu_error *err)
{
    static const char *const keys[] = {HPU_LINK_RATE_KEY, HPU_LINK_LATENCY_KEY, NULL};
    char spelt[HPU_SETTING_NAME_SIZE];
    uint64_t cycles = 0;

    hpu_text_copy(spelt, sizeof spelt, hpu_text_of(name));
    if (spelt[4] == '-')
        spelt[4] = '_';

    const int index = hpu_parse_choice(spelt, keys, err);
    if (index < 0)
        return -1;
    setting->key = keys[index];
    if ((index == 0 ? hpu_parse_number(value, &setting->value, err)
                    : hpu_parse_count(value, &cycles, err)) < 0)
        return hpu_error_wrap(err, "%s", setting->key);
    if (index == 1)
        setting->value = (double)HPU_MIN(cycles, UINT64_C(1) << 53);
    return 0;
}

int hpu_cluster_setting_parse(struct hpu_setting *setting, const char *name, const char *value,
                              struct hpu_error *err)
{
    const char *colon = strchr(name, ':');

    *setting = (struct hpu_setting){0};
    if (!colon)
        return (is_link_key(name) ? parse_link : hpu_setting_parse)(setting, name, value, err);
    if (colon != name + 1 || *name < '0' || *name >= '0' + HPU_BOARD_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "in '%.40s', the board is not from 0 to %d", name,
                           HPU_BOARD_LIMIT - 1);
    if (!is_link_key(colon + 1) && hpu_setting_parse(setting, colon + 1, value, err) < 0)
        return -1;
    if (!setting->key || strcmp(setting->key, HPU_FREQ_KEY) == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "%.40s cannot be set for one board alone",
                           colon + 1);
    setting->boards = 1U << (*name - '0');
    return 0;
}

bool hpu_setting_needs_cluster(struct hpu_setting setting)
{
    return setting.boards || is_link_key(setting.key);
}

char *hpu_setting_name(struct hpu_setting setting, char out[HPU_SETTING_NAME_SIZE])
{
    if (setting.boards)
        snprintf(out, HPU_SETTING_NAME_SIZE, "%d:%s", __builtin_ctz(setting.boards), setting.key);
    else
        snprintf(out, HPU_SETTING_NAME_SIZE, "%s", setting.key);
    return out;
}

void hpu_cluster_set(struct hpu_cluster_config *config, const struct hpu_setting *settings,
                     size_t count)
{
    for (const struct hpu_setting *setting = settings; setting < settings + count; setting++) {
        if (strcmp(setting->key, HPU_LINK_RATE_KEY) == 0)
            config->link.gb_per_s = setting->value;
        else if (strcmp(setting->key, HPU_LINK_LATENCY_KEY) == 0)
            config->link.latency = (uint64_t)setting->value;
        else
            for (unsigned id = 0; !setting->boards && id < HPU_BOARD_LIMIT; id++)
                hpu_hardware_set(&config->machines[id], *setting);
    }
    for (const struct hpu_setting *setting = settings; setting < settings + count; setting++)
        if (setting->boards)
            hpu_hardware_set(&config->machines[__builtin_ctz(setting->boards)], *setting);
}
