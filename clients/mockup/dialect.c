/* Keys come in upstream's order and with its spacing: two spaces a level in a board's dump, none
 * in the simulator's. No text here needs escaping. */
#include "clients/mockup/dialect.h"

#include <stdio.h>

#include "hpu/insn.h"

#define ASM_SIZE (2 * HPU_INSN_TEXT_SIZE)

struct json {
    struct hpu_buf *out;
    bool indented;
    bool empty; /* The innermost container has no member yet. */
    size_t depth;
};

static void break_line(struct json *json)
{
    if (json->indented)
        hpu_buf_append(json->out, "\n                        ", 1 + 2 * json->depth);
}

/* Starts a member; a NULL key, an array's element. */
static void put_key(struct json *json, const char *key)
{
    if (!json->empty)
        hpu_buf_puts(json->out, ",");
    json->empty = false;
    break_line(json);
    if (key) {
        hpu_buf_puts(json->out, "\"");
        hpu_buf_puts(json->out, key);
        hpu_buf_puts(json->out, json->indented ? "\": " : "\":");
    }
}

static void put_literal(struct json *json, const char *key, const char *literal)
{
    put_key(json, key);
    hpu_buf_puts(json->out, literal);
}

static void put_bool(struct json *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

static void put_number(struct json *json, const char *key, uint64_t value)
{
    char digits[21], *first = digits + sizeof digits - 1;

    *first = '\0';
    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    put_literal(json, key, first);
}

static void put_field(struct json *json, const char *key, uint32_t word, unsigned low,
                      unsigned width)
{
    put_number(json, key, word >> low & ((1U << width) - 1));
}

static void put_string(struct json *json, const char *key, const char *value)
{
    put_literal(json, key, "\"");
    hpu_buf_puts(json->out, value);
    hpu_buf_puts(json->out, "\"");
}

static void open_with(struct json *json, const char *key, const char *bracket)
{
    put_literal(json, key, bracket);
    json->depth++;
    json->empty = true;
}

static void close_with(struct json *json, const char *bracket)
{
    json->depth--;
    break_line(json);
    hpu_buf_puts(json->out, bracket);
}

static void enter(struct json *json, const char *key)
{
    open_with(json, key, "{");
}

static void leave(struct json *json)
{
    close_with(json, "}");
}

static void put_template(struct json *json, const char *key, uint32_t value)
{
    enter(json, key);
    put_number(json, "tid", value >> 8);
    put_number(json, "bid", value & 0xff);
    leave(json);
}

static void put_slot(struct json *json, uint32_t word)
{
    uint32_t mode = word >> 8 & 3, slot = word >> 10 & 0xffff;

    enter(json, "slot");
    if (mode == 0) {
        put_number(json, "Addr", slot);
    } else if (mode == 1) {
        enter(json, "Heap");
        put_number(json, "bid", slot);
        leave(json);
    } else {
        put_template(json, mode == 2 ? "Src" : "Dst", slot);
    }
    leave(json);
}

static void put_immediate(struct json *json, uint32_t word)
{
    enter(json, "msg_cst");
    if (word >> 14 & 1)
        put_template(json, "Var", word >> 15 & 0x7ff);
    else
        put_field(json, "Cst", word, 15, 11);
    leave(json);
}

static void put_sync(struct json *json, uint32_t word, unsigned flags)
{
    bool later = flags & HPU_EVENT_SYNC_V2;

    if (hpu_insn_opcode(word) == HPU_OP_SYNC) {
        put_field(json, "sid", word, 0, 26);
        return;
    }
    put_field(json, "flag", word, later ? 0 : 11, 6);
    put_bool(json, "is_inner_sync", word >> (later ? 24 : 17) & 1);
    put_field(json, "iid", word, later ? 16 : 18, 8);
    if (later)
        put_field(json, "hid", word, 8, 3);
}

static bool is_scalar(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_ALU && hpu_insn_opcode(word) >= HPU_OP_ADDS;
}

static void put_operands(struct json *json, uint32_t word, unsigned flags)
{
    enum hpu_unit unit = hpu_insn_unit(word);

    if (unit == HPU_UNIT_SYNC) {
        put_sync(json, word, flags);
    } else if (unit <= HPU_UNIT_ST) {
        put_field(json, "rid", word, 0, 7);
        put_slot(json, word);
    } else if (unit == HPU_UNIT_PBS || is_scalar(word)) {
        put_field(json, "dst_rid", word, 0, 7);
        put_field(json, "src_rid", word, 7, 7);
        if (unit == HPU_UNIT_PBS)
            put_number(json, "gid", hpu_insn_lut(word));
        else
            put_immediate(json, word);
    } else {
        put_field(json, "dst_rid", word, 0, 7);
        put_field(json, "src0_rid", word, 7, 7);
        put_field(json, "src1_rid", word, 14, 7);
        put_field(json, "mul_factor", word, 21, 5);
    }
}

static void put_insn(struct json *json, const char *key, const struct hpu_logged *event)
{
    static const char *const types[] = {"ARITH", "SYNC", "MEM", "PBS"};
    unsigned opcode = hpu_insn_opcode(event->word);

    enter(json, key);
    enter(json, hpu_opcode_name(opcode));
    put_operands(json, event->word, event->flags);
    enter(json, "opcode");
    put_string(json, "optype", types[opcode / 16]);
    put_number(json, "subtype", opcode % 16);
    leave(json);
    leave(json);
    leave(json);
}

/* The mnemonic in 10 columns, then each operand in 16 and a space. */
static void put_padded_asm(struct json *json, const struct hpu_logged *event)
{
    char plain[HPU_INSN_TEXT_SIZE], padded[ASM_SIZE], *rest = plain;

    hpu_insn_text(event->word, event->flags, plain);

    int length = sprintf(padded, "%-10s", strsep(&rest, " "));
    while (rest)
        length += sprintf(padded + length, "%-16s ", strsep(&rest, " "));
    put_string(json, "insn_asm", padded);
}

static void put_h0_opcode(struct json *json, uint32_t word)
{
    enter(json, "opcode");
    put_field(json, "optype", word, 30, 2);
    enter(json, "subtype");
    if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
        open_with(json, "PBS", "[");
        put_field(json, NULL, word, 26, 2);
        put_bool(json, NULL, hpu_insn_flushes(word));
        close_with(json, "]");
    } else {
        put_field(json, "SUBID", word, 26, 4);
    }
    leave(json);
    leave(json);
}

/* H0 lists fields from the top bit down. Its one capture has no scalar operation, whose keys are
 * therefore H1's. */
static void put_h0_operands(struct json *json, uint32_t word)
{
    enum hpu_unit unit = hpu_insn_unit(word);

    if (unit <= HPU_UNIT_ST) {
        put_field(json, "ct_ofst", word, 8, 2);
        put_field(json, "cid", word, 10, 16);
        put_field(json, "rid", word, 0, 7);
    } else if (unit == HPU_UNIT_PBS) {
        put_number(json, "gid", hpu_insn_lut(word));
        put_field(json, "src_rid", word, 7, 7);
        put_field(json, "dst_rid", word, 0, 7);
    } else if (unit == HPU_UNIT_ALU && !is_scalar(word)) {
        put_field(json, "mul_factor", word, 21, 5);
        put_field(json, "src1_rid", word, 14, 7);
        put_field(json, "src0_rid", word, 7, 7);
        put_field(json, "dst_rid", word, 0, 7);
    } else {
        put_operands(json, word, 0);
    }
}

static void put_h0_insn(struct json *json, uint32_t word)
{
    enum hpu_unit unit = hpu_insn_unit(word);
    const char *name = unit == HPU_UNIT_PBS ? "PBS" : hpu_opcode_name(hpu_insn_opcode(word));
    unsigned reg = word & 0x7f, mode = word >> 8 & 3, slot = word >> 10 & 0xffff;
    char args[HPU_INSN_TEXT_SIZE], text[ASM_SIZE];

    enter(json, "insn");
    put_h0_opcode(json, word);
    enter(json, "fields");
    enter(json, name);
    put_h0_operands(json, word);
    leave(json);
    leave(json);
    leave(json);

    if (unit == HPU_UNIT_LD)
        sprintf(text, "LD R%u @[%u]0x%x", reg, mode, slot);
    else if (unit == HPU_UNIT_ST)
        sprintf(text, "ST @[%u]0x%x R%u", mode, slot, reg);
    else
        sprintf(text, "%s %s", name, hpu_insn_args(word, 0, args));
    put_string(json, "insn_asm", text);
}

static void put_board_state(struct json *json, enum hpu_record_layout dialect,
                            const struct hpu_logged *event)
{
    enter(json, "state");
    put_bool(json, "pdg", event->pdg);
    put_bool(json, "rd_pdg", event->rd_pdg);
    put_bool(json, "vld", event->vld);
    if (dialect == HPU_ENCODE_H2)
        put_string(json, "cmd", hpu_event_name(event->kind));
    put_number(json, "wr_lock", 0);
    put_number(json, "rd_lock", 0);
    if (dialect != HPU_ENCODE_H0)
        put_number(json, "issue_lock", 0);
    put_number(json, "sync_id", event->sync_id);
    leave(json);
}

static void write_h0_or_h1(struct json *json, enum hpu_record_layout dialect,
                           const struct hpu_logged *event)
{
    static const char *const cmds[] = {"NONE", "RDUNLOCK", "RETIRE", "REFILL", "ISSUE"};

    put_board_state(json, dialect, event);
    put_string(json, "cmd", cmds[event->cmd]);
    if (event->kind == HPU_REFILL) {
        put_literal(json, "insn", "null");
        put_literal(json, "insn_asm", "null");
    } else if (dialect == HPU_ENCODE_H0) {
        put_h0_insn(json, event->word);
    } else {
        put_insn(json, "insn", event);
        put_padded_asm(json, event);
    }
    put_number(json, "timestamp", (uint32_t)event->time);
}

static void write_h2(struct json *json, const struct hpu_logged *event)
{
    bool known = hpu_insn_unit(event->word) != HPU_UNIT_UNKNOWN;

    put_number(json, "pe_reserved", 0);
    put_board_state(json, HPU_ENCODE_H2, event);
    if (known)
        put_insn(json, "insn", event);
    else
        put_literal(json, "insn", "null");
    put_number(json, "insn_hex", event->word);
    if (known)
        put_padded_asm(json, event);
    else
        put_string(json, "insn_asm", "Garbage");
    put_number(json, "timestamp", (uint32_t)event->time);
}

/* `count` places from `place` on: 0 for an operand that is not there. */
static void put_m_operand(struct json *json, const char *key, uint32_t place, uint32_t count)
{
    enter(json, key);
    if (count == 0) {
        put_string(json, "mode", "Unused");
    } else if (place >= HPU_REGISTERS) {
        put_string(json, "mode", "Memory");
        place = (place - HPU_REGISTERS) >> 2;
    } else {
        enter(json, "mode");
        put_number(json, "Register", ~(uint64_t)(count - 1));
        leave(json);
    }
    put_number(json, "id", place);
    leave(json);
}

static void put_m_slot(struct json *json, const struct hpu_logged *event)
{
    static const char *const kinds[] = {"MemLd", "MemSt", "Arith", "Pbs", "None", "Sync"};
    struct hpu_operands operands = hpu_insn_operands(event->word);

    enter(json, "slot");
    enter(json, "inst");
    put_insn(json, "op", event);
    put_string(json, "kind", kinds[hpu_insn_unit(event->word)]);
    put_m_operand(json, "dst_id", operands.target, operands.target_count);
    put_m_operand(json, "srca_id", operands.sources[0], operands.source_count > 0);
    put_m_operand(json, "srcb_id", operands.sources[1], operands.source_count > 1);
    put_bool(json, "flush", hpu_insn_flushes(event->word));
    leave(json);
    enter(json, "state");
    put_number(json, "sync_id", event->sync_id);
    put_number(json, "rd_lock", 0);
    put_number(json, "wr_lock", 0);
    put_number(json, "issue_lock", 0);
    put_bool(json, "vld", event->vld);
    put_bool(json, "rd_pdg", event->rd_pdg);
    put_bool(json, "pdg", event->pdg);
    leave(json);
    leave(json);
}

static void write_m(struct json *json, const struct hpu_logged *event)
{
    put_number(json, "timestamp", event->time);
    if (event->kind >= HPU_DEL_TIMEOUT) {
        put_string(json, "event", hpu_event_name(event->kind));
        return;
    }
    enter(json, "event");
    if (event->kind == HPU_REQ_TIMEOUT) {
        put_number(json, "ReqTimeout", event->time + event->word);
    } else if (event->kind == HPU_BATCH_START) {
        enter(json, "BatchStart");
        put_field(json, "pe_id", event->word, 16, 16);
        put_field(json, "issued", event->word, 0, 16);
        leave(json);
    } else {
        enter(json, "Query");
        put_string(json, "cmd", hpu_event_name(event->kind));
        put_m_slot(json, event);
        leave(json);
    }
    leave(json);
}

void hpu_dialect_write(enum hpu_record_layout dialect, const struct hpu_logged *event,
                       struct hpu_buf *out)
{
    struct json json = {out, .indented = dialect != HPU_ENCODE_M, .empty = true, .depth = 1};

    enter(&json, NULL);
    if (dialect == HPU_ENCODE_M)
        write_m(&json, event);
    else if (dialect == HPU_ENCODE_H2)
        write_h2(&json, event);
    else
        write_h0_or_h1(&json, dialect, event);
    leave(&json);
}
