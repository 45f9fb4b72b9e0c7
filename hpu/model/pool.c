#include "hpu/model/pool.h"

#include "hpu/model/locks.h"
#include "hpu/program/program.h"

/* Those of `set` that load from or store to `place`. */
static hpu_slot_set at_address(const struct hpu_pool *pool, hpu_slot_set set, uint32_t place)
{
    hpu_slot_set found = 0;

    while (set) {
        unsigned slot = hpu_slot_set_take(&set);
        const struct hpu_operands *operands = &pool->slots[slot].operands;

        if (operands->target == place || operands->sources[0] == place)
            found |= hpu_slot_bit(slot);
    }
    return found;
}

/* The set that has the lock's holders. Those of all memory slots are in one. */
HPU_INLINE hpu_slot_set *set_of(struct hpu_pool *pool, enum hpu_lock_kind lock, uint32_t key)
{
    if (lock == HPU_LOCK_READ)
        return key < HPU_REGISTERS ? &pool->readers[key] : &pool->unread_loads;
    if (lock == HPU_LOCK_WRITE)
        return key < HPU_REGISTERS ? &pool->writers[key] : &pool->stores;
    return lock == HPU_LOCK_ISSUE ? &pool->unissued_pbs[key] : &pool->since_sync;
}

static void put(hpu_slot_set *set, unsigned slot, bool member)
{
    *set = member ? *set | hpu_slot_bit(slot) : *set & ~hpu_slot_bit(slot);
}

/* One instruction's dealings with the locks. */
struct visit {
    struct hpu_pool *pool;
    unsigned slot;
    hpu_slot_set holders[HPU_LOCK_SYNC + 1]; /* Of what it awaits, by kind of lock. */
};

static inline void find_holders(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    struct visit *visit = context;
    hpu_slot_set set = *set_of(visit->pool, lock, key);

    visit->holders[lock] |= key < HPU_REGISTERS ? set : at_address(visit->pool, set, key);
}

static inline void hold(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    const struct visit *visit = context;

    put(set_of(visit->pool, lock, key), visit->slot, true);
}

static inline void let_go(void *context, enum hpu_lock_kind lock, uint32_t key)
{
    const struct visit *visit = context;

    put(set_of(visit->pool, lock, key), visit->slot, false);
}

/* Makes the newcomer wait for the Issue, the RdUnlock and the Retire of these older ones. */
static void lock(struct hpu_pool *pool, unsigned slot, hpu_slot_set issues, hpu_slot_set reads,
                 hpu_slot_set retires)
{
    hpu_slot_set bit = hpu_slot_bit(slot);
    unsigned locks = 0;

    for (; issues; locks++)
        pool->slots[hpu_slot_set_take(&issues)].await_issue |= bit;
    for (; reads; locks++)
        pool->slots[hpu_slot_set_take(&reads)].await_read |= bit;
    for (; retires; locks++)
        pool->slots[hpu_slot_set_take(&retires)].await_retire |= bit;
    pool->slots[slot].locks = locks;
    put(&pool->unlocked, slot, locks == 0);
}

/* Opens the locks that the instruction held until this event, for which `waiting` wait. */
HPU_INLINE void release(struct hpu_pool *pool, unsigned holder, enum hpu_event_kind kind,
                        hpu_slot_set waiting)
{
    const struct hpu_pool_slot *entry = &pool->slots[holder];

    hpu_locks_held_until(kind, entry->word, &entry->operands, let_go,
                         &(struct visit){.pool = pool, .slot = holder});
    while (waiting) {
        unsigned slot = hpu_slot_set_take(&waiting);

        pool->unlocked |= (hpu_slot_set)(--pool->slots[slot].locks == 0) << slot;
    }
}

static struct hpu_operands operands_of(const struct hpu_pool *pool, uint32_t word)
{
    struct hpu_operands operands = hpu_insn_operands(word);

    if (pool->groups_by_opcode && hpu_insn_unit(word) == HPU_UNIT_PBS) {
        operands.target_count = 1U << hpu_insn_get(word, HPU_FIELD_LOG_OUTPUTS);
        operands.target = hpu_insn_get(word, HPU_FIELD_REG) & ~(operands.target_count - 1);
    }
    return operands;
}

/* What a newcomer that ends an IOp waits for: the others in the pool that have its count. */
static hpu_slot_set namesakes(const struct hpu_pool *pool, unsigned newcomer)
{
    hpu_slot_set found = 0;

    for (hpu_slot_set rest = pool->used & ~hpu_slot_bit(newcomer); rest;) {
        const unsigned slot = hpu_slot_set_take(&rest);
        const uint32_t word = pool->slots[slot].word;

        if (pool->slots[slot].iop == pool->iop &&
            (hpu_insn_unit(word) != HPU_UNIT_SYNC || hpu_program_word_ends_iop(word)))
            found |= hpu_slot_bit(slot);
    }
    return found;
}

/* Returns the further Retires that the newcomer waits for. */
static hpu_slot_set collide(struct hpu_pool *pool, unsigned slot)
{
    const hpu_slot_set older = pool->closing[pool->iop];

    pool->collided = true;
    pool->slots[slot].await_retire = older;
    if (!hpu_program_word_ends_iop(pool->slots[slot].word))
        return 0;
    pool->lost_sync |= older != 0;
    return namesakes(pool, slot);
}

static void end_iop(struct hpu_pool *pool, unsigned slot)
{
    put(&pool->closing[pool->iop], slot, true);
    pool->iop = (pool->iop + 1U) % HPU_SYNC_IDS;
}

/* After a collision, Retires that a SYNC counted on may come when it has left. */
static void forget_sync(struct hpu_pool *pool, unsigned slot)
{
    put(&pool->closing[pool->slots[slot].iop], slot, false);
    for (hpu_slot_set rest = pool->collided ? pool->used : 0; rest;)
        put(&pool->slots[hpu_slot_set_take(&rest)].await_retire, slot, false);
}

unsigned hpu_pool_refill(struct hpu_pool *pool, uint32_t word)
{
    hpu_slot_set unused = ~pool->used;
    unsigned slot = hpu_slot_set_take(&unused);
    struct hpu_pool_slot *entry = &pool->slots[slot];

    entry->word = word;
    entry->sync_id = pool->sync_id;
    entry->rank = pool->next_rank++;
    entry->iop = pool->iop;
    entry->operands = operands_of(pool, word);
    entry->await_issue = entry->await_read = entry->await_retire = 0;
    put(&pool->used, slot, true);

    struct visit visit = {.pool = pool, .slot = slot};
    hpu_locks_awaited(word, &entry->operands, find_holders, &visit);
    if (HPU_UNLIKELY(pool->collided || pool->closing[pool->iop]))
        visit.holders[HPU_LOCK_SYNC] |= collide(pool, slot);
    lock(pool, slot, visit.holders[HPU_LOCK_ISSUE], visit.holders[HPU_LOCK_READ],
         visit.holders[HPU_LOCK_WRITE] | visit.holders[HPU_LOCK_SYNC]);
    hpu_locks_held(word, &entry->operands, hold, &visit);
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC) {
        pool->since_sync = 0;
        pool->sync_id++;
        if (pool->syncs_collide && hpu_program_word_ends_iop(word))
            end_iop(pool, slot);
    }
    return slot;
}

void hpu_pool_issue(struct hpu_pool *pool, unsigned slot)
{
    struct hpu_pool_slot *entry = &pool->slots[slot];

    entry->rank = pool->next_rank++;
    put(&pool->unlocked, slot, false);
    if (hpu_insn_unit(entry->word) == HPU_UNIT_SYNC) {
        put(&pool->used, slot, false);
        forget_sync(pool, slot);
    }
    release(pool, slot, HPU_ISSUE, entry->await_issue);
}

void hpu_pool_rd_unlock(struct hpu_pool *pool, unsigned slot)
{
    pool->slots[slot].rank = pool->next_rank++;
    release(pool, slot, HPU_RD_UNLOCK, pool->slots[slot].await_read);
}

void hpu_pool_retire(struct hpu_pool *pool, unsigned slot)
{
    put(&pool->used, slot, false);
    release(pool, slot, HPU_RETIRE, pool->slots[slot].await_retire);
}
