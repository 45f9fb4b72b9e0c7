/* The model's parameters by name, and as the text of a parameter file:
 *
 *     # A comment.
 *     batch_capacity = 12
 */
#pragma once

#include "base/text.h"
#include "hpu/model/hardware.h"

/* The two keys that are not among hpu_hardware_keys. */
#define HPU_FREQ_KEY "freq_mhz"
#define HPU_SCHEDULER_KEY "scheduler" /* Its value is an enum hpu_scheduler_kind. */

struct hpu_setting {
    const char *key; /* Static, and in its usual spelling. */
    double value;    /* Within the key's range, where a whole number is exact. */
    unsigned boards; /* In a cluster, the bit of the one board that it is for; 0 for all. */
};

/* A key may have any letter case, and dashes for its underscores. */
int hpu_setting_parse(struct hpu_setting *setting, const char *key, const char *value,
                      struct hpu_error *err);

/* These take a key in its usual spelling. */
double hpu_hardware_get(const struct hpu_hardware *machine, const char *key);
void hpu_hardware_set(struct hpu_hardware *machine, struct hpu_setting setting);

/* The text must name a parameter. Those that it leaves out are the V80's, as the text's scheduler
 * has them. Errors name the line. The caller then runs hpu_hardware_check, for what no single line
 * shows. */
int hpu_hardware_parse(struct hpu_hardware *machine, struct hpu_text content,
                       struct hpu_error *err);

/* Appends one parameter's line. `comment` may be NULL. */
void hpu_hardware_print_key(struct hpu_buf *out, const struct hpu_hardware *machine,
                            const char *key, const char *comment);
/* Appends a line for each parameter that differs from `usual`, or for all if that is NULL. */
void hpu_hardware_print(struct hpu_buf *out, const struct hpu_hardware *machine,
                        const struct hpu_hardware *usual);
