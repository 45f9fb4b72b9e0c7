/* A cluster's parameters by name: a board's KEY for every board, N:KEY for board N alone, and the
 * link's own two. */
#pragma once

#include "hpu/cluster/cluster.h"
#include "hpu/model/hardware_text.h"

#define HPU_LINK_RATE_KEY "link_rate"
#define HPU_LINK_LATENCY_KEY "link_latency"

/* As hpu_setting_parse, but for any of those names. */
int hpu_cluster_setting_parse(struct hpu_setting *setting, const char *name, const char *value,
                              struct hpu_error *err);

/* Whether it means nothing to a single board. */
bool hpu_setting_needs_cluster(struct hpu_setting setting);

#define HPU_SETTING_NAME_SIZE 40
char *hpu_setting_name(struct hpu_setting setting, char out[HPU_SETTING_NAME_SIZE]);

static inline bool hpu_settings_are_rivals(struct hpu_setting a, struct hpu_setting b)
{
    return strcmp(a.key, b.key) == 0 && a.boards == b.boards;
}

/* Applies them all. What is set for one board prevails over what is set for every board. */
void hpu_cluster_set(struct hpu_cluster_config *config, const struct hpu_setting *settings,
                     size_t count);
