#include "hpu/pool.h"

/* Those of `set` that load from or store to `place`. */
static hpu_slots at_address(const struct hpu_pool *pool, hpu_slots set, uint32_t place)
{
    hpu_slots found = 0;

    while (set) {
        unsigned slot = hpu_slots_take(&set);
        const struct hpu_operands *operands = &pool->slots[slot].operands;

        if (operands->target == place || operands->sources[0] == place)
            found |= hpu_slot_bit(slot);
    }
    return found;
}

static hpu_slots writers_of(const struct hpu_pool *pool, uint32_t place)
{
    return place < HPU_REGISTERS ? pool->writers[place] : at_address(pool, pool->stores, place);
}

static hpu_slots readers_of(const struct hpu_pool *pool, uint32_t place)
{
    return place < HPU_REGISTERS ? pool->readers[place]
                                 : at_address(pool, pool->unread_loads, place);
}

static void put(hpu_slots *set, unsigned slot, bool member)
{
    *set = member ? *set | hpu_slot_bit(slot) : *set & ~hpu_slot_bit(slot);
}

HPU_INLINE void set_reading(struct hpu_pool *pool, unsigned slot, bool reading)
{
    const struct hpu_operands *operands = &pool->slots[slot].operands;

    for (uint32_t i = 0; i < operands->source_count; i++) {
        uint32_t place = operands->sources[i];

        put(place < HPU_REGISTERS ? &pool->readers[place] : &pool->unread_loads, slot, reading);
    }
}

HPU_INLINE void set_writing(struct hpu_pool *pool, unsigned slot, bool writing)
{
    const struct hpu_operands *operands = &pool->slots[slot].operands;

    for (uint32_t i = 0; i < operands->target_count; i++) {
        uint32_t place = operands->target + i;

        put(place < HPU_REGISTERS ? &pool->writers[place] : &pool->stores, slot, writing);
    }
}

/* Makes the newcomer wait for the Issue, the RdUnlock and the Retire of these older ones. */
static void lock(struct hpu_pool *pool, unsigned slot, hpu_slots issues, hpu_slots reads,
                 hpu_slots retires)
{
    hpu_slots bit = hpu_slot_bit(slot);
    unsigned locks = 0;

    for (; issues; locks++)
        pool->slots[hpu_slots_take(&issues)].await_issue |= bit;
    for (; reads; locks++)
        pool->slots[hpu_slots_take(&reads)].await_read |= bit;
    for (; retires; locks++)
        pool->slots[hpu_slots_take(&retires)].await_retire |= bit;
    pool->slots[slot].locks = locks;
    put(&pool->unlocked, slot, locks == 0);
}

static void release(struct hpu_pool *pool, hpu_slots waiting)
{
    while (waiting) {
        unsigned slot = hpu_slots_take(&waiting);

        pool->unlocked |= (hpu_slots)(--pool->slots[slot].locks == 0) << slot;
    }
}

static void admit_operation(struct hpu_pool *pool, unsigned slot, uint32_t word)
{
    const struct hpu_operands *operands = &pool->slots[slot].operands;
    hpu_slots issues = 0, reads = 0, retires = 0;

    for (uint32_t i = 0; i < operands->source_count; i++)
        retires |= writers_of(pool, operands->sources[i]);
    for (uint32_t i = 0; i < operands->target_count; i++) {
        retires |= writers_of(pool, operands->target + i);
        reads |= readers_of(pool, operands->target + i);
    }
    if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
        issues = pool->unissued_pbs[!hpu_insn_flushes(word)];
        put(&pool->unissued_pbs[hpu_insn_flushes(word)], slot, true);
    }
    lock(pool, slot, issues, reads, retires);
    set_reading(pool, slot, true);
    set_writing(pool, slot, true);
    put(&pool->since_sync, slot, true);
}

unsigned hpu_pool_refill(struct hpu_pool *pool, uint32_t word)
{
    unsigned slot = (unsigned)__builtin_ctzll(~pool->used);
    struct hpu_pool_slot *entry = &pool->slots[slot];

    entry->word = word;
    entry->sync_id = pool->sync_id;
    entry->rank = pool->next_rank++;
    entry->operands = hpu_insn_operands(word);
    entry->await_issue = entry->await_read = entry->await_retire = 0;
    put(&pool->used, slot, true);
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC) {
        lock(pool, slot, 0, 0, pool->since_sync);
        pool->since_sync = 0;
        pool->sync_id++;
    } else {
        admit_operation(pool, slot, word);
    }
    return slot;
}

void hpu_pool_issue(struct hpu_pool *pool, unsigned slot)
{
    struct hpu_pool_slot *entry = &pool->slots[slot];

    entry->rank = pool->next_rank++;
    put(&pool->unlocked, slot, false);
    put(&pool->unissued_pbs[0], slot, false);
    put(&pool->unissued_pbs[1], slot, false);
    put(&pool->used, slot, hpu_insn_unit(entry->word) != HPU_UNIT_SYNC);
    release(pool, entry->await_issue);
}

void hpu_pool_rd_unlock(struct hpu_pool *pool, unsigned slot)
{
    pool->slots[slot].rank = pool->next_rank++;
    set_reading(pool, slot, false);
    release(pool, pool->slots[slot].await_read);
}

void hpu_pool_retire(struct hpu_pool *pool, unsigned slot)
{
    set_writing(pool, slot, false);
    put(&pool->since_sync, slot, false);
    put(&pool->used, slot, false);
    release(pool, pool->slots[slot].await_retire);
}
