/* Each board's microcontroller walks its program and gathers words for the scheduler. It walks on
 * when the last word that it sent has entered the pool, and takes no time but its sleep. Unless it
 * `buffers`, it sends what it has before each word that could hold it.
 *
 * A notice leaves when its inner SYNC issues. A copy starts when the notice, the LD_B2B and a free
 * link are all there, so its end is known from then on, and a waiting board is given that time to
 * wake at. A board sleeps through a wait for an IOp, a notice or a source, but not for a copy. */
#include "hpu/cluster/state.h"

/* Ticks come when the board's counter is a multiple of their length. */
static uint64_t next_tick(const struct hpu_cluster *cluster, const struct board *board,
                          uint64_t time)
{
    const uint64_t tick = cluster->config.tick;

    return tick == 0 || time == NEVER ? time : time + (tick - (board->origin + time) % tick) % tick;
}

void hpu_microcontroller_rouse(const struct hpu_cluster *cluster, struct board *board)
{
    if (!board->handing_over)
        board->wake = HPU_MIN(board->wake, next_tick(cluster, board, cluster->now));
}

static void offer_copy(const struct hpu_cluster *cluster, struct board *receiver,
                       struct transfer *transfer)
{
    const uint64_t ready = HPU_MAX(transfer->wished, transfer->noticed);
    uint64_t *link_free = &receiver->link_free[transfer->from];

    if (ready == NEVER || transfer->copied != NEVER)
        return;
    *link_free = HPU_MAX(ready, *link_free) + cluster->copy_cycles;
    transfer->copied = *link_free + cluster->config.link.latency;
}

/* Returns false if the board is held, which it is until `end`. */
static bool pass_wait(struct hpu_cluster *cluster, struct board *board, uint64_t end,
                      struct hpu_cluster_wait wait)
{
    board->reached = HPU_MIN(board->reached, cluster->now);
    if (end > cluster->now) {
        board->wake = end;
        return false;
    }
    wait.iop = board->iop;
    wait.board = board->id;
    wait.index = board->index;
    wait.reached = board->reached;
    wait.released = cluster->now;
    if (cluster->truth)
        hpu_buf_append(&cluster->truth->waits, &wait, sizeof wait);
    board->reached = NEVER;
    return true;
}

/* Runs a WAIT or an LD_B2B. */
static bool pass_transfer(struct hpu_cluster *cluster, struct board *board, struct iop *iop,
                          uint32_t word)
{
    const unsigned flag = hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG);
    struct transfer *transfer = &iop->parts[board->id].transfers[flag];
    uint64_t end = transfer->noticed;

    if (hpu_transfer_is_local(word, iop->flags_sent[board->id]))
        return true;
    if (hpu_insn_opcode(word) == HPU_OP_LD_B2B) {
        transfer->wished = HPU_MIN(transfer->wished, cluster->now);
        offer_copy(cluster, board, transfer);
        return true;
    }
    if (end > cluster->now)
        end = next_tick(cluster, board, end);
    else if (hpu_insn_get(word, HPU_FIELD_TRANSFER_NODE))
        end = transfer->copied;
    return pass_wait(cluster, board, end,
                     (struct hpu_cluster_wait){
                         .from = transfer->from, .flag = flag, .noticed = transfer->noticed});
}

static bool needs_sources(const struct hpu_cluster *cluster, const struct board *board,
                          uint32_t word)
{
    return cluster->config.sources[board->id] != HPU_SOURCES_READY && !board->has_sources &&
           hpu_word_loads_source(&cluster->config.machines[board->id].heap, word);
}

static bool pass_source(struct hpu_cluster *cluster, struct board *board)
{
    const struct iop *writer = iop_at(cluster, board->iop - 1);
    bool written = board->iop == cluster->ended || writer->unfinished == 0;

    if (!written && cluster->config.sources[board->id] == HPU_SOURCES_LOCAL)
        written = board->id >= writer->program->count || writer->parts[board->id].ended;
    board->has_sources =
        pass_wait(cluster, board, written ? 0 : NEVER,
                  (struct hpu_cluster_wait){.for_source = true, .noticed = cluster->now});
    return board->has_sources;
}

static bool stores_remotely(const struct hpu_cluster *cluster, uint32_t word)
{
    return cluster->config.remote_results && hpu_insn_unit(word) == HPU_UNIT_ST &&
           hpu_insn_get(word, HPU_FIELD_MODE) == HPU_MEMORY_DESTINATION;
}

/* Returns whether the buffer is then to be sent. If not, the board is held. */
static bool gather(struct hpu_cluster *cluster, struct board *board, struct iop *iop)
{
    const struct hpu_program *own = &iop->program->boards[board->id].program;
    const size_t body = hpu_program_body(own);

    while (board->held < HPU_BUFFER_WORDS) {
        if (board->owes_sync) {
            board->buffer[board->held++] = hpu_word_sync_17(iop->iid, true, 0);
            board->owes_sync = false;
            continue;
        }
        if (board->index == body) {
            board->buffer[board->held++] = HPU_PROGRAM_SYNC;
            board->index = 0;
            board->has_sources = false;
            break;
        }

        const uint32_t word = own->words[board->index];
        const bool taken = hpu_buffer_takes(word), source = needs_sources(cluster, board, word);
        if ((source || !taken) && board->held > 0 && !cluster->config.buffers)
            break;
        if (source && !pass_source(cluster, board))
            return false;
        if (taken)
            board->buffer[board->held++] = word;
        else if (!pass_transfer(cluster, board, iop, word))
            return hpu_buffer_is_sent_at_wait(board->held);
        board->owes_sync = stores_remotely(cluster, word);
        board->index++;
    }
    return true;
}

void hpu_microcontroller_walk(struct hpu_cluster *cluster, struct board *board)
{
    board->wake = NEVER;
    board->iop = HPU_MAX(board->iop, cluster->ended);
    while (board->iop < cluster->started &&
           board->id >= iop_at(cluster, board->iop)->program->count)
        board->iop++;
    if (board->iop == cluster->started)
        return;

    struct iop *iop = iop_at(cluster, board->iop);
    if (iop->parts[board->id].given > cluster->now) {
        board->wake = next_tick(cluster, board, iop->parts[board->id].given);
    } else if (gather(cluster, board, iop)) {
        hpu_model_hand_over(board->model, board->buffer, board->held, iop->iid, cluster->now);
        board->held = 0;
        board->handing_over = true;
        board->wake = NEVER;
        board->due = hpu_model_due(board->model);
    }
}

void hpu_microcontroller_take_inner_sync(struct hpu_cluster *cluster, const struct board *board,
                                         struct iop *iop)
{
    const uint32_t *words = iop->program->boards[board->id].program.words;
    size_t index = iop->parts[board->id].next_inner;

    while (hpu_insn_opcode(words[index]) != HPU_OP_NOTIFY &&
           !stores_remotely(cluster, words[index]))
        index++;
    iop->parts[board->id].next_inner = index + 1;
    if (hpu_insn_opcode(words[index]) != HPU_OP_NOTIFY)
        return;

    const struct hpu_cluster_notice notice = {
        .iop = iop->number,
        .from = board->id,
        .to = hpu_insn_get(words[index], HPU_FIELD_TRANSFER_NODE),
        .flag = hpu_insn_get(words[index], HPU_FIELD_TRANSFER_FLAG),
        .index = index,
        .issued = cluster->now,
    };
    struct transfer *transfer = &iop->parts[notice.to].transfers[notice.flag];
    transfer->from = board->id;
    transfer->noticed = cluster->now + cluster->config.link.latency;
    offer_copy(cluster, &cluster->boards[notice.to], transfer);
    hpu_microcontroller_rouse(cluster, &cluster->boards[notice.to]);
    if (cluster->truth)
        hpu_buf_append(&cluster->truth->notices, &notice, sizeof notice);
}
