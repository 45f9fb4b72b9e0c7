/* Keys come in upstream's order and with its spacing: two spaces a level in a board's dump, none
 * in the simulator's. */
#include "clients/mockup/dialect.h"

#include <stdio.h>

#include "base/json_writer.h"
#include "hpu/program/insn.h"

#define ASM_SIZE (2 * HPU_INSN_TEXT_SIZE)

static void put_field(struct hpu_json_writer *json, const char *key, uint32_t word,
                      enum hpu_field field)
{
    hpu_json_put_uint(json, key, hpu_insn_get(word, field));
}

static void put_template(struct hpu_json_writer *json, const char *key, uint32_t value)
{
    hpu_json_open_object(json, key);
    hpu_json_put_uint(json, "tid", hpu_template_operand(value));
    hpu_json_put_uint(json, "bid", hpu_template_digit(value));
    hpu_json_close(json);
}

static void put_slot(struct hpu_json_writer *json, uint32_t word)
{
    uint32_t mode = hpu_insn_get(word, HPU_FIELD_MODE), slot = hpu_insn_get(word, HPU_FIELD_SLOT);

    hpu_json_open_object(json, "slot");
    if (mode == HPU_MEMORY_ABSOLUTE) {
        hpu_json_put_uint(json, "Addr", slot);
    } else if (mode == HPU_MEMORY_HEAP) {
        hpu_json_open_object(json, "Heap");
        hpu_json_put_uint(json, "bid", slot);
        hpu_json_close(json);
    } else {
        put_template(json, mode == HPU_MEMORY_SOURCE ? "Src" : "Dst", slot);
    }
    hpu_json_close(json);
}

static void put_immediate(struct hpu_json_writer *json, uint32_t word)
{
    hpu_json_open_object(json, "msg_cst");
    if (hpu_insn_get(word, HPU_FIELD_IS_TI))
        put_template(json, "Var", hpu_insn_get(word, HPU_FIELD_VALUE));
    else
        put_field(json, "Cst", word, HPU_FIELD_VALUE);
    hpu_json_close(json);
}

static void put_sync(struct hpu_json_writer *json, uint32_t word, unsigned flags)
{
    bool later = flags & HPU_EVENT_SYNC_V2;

    if (hpu_insn_opcode(word) == HPU_OP_SYNC) {
        put_field(json, "sid", word, HPU_FIELD_SID);
        return;
    }
    put_field(json, "flag", word, later ? HPU_FIELD_SYNC2_FLAG : HPU_FIELD_SYNC_FLAG);
    hpu_json_put_bool(json, "is_inner_sync",
                      hpu_insn_get(word, later ? HPU_FIELD_SYNC2_INNER : HPU_FIELD_SYNC_INNER));
    put_field(json, "iid", word, later ? HPU_FIELD_SYNC2_IID : HPU_FIELD_SYNC_IID);
    if (later)
        put_field(json, "hid", word, HPU_FIELD_SYNC2_NODE);
}

static void put_operands(struct hpu_json_writer *json, uint32_t word, unsigned flags)
{
    enum hpu_unit unit = hpu_insn_unit(word);

    if (unit == HPU_UNIT_SYNC) {
        put_sync(json, word, flags);
    } else if (unit <= HPU_UNIT_ST) {
        put_field(json, "rid", word, HPU_FIELD_REG);
        put_slot(json, word);
    } else if (unit == HPU_UNIT_PBS || hpu_insn_is_scalar(word)) {
        put_field(json, "dst_rid", word, HPU_FIELD_REG);
        put_field(json, "src_rid", word, HPU_FIELD_A);
        if (unit == HPU_UNIT_PBS)
            hpu_json_put_uint(json, "gid", hpu_insn_lut(word));
        else
            put_immediate(json, word);
    } else {
        put_field(json, "dst_rid", word, HPU_FIELD_REG);
        put_field(json, "src0_rid", word, HPU_FIELD_A);
        put_field(json, "src1_rid", word, HPU_FIELD_B);
        put_field(json, "mul_factor", word, HPU_FIELD_FACTOR);
    }
}

static void put_insn(struct hpu_json_writer *json, const char *key, const struct hpu_logged *event)
{
    static const char *const types[] = {"ARITH", "SYNC", "MEM", "PBS"};
    unsigned opcode = hpu_insn_opcode(event->word);

    hpu_json_open_object(json, key);
    hpu_json_open_object(json, hpu_opcode_name(opcode));
    put_operands(json, event->word, event->flags);
    hpu_json_open_object(json, "opcode");
    hpu_json_put_string(json, "optype", types[opcode / 16]);
    hpu_json_put_uint(json, "subtype", opcode % 16);
    hpu_json_close_to(json, json->depth - 3);
}

/* The mnemonic in 10 columns, then each operand in 16 and a space. */
static void put_padded_asm(struct hpu_json_writer *json, const struct hpu_logged *event)
{
    char plain[HPU_INSN_TEXT_SIZE], padded[ASM_SIZE], *rest = plain;

    hpu_insn_text(event->word, event->flags, plain);

    int length = sprintf(padded, "%-10s", strsep(&rest, " "));
    while (rest)
        length += sprintf(padded + length, "%-16s ", strsep(&rest, " "));
    hpu_json_put_string(json, "insn_asm", padded);
}

static void put_h0_opcode(struct hpu_json_writer *json, uint32_t word)
{
    hpu_json_open_object(json, "opcode");
    put_field(json, "optype", word, HPU_FIELD_TYPE);
    hpu_json_open_object(json, "subtype");
    if (hpu_insn_unit(word) == HPU_UNIT_PBS) {
        hpu_json_open_array(json, "PBS");
        put_field(json, NULL, word, HPU_FIELD_LOG_OUTPUTS);
        hpu_json_put_bool(json, NULL, hpu_insn_flushes(word));
        hpu_json_close(json);
    } else {
        put_field(json, "SUBID", word, HPU_FIELD_SUBTYPE);
    }
    hpu_json_close(json);
    hpu_json_close(json);
}

/* H0 lists fields from the top bit down. Its one capture has no scalar operation, whose keys are
 * therefore H1's. */
static void put_h0_operands(struct hpu_json_writer *json, uint32_t word)
{
    enum hpu_unit unit = hpu_insn_unit(word);

    if (unit <= HPU_UNIT_ST) {
        put_field(json, "ct_ofst", word, HPU_FIELD_MODE);
        put_field(json, "cid", word, HPU_FIELD_SLOT);
        put_field(json, "rid", word, HPU_FIELD_REG);
    } else if (unit == HPU_UNIT_PBS) {
        hpu_json_put_uint(json, "gid", hpu_insn_lut(word));
        put_field(json, "src_rid", word, HPU_FIELD_A);
        put_field(json, "dst_rid", word, HPU_FIELD_REG);
    } else if (unit == HPU_UNIT_ALU && !hpu_insn_is_scalar(word)) {
        put_field(json, "mul_factor", word, HPU_FIELD_FACTOR);
        put_field(json, "src1_rid", word, HPU_FIELD_B);
        put_field(json, "src0_rid", word, HPU_FIELD_A);
        put_field(json, "dst_rid", word, HPU_FIELD_REG);
    } else {
        put_operands(json, word, 0);
    }
}

static void put_h0_insn(struct hpu_json_writer *json, uint32_t word)
{
    enum hpu_unit unit = hpu_insn_unit(word);
    const char *name = unit == HPU_UNIT_PBS ? "PBS" : hpu_opcode_name(hpu_insn_opcode(word));
    unsigned reg = hpu_insn_get(word, HPU_FIELD_REG), mode = hpu_insn_get(word, HPU_FIELD_MODE),
             slot = hpu_insn_get(word, HPU_FIELD_SLOT);
    char args[HPU_INSN_TEXT_SIZE], text[ASM_SIZE];

    hpu_json_open_object(json, "insn");
    put_h0_opcode(json, word);
    hpu_json_open_object(json, "fields");
    hpu_json_open_object(json, name);
    put_h0_operands(json, word);
    hpu_json_close_to(json, json->depth - 3);

    if (unit == HPU_UNIT_LD)
        sprintf(text, "LD R%u @[%u]0x%x", reg, mode, slot);
    else if (unit == HPU_UNIT_ST)
        sprintf(text, "ST @[%u]0x%x R%u", mode, slot, reg);
    else
        sprintf(text, "%s %s", name, hpu_insn_args(word, 0, args));
    hpu_json_put_string(json, "insn_asm", text);
}

static void put_board_state(struct hpu_json_writer *json, enum hpu_record_layout dialect,
                            const struct hpu_logged *event)
{
    hpu_json_open_object(json, "state");
    hpu_json_put_bool(json, "pdg", event->pdg);
    hpu_json_put_bool(json, "rd_pdg", event->rd_pdg);
    hpu_json_put_bool(json, "vld", event->vld);
    if (dialect == HPU_ENCODE_H2)
        hpu_json_put_string(json, "cmd", hpu_event_name(event->kind));
    hpu_json_put_uint(json, "wr_lock", 0);
    hpu_json_put_uint(json, "rd_lock", 0);
    if (dialect != HPU_ENCODE_H0)
        hpu_json_put_uint(json, "issue_lock", 0);
    hpu_json_put_uint(json, "sync_id", event->sync_id);
    hpu_json_close(json);
}

static void write_h0_or_h1(struct hpu_json_writer *json, enum hpu_record_layout dialect,
                           const struct hpu_logged *event)
{
    static const char *const cmds[] = {"NONE", "RDUNLOCK", "RETIRE", "REFILL", "ISSUE"};

    put_board_state(json, dialect, event);
    hpu_json_put_string(json, "cmd", cmds[event->cmd]);
    if (event->kind == HPU_REFILL) {
        hpu_json_put_string(json, "insn", NULL);
        hpu_json_put_string(json, "insn_asm", NULL);
    } else if (dialect == HPU_ENCODE_H0) {
        put_h0_insn(json, event->word);
    } else {
        put_insn(json, "insn", event);
        put_padded_asm(json, event);
    }
    hpu_json_put_uint(json, "timestamp", (uint32_t)event->time);
}

static void write_h2(struct hpu_json_writer *json, const struct hpu_logged *event)
{
    bool known = hpu_insn_unit(event->word) != HPU_UNIT_UNKNOWN;

    hpu_json_put_uint(json, "pe_reserved", 0);
    put_board_state(json, HPU_ENCODE_H2, event);
    if (known)
        put_insn(json, "insn", event);
    else
        hpu_json_put_string(json, "insn", NULL);
    hpu_json_put_uint(json, "insn_hex", event->word);
    if (known)
        put_padded_asm(json, event);
    else
        hpu_json_put_string(json, "insn_asm", "Garbage");
    hpu_json_put_uint(json, "timestamp", (uint32_t)event->time);
}

/* `count` places from `place` on: 0 for an operand that is not there. */
static void put_m_operand(struct hpu_json_writer *json, const char *key, uint32_t place,
                          uint32_t count)
{
    hpu_json_open_object(json, key);
    if (count == 0) {
        hpu_json_put_string(json, "mode", "Unused");
    } else if (place >= HPU_REGISTERS) {
        hpu_json_put_string(json, "mode", "Memory");
        place = (place - HPU_REGISTERS) >> 2;
    } else {
        hpu_json_open_object(json, "mode");
        hpu_json_put_uint(json, "Register", ~(uint64_t)(count - 1));
        hpu_json_close(json);
    }
    hpu_json_put_uint(json, "id", place);
    hpu_json_close(json);
}

static void put_m_slot(struct hpu_json_writer *json, const struct hpu_logged *event)
{
    static const char *const kinds[] = {"MemLd", "MemSt", "Arith", "Pbs", "None", "Sync"};
    struct hpu_operands operands = hpu_insn_operands(event->word);

    hpu_json_open_object(json, "slot");
    hpu_json_open_object(json, "inst");
    put_insn(json, "op", event);
    hpu_json_put_string(json, "kind", kinds[hpu_insn_unit(event->word)]);
    put_m_operand(json, "dst_id", operands.target, operands.target_count);
    put_m_operand(json, "srca_id", operands.sources[0], operands.source_count > 0);
    put_m_operand(json, "srcb_id", operands.sources[1], operands.source_count > 1);
    hpu_json_put_bool(json, "flush", hpu_insn_flushes(event->word));
    hpu_json_close(json);
    hpu_json_open_object(json, "state");
    hpu_json_put_uint(json, "sync_id", event->sync_id);
    hpu_json_put_uint(json, "rd_lock", 0);
    hpu_json_put_uint(json, "wr_lock", 0);
    hpu_json_put_uint(json, "issue_lock", 0);
    hpu_json_put_bool(json, "vld", event->vld);
    hpu_json_put_bool(json, "rd_pdg", event->rd_pdg);
    hpu_json_put_bool(json, "pdg", event->pdg);
    hpu_json_close(json);
    hpu_json_close(json);
}

static void write_m(struct hpu_json_writer *json, const struct hpu_logged *event)
{
    hpu_json_put_uint(json, "timestamp", event->time);
    if (event->kind >= HPU_DEL_TIMEOUT) {
        hpu_json_put_string(json, "event", hpu_event_name(event->kind));
        return;
    }
    hpu_json_open_object(json, "event");
    if (event->kind == HPU_REQ_TIMEOUT) {
        hpu_json_put_uint(json, "ReqTimeout", event->time + event->word);
    } else if (event->kind == HPU_BATCH_START) {
        hpu_json_open_object(json, "BatchStart");
        hpu_json_put_uint(json, "pe_id", event->word >> 16);
        hpu_json_put_uint(json, "issued", event->word & 0xffff);
        hpu_json_close(json);
    } else {
        hpu_json_open_object(json, "Query");
        hpu_json_put_string(json, "cmd", hpu_event_name(event->kind));
        put_m_slot(json, event);
        hpu_json_close(json);
    }
    hpu_json_close(json);
}

void hpu_dialect_write(enum hpu_record_layout dialect, const struct hpu_logged *event,
                       struct hpu_buf *out)
{
    struct hpu_json_writer json = {.out = out,
                                   .layout = dialect == HPU_ENCODE_M ? HPU_JSON_COMPACT
                                                                     : HPU_JSON_INDENTED,
                                   .depth = 1};

    hpu_json_open_object(&json, NULL);
    if (dialect == HPU_ENCODE_M)
        write_m(&json, event);
    else if (dialect == HPU_ENCODE_H2)
        write_h2(&json, event);
    else
        write_h0_or_h1(&json, dialect, event);
    hpu_json_close(&json);
}
