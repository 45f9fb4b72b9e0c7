#include "clients/feed/profiles/conventions.h"

#include <fnmatch.h>

#include "clients/feed/json/json.h"

enum trait {
    KNOWN = 1 << 0,
    /* As a name. */
    STEP = 1 << 1,
    TOTAL = 1 << 2,
    COLLECTIVE = 1 << 3,
    /* As a category. */
    DERIVED = 1 << 4,
    GPU_KERNEL = 1 << 5,
    GPU_OTHER = 1 << 6,
    NPU_CHORE = 1 << 7, /* Or as a name: a task that waits, signals or copies. */
    /* As a process. */
    NPU = 1 << 8,
    NPU_NETWORK = 1 << 9,
    NPU_DERIVED = 1 << 10,
};

static const struct {
    const char *pattern;
    enum trait trait;
} patterns[] = {
    {HPU_STEP_PREFIX "[0-9]*", STEP},
    {"Total *", TOTAL},
    {"[nr]ccl*", COLLECTIVE},
    {"void [nr]ccl*", COLLECTIVE},
    {"hcom_*", COLLECTIVE},
    {"Trace", DERIVED},
    {"hputrace.summary", DERIVED},
    {"gpu_user_annotation", DERIVED},
    {"[Kk]ernel", GPU_KERNEL},
    {"gpu_mem*", GPU_OTHER},
    {"Memcpy", GPU_OTHER},
    {"Memset", GPU_OTHER},
    {"cuda_sync", GPU_OTHER},
    {"EVENT_*", NPU_CHORE},
    {"NOTIFY_*", NPU_CHORE},
    {"MEMCPY*", NPU_CHORE},
    {"*DMA*", NPU_CHORE},
    {"PROFIL*", NPU_CHORE},
    {"WRITE_VALUE*", NPU_CHORE},
    {"Ascend Hardware*", NPU},
    {"HCCL*", NPU_NETWORK},
    {"Communication", NPU_NETWORK},
    {"Overlap Analysis*", NPU_DERIVED},
};

static uint32_t find_traits(const char *text)
{
    uint32_t traits = KNOWN;

    for (size_t i = 0; i < HPU_COUNT(patterns); i++) {
        const char *pattern = patterns[i].pattern;

        if ((*pattern == *text || *pattern == '[' || *pattern == '*') &&
            fnmatch(pattern, text, 0) == 0)
            traits |= patterns[i].trait;
    }
    return traits;
}

HPU_INLINE uint32_t traits_of(const struct hpu_text_table *names, struct hpu_by_name *cache,
                              uint32_t id)
{
    uint32_t *traits = hpu_by_name(cache, id);

    return HPU_LIKELY(*traits) ? *traits
                               : (*traits = find_traits(hpu_text_table_text(names, id).data));
}

static void make_step(const struct hpu_text_table *names, struct hpu_span *span)
{
    const char *digits = hpu_text_table_text(names, span->name).data + strlen(HPU_STEP_PREFIX);
    uint64_t number;

    if (hpu_json_whole(hpu_text_of(digits), &number) && number < HPU_SPAN_NO_STEP) {
        span->role = HPU_SPAN_STEP;
        span->step = (uint32_t)number;
    }
}

enum hpu_task_place hpu_trace_interpret(const struct hpu_trace *trace, struct hpu_by_name *traits,
                                        uint32_t thread, struct hpu_span *span)
{
    const struct hpu_text_table *names = &trace->profile->names;
    const struct hpu_thread *threads = trace->threads.at;
    uint32_t name = traits_of(names, traits, span->name);
    uint32_t category = traits_of(names, traits, span->category);
    uint32_t process = traits_of(names, traits, threads[threads[thread].process].name);

    if ((category & DERIVED) || (process & NPU_DERIVED) ||
        ((name & TOTAL) && !threads[thread].has_work)) {
        span->role = HPU_SPAN_SUMMARY;
        return HPU_ON_HOST;
    }
    if ((category & GPU_KERNEL) || ((process & NPU) && !((name | category) & NPU_CHORE)) ||
        ((process & NPU_NETWORK) && (name & COLLECTIVE))) {
        span->flags |= name & COLLECTIVE ? HPU_SPAN_COMMUNICATES : HPU_SPAN_COMPUTES;
        return HPU_ON_DEVICE;
    }
    if ((category & GPU_OTHER) || (process & NPU))
        return HPU_ON_DEVICE;
    if (name & STEP)
        make_step(names, span);
    return HPU_ON_HOST;
}
