#include "hpu/cluster/programs.h"

#include <stdio.h>

#include "hpu/cluster/microcontroller.h"

void hpu_cluster_program_fini(struct hpu_cluster_program *program)
{
    for (unsigned board = 0; board < program->count; board++)
        hpu_program_text_fini(&program->boards[board]);
    *program = (struct hpu_cluster_program){0};
}

static unsigned flag_of(uint32_t word)
{
    return hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG);
}

static unsigned node_of(uint32_t word)
{
    return hpu_insn_get(word, HPU_FIELD_TRANSFER_NODE);
}

static bool notifies(uint32_t word, unsigned board)
{
    return hpu_insn_opcode(word) == HPU_OP_NOTIFY && node_of(word) == board;
}

struct place {
    unsigned board;
    size_t index;
};

/* The first NOTIFY of that board and flag. */
static bool find_notify(const struct hpu_cluster_program *program, unsigned board, unsigned flag,
                        struct place *at)
{
    for (at->board = 0; at->board < program->count; at->board++) {
        const struct hpu_program *own = &program->boards[at->board].program;

        for (at->index = 0; at->index < own->count; at->index++)
            if (notifies(own->words[at->index], board) && flag_of(own->words[at->index]) == flag)
                return true;
    }
    return false;
}

static int check_word(const struct hpu_cluster_program *program, struct place at,
                      uint64_t registers, struct hpu_error *err)
{
    const uint32_t word = program->boards[at.board].program.words[at.index];
    char place[HPU_PLACE_TEXT_SIZE];
    struct place first;

    if (hpu_insn_unit(word) == HPU_UNIT_SYNC)
        return hpu_fail(err, "a board's part of an IOp cannot hold a SYNC, except at its end");
    if (hpu_insn_opcode(word) != HPU_OP_NOTIFY)
        return hpu_insn_is_transfer(word) ? 0 : hpu_program_check_word(word, registers, err);
    if (node_of(word) >= program->count)
        return hpu_fail(err, "NOTIFY N%u F%u names a board that has no program", node_of(word),
                        flag_of(word));
    if (find_notify(program, node_of(word), flag_of(word), &first) &&
        (first.board != at.board || first.index != at.index))
        return hpu_fail(err, "board %u is sent F%u twice: also by board %u, %s", node_of(word),
                        flag_of(word), first.board,
                        hpu_program_text_place(&program->boards[first.board], first.index, place));
    return 0;
}

int hpu_cluster_program_check(const struct hpu_cluster_program *program, unsigned board,
                              uint64_t registers, struct hpu_error *err)
{
    const struct hpu_program_text *listing = &program->boards[board];
    const size_t body = hpu_program_body(&listing->program);
    char place[HPU_PLACE_TEXT_SIZE];

    for (size_t i = 0; i < body; i++)
        if (check_word(program, (struct place){board, i}, registers, err) < 0)
            return hpu_error_wrap(err, "%s", hpu_program_text_place(listing, i, place));
    return 0;
}

uint64_t hpu_cluster_program_flags(const struct hpu_cluster_program *program, unsigned board)
{
    uint64_t flags = 0;

    for (unsigned sender = 0; sender < program->count; sender++) {
        const struct hpu_program *own = &program->boards[sender].program;

        for (size_t i = 0; i < own->count; i++)
            if (notifies(own->words[i], board))
                flags |= UINT64_C(1) << flag_of(own->words[i]);
    }
    return flags;
}

struct walk {
    size_t index;                       /* How far a board has come, */
    size_t sent;                        /* and how far its words have surely been sent. */
    uint64_t expected, noticed, wished; /* Sets of flags. */

    /* Without `buffers`, each word is sent at once. */
    bool buffers;
    size_t taken;                   /* Words, into the buffer. */
    bool emptied[HPU_BUFFER_WORDS]; /* Whether it may have been empty at that `taken`, wrapped. */
};

static bool lacks_wish(const struct walk *walk, uint32_t wait)
{
    return node_of(wait) != 0 && !(walk->wished >> flag_of(wait) & 1);
}

static bool may_hold(const struct walk *walk, size_t words)
{
    return walk->emptied[(walk->taken - words) % HPU_BUFFER_WORDS];
}

/* The most words that can stay in the buffer while the WAIT in hand blocks. */
static size_t most_held(const struct walk *walk)
{
    size_t most = 0;

    for (size_t words = 1; walk->buffers && !hpu_buffer_is_sent_at_wait(words); words++)
        most = may_hold(walk, words) ? words : most;
    return most;
}

/* A WAIT may have blocked or not, so both buffers are possible after it. */
static void pass_wait(struct walk *walk)
{
    for (size_t words = 0; walk->buffers && words < HPU_BUFFER_WORDS; words++)
        if (hpu_buffer_is_sent_at_wait(words) && may_hold(walk, words))
            walk->emptied[walk->taken % HPU_BUFFER_WORDS] = true;
}

/* Goes on to the end, or to a WAIT that holds. */
static void walk_on(const struct hpu_program *own, struct walk *walk)
{
    for (; walk->index < own->count; walk->index++) {
        const uint32_t word = own->words[walk->index];
        const uint64_t flag = UINT64_C(1) << flag_of(word);

        if (hpu_buffer_takes(word))
            walk->taken++;
        else if (hpu_insn_opcode(word) == HPU_OP_LD_B2B)
            walk->wished |= flag;
        else if (hpu_transfer_is_local(word, walk->expected) ||
                 (walk->noticed & flag && !lacks_wish(walk, word)))
            pass_wait(walk);
        else
            break;
    }
}

/* Returns whether any further word was sent. */
static bool send(const struct hpu_program *own, struct walk *walk, struct walk *all)
{
    const size_t from = walk->sent;
    size_t end = walk->index;

    for (size_t held = end < own->count ? most_held(walk) : 0; held > 0 && end > from;)
        held -= hpu_buffer_takes(own->words[--end]);
    for (; walk->sent < end; walk->sent++) {
        const uint32_t word = own->words[walk->sent];

        if (hpu_insn_opcode(word) == HPU_OP_NOTIFY)
            all[node_of(word)].noticed |= UINT64_C(1) << flag_of(word);
    }
    return walk->sent > from;
}

static void explain(const struct hpu_cluster_program *program, const struct walk *all,
                    struct hpu_stuck_board *stuck)
{
    const struct walk *walk = &all[stuck->board];
    const struct hpu_program_text *listing = &program->boards[stuck->board];
    const uint32_t wait = listing->program.words[walk->index];
    char place[HPU_PLACE_TEXT_SIZE], cause[120];
    struct place sender;

    if (!find_notify(program, stuck->board, flag_of(wait), &sender))
        snprintf(cause, sizeof cause, "no board has a NOTIFY N%u F%u", stuck->board, flag_of(wait));
    else if (lacks_wish(walk, wait))
        snprintf(cause, sizeof cause, "no LD_B2B F%u before it asks for the data", flag_of(wait));
    else if (sender.index < all[sender.board].index)
        snprintf(cause, sizeof cause, "board %u can hold its NOTIFY, at %s, in a short buffer",
                 sender.board,
                 hpu_program_text_place(&program->boards[sender.board], sender.index, place));
    else
        snprintf(cause, sizeof cause, "board %u never reaches its NOTIFY, at %s", sender.board,
                 hpu_program_text_place(&program->boards[sender.board], sender.index, place));
    snprintf(stuck->why, sizeof stuck->why, "%s: WAIT F%u never ends: %s",
             hpu_program_text_place(listing, walk->index, place), flag_of(wait), cause);
}

/* A pool always drains, so every NOTIFY that reaches a scheduler leaves in the end. */
static unsigned find_stuck(const struct hpu_cluster_program *program, bool buffers,
                           struct hpu_stuck_board stuck[HPU_BOARD_LIMIT])
{
    struct walk walks[HPU_BOARD_LIMIT] = {0};
    unsigned count = 0;

    for (unsigned board = 0; board < program->count; board++)
        walks[board] = (struct walk){.expected = hpu_cluster_program_flags(program, board),
                                     .buffers = buffers,
                                     .emptied[0] = true};
    for (bool moved = true; moved;) {
        moved = false;
        for (unsigned board = 0; board < program->count; board++) {
            walk_on(&program->boards[board].program, &walks[board]);
            moved |= send(&program->boards[board].program, &walks[board], walks);
        }
    }
    for (unsigned board = 0; board < program->count; board++) {
        if (walks[board].index < program->boards[board].program.count) {
            stuck[count].board = board;
            explain(program, walks, &stuck[count++]);
        }
    }
    return count;
}

unsigned hpu_cluster_program_stuck(const struct hpu_cluster_program *program,
                                   struct hpu_stuck_board stuck[HPU_BOARD_LIMIT])
{
    return find_stuck(program, false, stuck);
}

unsigned hpu_cluster_program_may_stick(const struct hpu_cluster_program *program,
                                       struct hpu_stuck_board stuck[HPU_BOARD_LIMIT])
{
    return find_stuck(program, true, stuck);
}

/* The index of the next transfer, or the count. */
static size_t next_transfer(const struct hpu_program *program, size_t index)
{
    while (index < program->count && !hpu_insn_is_transfer(program->words[index]))
        index++;
    return index;
}

static bool fills_buffer_alike(const struct hpu_program *a, const struct hpu_program *b)
{
    for (size_t i = 0, at; (at = next_transfer(a, i)) < a->count; i = at + 1)
        if (next_transfer(b, i) != at)
            return false;
    return true;
}

bool hpu_cluster_program_finishes_as_surely(const struct hpu_cluster_program *changed,
                                            const struct hpu_cluster_program *original)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];
    bool alike = true;

    for (unsigned id = 0; id < original->count; id++)
        alike &= fills_buffer_alike(&original->boards[id].program, &changed->boards[id].program);
    return alike || hpu_cluster_program_may_stick(changed, stuck) == 0;
}
