#include "tests/support/model_run.h"

#include "base/buf.h"

struct hpu_event *hpu_model_run(const struct hpu_model_config *config,
                                struct hpu_workload *workload, size_t *count, struct hpu_error *err)
{
    struct hpu_model *model = hpu_model_new(config, workload, err);
    struct hpu_model_block block;
    struct hpu_buf all = {0};

    if (!model)
        return NULL;
    hpu_buf_reserve(&all, 0);
    while (hpu_model_next(model, &block))
        hpu_buf_append(&all, block.events, block.count * sizeof *block.events);
    hpu_model_free(model);
    *count = all.size / sizeof *block.events;
    return (struct hpu_event *)all.data;
}
