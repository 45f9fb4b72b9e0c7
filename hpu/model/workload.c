#include "hpu/model/workload.h"

void hpu_workload_add(struct hpu_workload *workload, struct hpu_program program)
{
    hpu_program_close(&program);
    HPU_APPEND(workload->programs, workload->count, workload->capacity, program);
}

const struct hpu_program *hpu_workload_next(struct hpu_workload *workload)
{
    const struct hpu_program *program =
        workload->deal ? workload->deal(workload) : &workload->programs[workload->turn];

    workload->turn = (workload->turn + 1) % workload->count;
    return program;
}

void hpu_workload_fini(struct hpu_workload *workload)
{
    for (size_t i = 0; i < workload->count; i++)
        hpu_program_fini(&workload->programs[i]);
    hpu_free(workload->programs);
    hpu_program_fini(&workload->relocated);
    *workload = (struct hpu_workload){0};
}
