#include "tests/support/cluster_sets.h"

#include "tests/support/harness.h"

const char *write_set(const char *name, const char *const *sources)
{
    for (unsigned id = 0; sources[id]; id++)
        write_file(text("%s_v%u.asm", name, id), sources[id], strlen(sources[id]));
    return scratch(name);
}

const char *write_pair(void)
{
    return write_set("pair",
                     ARGS("LD R0 TS[0].0\nPBS_F R1 R0 PbsNone\nST TH.0 R1\nNOTIFY N1 F1 TH.0\n",
                          "LD_B2B F1 TH.0\nLD R1 TS[0].1\nWAIT F1 TH.0\nLD R0 TH.0\n"));
}

const char *sample_set(const char *name)
{
    return text("%s/%s", sample("asm"), name);
}
