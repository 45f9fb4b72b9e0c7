#include "tests/support/rtl.h"

#include "base/alloc.h"

const struct rtl_run *rtl_runs(const char *folder)
{
    yajl_val all = member(parse_json(read_file(text("%s/truth.json", folder), NULL)), "runs");
    struct rtl_run *runs = keep(hpu_alloc(all->u.object.len + 1, sizeof *runs), free);

    for (size_t i = 0; i < all->u.object.len; i++) {
        const char *name = all->u.object.keys[i];

        runs[i] = (struct rtl_run){.name = name,
                                   .program = text("%s/%s.hex", folder, name),
                                   .trace = text("%s/%s.bin.zst", folder, name),
                                   .truth = all->u.object.values[i]};
    }
    return runs;
}

struct rtl_run rtl_run(const char *folder, const char *name)
{
    const struct rtl_run *run = rtl_runs(folder);

    while (run->name && strcmp(run->name, name) != 0)
        run++;
    cr_assert_not_null(run->name, "%s has no run %s", folder, name);
    return *run;
}

const char *rtl_fact(const struct rtl_run *run, const char *key)
{
    return scalar_text(member(run->truth, key));
}
