#include "clients/feed/profiles/conventions.h"

#include <ctype.h>
#include <strings.h>

#include "base/pattern.h"
#include "clients/feed/json/json.h"

#define MOST_DIGITS 6 /* Of a rank or a device: a longer number is a time or a pid. */
#define MOST_DEVICES 64

enum trait {
    KNOWN = 1 << 0,
    /* As a name. */
    STEP = 1 << 1,
    TOTAL = 1 << 2,
    COLLECTIVE = 1 << 3,
    COPY = 1 << 4,
    PROFILER_FRAME = 1 << 5,
    /* As a name or a category. */
    FRAME = 1 << 6,     /* Of Python's stack. */
    NPU_CHORE = 1 << 7, /* A task that waits, signals or copies. */
    /* As a category. */
    DERIVED = 1 << 8,
    GPU_KERNEL = 1 << 9,
    GPU_OTHER = 1 << 10,
    NPU_CORE = 1 << 11,
    /* As a process. */
    NPU = 1 << 12,
    NPU_NETWORK = 1 << 13, /* Or as a category. */
    NPU_DERIVED = 1 << 14,
    XLA_DEVICE = 1 << 15,
    /* As a thread. */
    XLA_STREAM = 1 << 16,
    XLA_OPERATORS = 1 << 17,
    XLA_DERIVED = 1 << 18,
    NPU_GROUP = 1 << 19,
    /* Of a thread, found by the survey. */
    ALL_DERIVED = 1 << 20,
    BESIDE_HARDWARE = 1 << 21,
    BESIDE_NETWORK = 1 << 22,
    NAMED_BY_USER = 1 << 23, /* Of a name, by --communication. */
    /* As the name of a GPU's kernel. */
    EXCHANGE = 1 << 24,
    ONLY_NAMED_SO = 1 << 25, /* It computes, whatever its name mentions. */
    /* As a category. */
    MTIA_TASK = 1 << 26,
};

#define OF_PROCESS (NPU | NPU_NETWORK | NPU_DERIVED | XLA_DEVICE)
#define OF_THREAD (XLA_STREAM | XLA_OPERATORS | XLA_DERIVED | NPU_GROUP)

/* Patterns are joined by bars, and may start or end with a star. Releases differ in letter case,
 * spaces, underscores and hyphens, so a text is matched without those, unless a row is EXACT.
 * A pattern of WORDS may be anywhere that a word starts: all_reduce, but not small_reduce. */
static const struct {
    enum trait trait;
    enum { LOOSE, EXACT, WORDS } spelling;
    const char *patterns;
} conventions[] = {
    {STEP, EXACT, HPU_STEP_PREFIX "*"},
    {TOTAL, EXACT, "Total *"},
    {COLLECTIVE, LOOSE,
     "nccl*|rccl*|cncl*|mccl*|xccl*|msccl*|hcom*|hccl*|voidnccl*|voidrccl*|voidmsccl*|"
     "*nccldevkernel*|*ncclkernel*|*deepep::*|*dpsk::ep::*|*nvshmem*|*mscclpp::*|"
     "*rocshmem*|oneccl*"},
    {EXCHANGE, WORDS,
     "allreduce*|allgather*|reducescatter*|alltoall*|all2all*|crossdevicereduce*|quickreduce*|"
     "nccl*|rccl*|deepep*|userbuffers*|multimembroadcast*"},
    {ONLY_NAMED_SO, LOOSE,
     "tritonpoifused*|tritonredfused*|tritonperfused*|tritontemfused*|"
     "tritonforfused*|*warpallreduce*|*blockallreduce*"},
    {COPY, LOOSE,
     "memcpy*|memset*|amdrocclr*|memorycopy*|copyhostto*|copydeviceto*|copybuffer*|fillbuffer*"},
    {FRAME, EXACT, "python_function|$*"},
    {PROFILER_FRAME, LOOSE, "*profiler.py*|*recordfunction*"},
    {NPU_CHORE, LOOSE,
     "event*|notify*|davidevent*|memcpy*|*dma|dma*|sdma*|rdma*|pciedma*|profil*|writevalue*|"
     "memwritevalue*|memwaitvalue*|reduceinline*|inlinereduce*|modelexecute*|modelmaint*|"
     "streamswitch*|streamactive*|labelset*|labelswitch*|labelgoto*|placeholdersqe|"
     "capturewait*|capturerecord*|endgraph*"},
    {DERIVED, EXACT, "Trace|hputrace.summary|gpu_user_annotation"},
    {GPU_KERNEL, EXACT, "kernel|Kernel|KERNEL"},
    {GPU_OTHER, EXACT, "gpu_mem*|Memcpy|Memset|cuda_sync"},
    {MTIA_TASK, EXACT, "mtia_ccp_events"},
    {NPU_CORE, LOOSE, "*aicore|*aivec|*aivectorcore|*aicpu|*mixaic|*mixaiv"},
    {NPU, LOOSE, "ascendhardware*"},
    {NPU_NETWORK, LOOSE, "hccl*|communication|communication(*"},
    {NPU_DERIVED, LOOSE, "overlapanalysis*"},
    {XLA_DEVICE, EXACT, "*/device:*"},
    {XLA_STREAM, LOOSE, "stream#*"},
    {XLA_OPERATORS, LOOSE, "xlaops"},
    {XLA_DERIVED, LOOSE,
     "steps|xlamodules|xlatraceme|*namescope|frameworkops|tensorflowops|sourcecode|launchstats"},
    {NPU_GROUP, LOOSE, "group*|communicationop*"},
};

static bool matches(struct hpu_text pattern, struct hpu_text text)
{
    const bool any_head = *pattern.data == '*', any_tail = pattern.data[pattern.size - 1] == '*';
    const char *core = pattern.data + any_head;
    const size_t size = pattern.size - any_head - any_tail;

    if (text.size < size ||
        (!any_head && ((size > 0 && *core != *text.data) || (!any_tail && text.size != size))))
        return false;
    if (any_head && any_tail)
        return memmem(text.data, text.size, core, size);
    return memcmp(text.data + (any_head ? text.size - size : 0), core, size) == 0;
}

static bool any_matches(const char *patterns, struct hpu_text text)
{
    for (const char *end;; patterns = end + 1) {
        end = strchrnul(patterns, '|');
        if (matches((struct hpu_text){patterns, (size_t)(end - patterns)}, text))
            return true;
        if (!*end)
            return false;
    }
}

static bool starts_word(const char *text, size_t at)
{
    const unsigned char own = (unsigned char)text[at], next = (unsigned char)text[at + 1];

    return at == 0 || !isalpha((unsigned char)text[at - 1]) ||
           (isupper(own) && (islower((unsigned char)text[at - 1]) || islower(next)));
}

static uint32_t find_traits(const struct hpu_feed *feed, struct hpu_text text)
{
    char letters[HPU_NAME_SIZE];
    uint16_t words[HPU_NAME_SIZE]; /* Where each starts among the letters. */
    size_t size = 0, word_count = 0;
    uint32_t traits = KNOWN;

    for (size_t i = 0; i < text.size && size < sizeof letters; i++) {
        if (text.data[i] == ' ' || text.data[i] == '_' || text.data[i] == '-')
            continue;
        if (isalpha((unsigned char)text.data[i]) && starts_word(text.data, i))
            words[word_count++] = (uint16_t)size;
        letters[size++] = (char)tolower((unsigned char)text.data[i]);
    }
    for (size_t i = 0; i < HPU_COUNT(conventions); i++) {
        const bool by_word = conventions[i].spelling == WORDS;

        for (size_t word = 0; word < (by_word ? word_count : 1); word++) {
            const size_t from = by_word ? words[word] : 0;
            const struct hpu_text plain = {.data = letters + from, .size = size - from};

            if (any_matches(conventions[i].patterns,
                            conventions[i].spelling == EXACT ? text : plain))
                traits |= conventions[i].trait;
        }
    }
    for (size_t i = 0; feed->communication && i < feed->communication->count; i++)
        if (hpu_pattern_matches_kernel(feed->communication->items[i], text.data))
            traits |= COLLECTIVE | NAMED_BY_USER;
    return traits;
}

static const char *text_of(const struct hpu_trace *trace, uint32_t id)
{
    return hpu_text_table_text(&trace->profile->names, id).data;
}

HPU_INLINE uint32_t traits_of(struct hpu_trace *trace, uint32_t id)
{
    uint32_t *traits = hpu_by_name(&trace->traits, id);

    return HPU_LIKELY(*traits) ? *traits
                               : (*traits = find_traits(trace->profile->input->feed,
                                                        hpu_text_of(text_of(trace, id))));
}

uint32_t hpu_number_after(const char *text, const char *word)
{
    uint32_t found = 0;

    for (const char *at = text; (at = strcasestr(at, word)); at++) {
        const char *digits = at + strlen(word);

        digits += *digits && strchr(" _-=:.", *digits);

        const size_t count = strspn(digits, "0123456789");
        if (count > 0 && count <= MOST_DIGITS && (at == text || !isalpha((unsigned char)at[-1])))
            found = hpu_site_field(strtoull(digits, NULL, 10));
    }
    return found;
}

static uint32_t first_number(const char *text, const char *const *words)
{
    uint32_t found = 0;

    for (; !found && *words; words++)
        found = hpu_number_after(text, *words);
    return found;
}

uint32_t hpu_rank_in_name(const char *name)
{
    return first_number(name, (const char *const[]){"global_rank", "globalrank", "rank_id",
                                                    "rankid", "rank", "worker", NULL});
}

/* In a file that merges several ranks, each one's processes or threads start with its number. */
static uint32_t rank_in_title(const char *title)
{
    return strncasecmp(title + (*title == '['), "rank", strlen("rank")) == 0
               ? hpu_number_after(title, "rank")
               : 0;
}

static void place_thread(struct hpu_trace *trace, uint32_t index)
{
    static const char *const words[] = {"GPU", "NPU", "TPU", "XPU", "MTIA", "device", NULL};
    struct hpu_thread *thread = &trace->threads.at[index];
    const struct hpu_thread *process = &trace->threads.at[thread->process];
    const char *const titles[] = {text_of(trace, process->labels), text_of(trace, process->name),
                                  text_of(trace, thread->name)};
    const char *pid = hpu_text_table_text(&trace->threads.keys, index).data;
    struct hpu_site *site = &thread->site;
    uint64_t number;

    for (size_t i = 0; i < HPU_COUNT(titles); i++) {
        site->rank = site->rank ? site->rank : rank_in_title(titles[i]);
        site->device = site->device ? site->device : first_number(titles[i], words);
    }
    if (!site->device && thread->traits & (NPU | NPU_NETWORK))
        site->device = trace->site.device;
    /* PyTorch gives a GPU's number as its pid. */
    if (!site->device && thread->has_kernels && !process->name &&
        hpu_json_whole(hpu_text_of(pid), &number) && number < MOST_DEVICES)
        site->device = hpu_site_field(number);
    trace->first_device = trace->first_device ? trace->first_device : site->device;
}

void hpu_trace_survey(struct hpu_trace *trace)
{
    struct hpu_thread *threads = trace->threads.at;
    const uint32_t count = trace->threads.keys.count;
    uint32_t working = 0;

    for (uint32_t i = 1; i <= count; i++) {
        struct hpu_thread *thread = &threads[i], *process = &threads[thread->process];

        if (!thread->process)
            continue;
        thread->traits = (traits_of(trace, process->name) & OF_PROCESS) |
                         (traits_of(trace, thread->name) & OF_THREAD);
        process->traits |= thread->has_work ? thread->traits : 0;
        working |= process->traits;
        place_thread(trace, i);
    }
    if (!trace->site.rank && trace->ranked_by_device)
        trace->site.rank = trace->first_device;
    for (uint32_t i = 1; i <= count; i++) {
        struct hpu_thread *thread = &threads[i];
        const uint32_t traits = thread->traits;

        if (!thread->process)
            continue;
        if (!thread->site.rank || trace->profile->input->feed->rank)
            thread->site.rank = trace->site.rank;
        if (traits & NPU_DERIVED ||
            (traits & XLA_DEVICE &&
             (traits & XLA_DERIVED ||
              (traits & XLA_OPERATORS && threads[thread->process].traits & XLA_STREAM))))
            thread->traits |= ALL_DERIVED;
        thread->traits |=
            (working & NPU ? BESIDE_HARDWARE : 0U) | (working & NPU_NETWORK ? BESIDE_NETWORK : 0U);
    }
}

void hpu_trace_note_category(struct hpu_trace *trace, uint32_t thread, uint32_t category)
{
    const uint32_t traits = traits_of(trace, category);

    trace->threads.at[thread].has_kernels |= (traits & (GPU_KERNEL | MTIA_TASK)) != 0;
    trace->threads.at[thread].on_device |= (traits & (GPU_KERNEL | MTIA_TASK | GPU_OTHER)) != 0;
}

static uint8_t gpu_flags(uint32_t name)
{
    if (name & COLLECTIVE || (name & EXCHANGE && !(name & ONLY_NAMED_SO)))
        return HPU_SPAN_COMMUNICATES;
    return name & COPY ? 0 : HPU_SPAN_COMPUTES;
}

static uint8_t npu_flags(uint32_t name, uint32_t type)
{
    if (name & COLLECTIVE || type & NPU_NETWORK)
        return HPU_SPAN_COMMUNICATES;
    return type & NPU_CORE || !((name | type) & NPU_CHORE) ? HPU_SPAN_COMPUTES : 0;
}

uint8_t hpu_trace_kernel_flags(struct hpu_trace *trace, uint32_t name, uint32_t core)
{
    /* The table lists operators, so a name alone makes no chore. */
    const uint32_t traits = traits_of(trace, name) & ~(uint32_t)NPU_CHORE;

    return npu_flags(traits, traits_of(trace, core));
}

static void make_step(const struct hpu_trace *trace, struct hpu_span *span)
{
    uint64_t number;

    if (hpu_json_whole(hpu_text_of(text_of(trace, span->name) + strlen(HPU_STEP_PREFIX)),
                       &number) &&
        number < HPU_SPAN_NO_STEP) {
        span->role = HPU_SPAN_STEP;
        span->step = (uint32_t)number;
    }
}

static enum hpu_task_place as_summary(struct hpu_span *span)
{
    span->role = HPU_SPAN_SUMMARY;
    return HPU_ON_HOST;
}

static enum hpu_task_place as_task(struct hpu_span *span, uint8_t flags)
{
    span->flags |= flags;
    return HPU_ON_DEVICE;
}

/* Ascend lists communication under two processes. Collectives count where the network has them,
 * and the copies and waits that they are made of where the hardware has them. */
enum hpu_task_place hpu_trace_interpret(struct hpu_trace *trace, uint32_t thread,
                                        struct hpu_span *span)
{
    const uint32_t name = traits_of(trace, span->name), category = traits_of(trace, span->category);
    const uint32_t where = trace->threads.at[thread].traits;

    if (!(name & (STEP | TOTAL)) && !(category & (DERIVED | GPU_KERNEL | GPU_OTHER | MTIA_TASK)) &&
        !(where & OF_PROCESS))
        return HPU_ON_HOST;
    if (category & DERIVED || where & ALL_DERIVED ||
        (name & TOTAL && !trace->threads.at[thread].has_work))
        return as_summary(span);
    if (category & GPU_KERNEL)
        return as_task(span, gpu_flags(name));
    if (category & MTIA_TASK)
        return as_task(span, name & NPU_CHORE && !(name & COLLECTIVE) ? 0 : gpu_flags(name));
    if (where & NPU) {
        const uint8_t flags = npu_flags(name, category);

        return where & BESIDE_NETWORK && flags == HPU_SPAN_COMMUNICATES && !(name & NAMED_BY_USER)
                   ? as_summary(span)
                   : as_task(span, flags);
    }
    if (where & NPU_NETWORK && (name & COLLECTIVE || (where & NPU_GROUP && !(name & NPU_CHORE))))
        return as_task(span, HPU_SPAN_COMMUNICATES);
    if (where & NPU_NETWORK && where & BESIDE_HARDWARE)
        return as_summary(span);
    if (where & XLA_DEVICE && where & XLA_STREAM)
        return as_task(span, gpu_flags(name));
    if (category & GPU_OTHER)
        return as_task(span, name & NAMED_BY_USER ? HPU_SPAN_COMMUNICATES : 0);
    if (name & STEP)
        make_step(trace, span);
    return HPU_ON_HOST;
}

bool hpu_trace_is_frame(struct hpu_trace *trace, const struct hpu_span *span)
{
    return (traits_of(trace, span->name) | traits_of(trace, span->category)) & FRAME;
}

/* Python's frames are timed apart from the operators and annotations, and an annotation begins and
 * ends inside the profiler's own frames. */
bool hpu_trace_may_cross(struct hpu_trace *trace, const struct hpu_span *a,
                         const struct hpu_span *b)
{
    const uint32_t first = traits_of(trace, a->name) | traits_of(trace, a->category);
    const uint32_t second = traits_of(trace, b->name) | traits_of(trace, b->category);

    return (first ^ second) & FRAME || (first & FRAME && (first | second) & PROFILER_FRAME);
}
