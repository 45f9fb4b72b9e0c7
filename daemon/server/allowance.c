#include "daemon/server/allowance.h"

/* An allowance changes in steps of this, so that most steps of a query take no lock. */
#define GRAIN (256 * HPU_KIB)

void hpu_query_memory_init(struct hpu_query_memory *memory, size_t limit_bytes)
{
    *memory = (struct hpu_query_memory){.lock = PTHREAD_MUTEX_INITIALIZER,
                                        .changed = PTHREAD_COND_INITIALIZER,
                                        .limit_bytes = limit_bytes};
    TAILQ_INIT(&memory->waiting);
}

/* Whether one may hold `bytes` of the shared quarter. Half of that is kept for small queries, so
 * that they pass the large ones that wait. */
static bool fits(const struct hpu_query_memory *memory, size_t bytes, size_t others_bytes)
{
    size_t shared = memory->limit_bytes / 4;

    return bytes + others_bytes <= (bytes <= shared / 16 ? shared : shared / 2);
}

static bool may_hold(struct hpu_allowance *allowance, size_t bytes)
{
    struct hpu_query_memory *memory = allowance->memory;
    const struct hpu_allowance *leader = memory->leader, *first = TAILQ_FIRST(&memory->waiting);

    if (bytes <= allowance->bytes || leader == allowance)
        return true;

    size_t others_bytes = memory->used_bytes - allowance->bytes - (leader ? leader->bytes : 0);
    if (memory->used_bytes - allowance->bytes + bytes > memory->limit_bytes && leader)
        return false;
    if (fits(memory, bytes, others_bytes))
        return true;
    /* A leader that has no more need of the lead, such as a long listing, loses it. */
    if ((first && first != allowance) || (leader && !fits(memory, leader->bytes, others_bytes)))
        return false;
    memory->leader = allowance;
    return true;
}

/* With the lock held. */
static bool resize(struct hpu_allowance *allowance, size_t bytes)
{
    struct hpu_query_memory *memory = allowance->memory;

    if (!may_hold(allowance, bytes)) {
        if (!allowance->waits)
            TAILQ_INSERT_TAIL(&memory->waiting, allowance, link);
        allowance->waits = true;
        return false;
    }
    if (allowance->waits)
        TAILQ_REMOVE(&memory->waiting, allowance, link);
    if (allowance->waits || bytes < allowance->bytes)
        pthread_cond_broadcast(&memory->changed);
    if (bytes == 0 && memory->leader == allowance)
        memory->leader = NULL;
    memory->used_bytes += bytes - allowance->bytes;
    allowance->bytes = bytes;
    allowance->waits = false;
    if (memory->leader == allowance && memory->used_bytes > memory->limit_bytes &&
        !allowance->exceeded) {
        allowance->exceeded = true;
        allowance->free_bytes = memory->limit_bytes - (memory->used_bytes - bytes);
    }
    return true;
}

bool hpu_allowance_try(struct hpu_allowance *allowance, size_t bytes)
{
    pthread_mutex_lock(&allowance->memory->lock);

    bool granted = resize(allowance, bytes);
    pthread_mutex_unlock(&allowance->memory->lock);
    return granted;
}

static void follow(struct hpu_meter *meter, size_t coming_bytes)
{
    struct hpu_allowance *allowance = HPU_OWNER(meter, struct hpu_allowance, meter);
    struct hpu_query_memory *memory = allowance->memory;
    const size_t needed = (size_t)HPU_MAX(meter->bytes, 0) + coming_bytes;

    if (needed <= allowance->bytes && allowance->bytes <= needed + 2 * GRAIN)
        return;
    pthread_mutex_lock(&memory->lock);
    while (!resize(allowance, needed + GRAIN))
        pthread_cond_wait(&memory->changed, &memory->lock);
    pthread_mutex_unlock(&memory->lock);
}

/* Only while none waits, and all queries together stay within an eighth of the limit. */
static bool reserve_spare(struct hpu_meter *meter, size_t bytes)
{
    struct hpu_allowance *allowance = HPU_OWNER(meter, struct hpu_allowance, meter);
    struct hpu_query_memory *memory = allowance->memory;
    const size_t needed = (size_t)HPU_MAX(meter->bytes, 0) + bytes + GRAIN;

    pthread_mutex_lock(&memory->lock);

    const bool granted =
        TAILQ_EMPTY(&memory->waiting) &&
        memory->used_bytes - allowance->bytes + needed <= memory->limit_bytes / 8 &&
        resize(allowance, needed);
    pthread_mutex_unlock(&memory->lock);
    return granted;
}

void hpu_allowance_init(struct hpu_allowance *allowance, struct hpu_query_memory *memory)
{
    *allowance = (struct hpu_allowance){.meter = {.wait = follow, .reserve = reserve_spare},
                                        .memory = memory};
}

void hpu_allowance_fini(struct hpu_allowance *allowance)
{
    hpu_allowance_try(allowance, 0);
}

int hpu_allowance_check(const struct hpu_allowance *allowance, struct hpu_error *err)
{
    if (!allowance->exceeded)
        return 0;
    return hpu_fail_as(err, HPU_FAULT_LIMIT,
                       "the query needs more memory than the %zu MiB that it could have of the "
                       "daemon's %zu MiB: narrow the range, add --limit to a sort, or raise "
                       "hputraced's --query-memory",
                       allowance->free_bytes / HPU_MIB, allowance->memory->limit_bytes / HPU_MIB);
}

bool hpu_allowance_is_awaited(const struct hpu_allowance *allowance)
{
    struct hpu_query_memory *memory = allowance->memory;

    pthread_mutex_lock(&memory->lock);

    bool awaited = memory->leader == allowance && !TAILQ_EMPTY(&memory->waiting);
    pthread_mutex_unlock(&memory->lock);
    return awaited;
}
