#include "daemon/names/computed.h"

#include "base/log.h"
#include "daemon/names/file.h"

struct hpu_catalogue *hpu_computed_catalogue(struct hpu_trials *trials)
{
    struct hpu_named_program *programs = hpu_alloc(HPU_LISTED_PROGRAMS, sizeof *programs);
    struct hpu_catalogue *catalogue = hpu_catalogue_copy(NULL);
    const size_t count = hpu_trials_listed(trials, programs);

    for (size_t i = 0; i < count; i++) {
        struct hpu_name name = {.fingerprint = programs[i].fingerprint,
                                .family = HPU_NONE,
                                .user = programs[i].owner,
                                .source = HPU_NAME_COMPUTED};

        stpcpy(name.label, programs[i].operation);
        hpu_catalogue_add(catalogue, &name);
    }
    hpu_free(programs);
    return catalogue;
}

void hpu_computed_load(struct hpu_trials *trials, const char *data_dir)
{
    char *path = hpu_format("%s/computed", data_dir);
    struct hpu_catalogue *catalogue = hpu_catalogue_copy(NULL);
    struct hpu_error err;

    if (hpu_names_read(path, catalogue, &err) < 0)
        hpu_warn("the list in %s starts afresh: %s", path, err.message);
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct hpu_name *name = &catalogue->names[i];
        struct hpu_named_program program = {.owner = name->user, .fingerprint = name->fingerprint};

        hpu_text_copy(program.operation, sizeof program.operation, hpu_text_of(name->label));
        hpu_trials_list(trials, &program);
    }
    hpu_catalogue_release(catalogue);
    hpu_free(path);
}

void hpu_computed_save(struct hpu_trials *trials, const char *data_dir)
{
    char *path = hpu_format("%s/computed", data_dir);
    struct hpu_catalogue *catalogue = hpu_computed_catalogue(trials);
    struct hpu_error err;

    if (hpu_names_write(path, catalogue, &err) < 0)
        hpu_warn("%s", err.message);
    hpu_catalogue_release(catalogue);
    hpu_free(path);
}
