#include "hpu/hardware.h"

#include <ctype.h>
#include <string.h>

#define PARAMS(mhz, capacity)                                                    \
    {                                                                            \
        .freq_mhz = (mhz), .batch_capacity = (capacity), .batch_timeout = 100000 \
    }

const struct hpu_hardware hpu_hardware_sets[] = {
    {"tuniform_64b_pfail128_psi64", 514, 28257, 11, PARAMS(400, 12)},
    {"tuniform_64b_pfail64_psi64", 514, 26977, 11, PARAMS(300, 12)},
    {"gaussian_64b_pfail64_psi64", 514, 25857, 11, PARAMS(300, 12)},
    {"gaussian_64b_pfail64", 514, 51713, 6, PARAMS(300, 12)},
    {"gaussian_64b", 514, 34913, 10, PARAMS(300, 12)},
    {"gaussian_44b", 178, 34913, 10, PARAMS(300, 16)},
    {"tuniform_64b_fast", 514, 1473, 10, PARAMS(300, 12)},
    {"gaussian_64b_fast", 514, 1121, 10, PARAMS(300, 12)},
    {"gaussian_44b_fast", 178, 1121, 10, PARAMS(300, 16)},
    {NULL},
};

/* Upstream spells a set both as tuniform_64b_fast and as TUniform64bFast. */
static bool is_spelling_of(const char *text, const char *name)
{
    for (;; text++, name++) {
        text += strspn(text, "_-");
        name += strspn(name, "_");
        if (!*name || tolower((unsigned char)*text) != *name)
            return !*name && !*text;
    }
}

int hpu_parse_hardware(const char *text, void *target, struct hpu_error *err)
{
    const char *names[HPU_COUNT(hpu_hardware_sets)];

    for (size_t i = 0; i < HPU_COUNT(names); i++) {
        names[i] = hpu_hardware_sets[i].name;
        if (names[i] && is_spelling_of(text, names[i]))
            text = names[i];
    }

    int index = hpu_parse_choice(text, names, err);
    if (index < 0)
        return -1;
    *(struct hpu_hardware *)target = hpu_hardware_sets[index];
    return 0;
}
