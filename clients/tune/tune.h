/* What the commands of hputrace-tune share. A command is one file that defines a struct
 * hpu_tune_command, and a line in main.c's list:
 *
 *     hpu_tune_input_load(tune, 0, &input, err);            INPUT as a program
 *     hpu_tune_write(tune, &program, preamble, comment, err);   -o
 *     hpu_tune_table(tune, ...), _row, _total, _warn        the answer, which main.c renders
 */
#pragma once

#include "base/cli.h"
#include "clients/common/hardware_options.h"
#include "clients/common/private_daemon.h"
#include "clients/common/range_end.h"
#include "clients/common/render/render.h"
#include "hpu/program/operands.h"
#include "hpu/program/program_text.h"

struct hpu_tune {
    const struct hpu_tune_command *command;

    /* INPUT: program files, or one IOp of a trace or a stream. */
    char **paths;
    size_t path_count;
    const char *cluster; /* Or a set of files, one for each board. */
    enum hpu_hex_version hex_version;
    const char *file, *stream, *socket;
    struct hpu_private_reading reading;
    struct hpu_params traced;          /* How it ran, as far as the command line says. */
    uint64_t iop;                      /* HPU_NONE: the slowest. */
    struct hpu_range_end since, until; /* For plan, in place of that. */
    struct hpu_operand_map operands;   /* Empty unless given. */
    enum { HPU_RESTORE_AS_USUAL, HPU_RESTORE_AUTO, HPU_RESTORE_NONE } restore; /* Without them. */
    uint64_t last_slot;

    struct hpu_hardware_options hardware;
    struct hpu_model_config model; /* With --set applied, unless the command sweeps. */

    const char *output; /* NULL unless given. */
    bool optimize, keep_registers, in_place;
    double effort;
    const char *in, *scalar;   /* Lists of integers; NULL unless given. */
    const char *fuse, *boards; /* Likewise. */
    uint64_t copies;
    struct hpu_buf bindings, drops; /* Of the structs in hpu/program/join.h. */

    struct hpu_style style;
    const char *sort;
    bool reverse;
    uint64_t limit;
    struct hpu_result answer;
};

struct hpu_tune_command {
    const char *name;
    const char *operands; /* For the synopsis. */
    const char *help;
    size_t inputs;          /* How many programs it reads. A captured IOp counts as the first. */
    bool takes_more;        /* That is only the least. */
    bool replays;           /* Its input is a range of IOps, and no one program. */
    bool writes;            /* It needs -o. */
    bool times;             /* It runs the model. */
    bool restores;          /* A captured IOp gets its templates back, unless --operands says no. */
    bool sweeps;            /* --set may give several values. */
    const char *options[5]; /* Those that it takes, of the ones that not all commands do. */
    /* Returns an exit status, or -1. Unless it fails, its answer is then shown. */
    int (*run)(struct hpu_tune *tune, struct hpu_error *err);
    int (*run_cluster)(struct hpu_tune *tune, struct hpu_error *err); /* Instead, with --cluster. */
};

extern const struct hpu_tune_command hpu_tune_convert, hpu_tune_optimize, hpu_tune_check,
    hpu_tune_run, hpu_tune_whatif, hpu_tune_fuse, hpu_tune_plan;

#define HPU_MOST_PARTS 128 /* That fuse joins. */

/* For fuse. Each appends to a struct hpu_buf. */
hpu_parser hpu_parse_binding, hpu_parse_drop;

/* Adds a table to the answer. `title` is for those after the first, and may be NULL. Cycles are
 * converted at the model's clock. */
void hpu_tune_table(struct hpu_tune *tune, const char *name, const char *title,
                    const struct hpu_column *columns, size_t count);
/* These two add to the latest table, and copy texts. */
void hpu_tune_row(struct hpu_tune *tune, const struct hpu_value *cells);
void hpu_tune_total(struct hpu_tune *tune, const char *name, enum hpu_column_type type,
                    struct hpu_value value);
HPU_PRINTF(4, 5)
void hpu_tune_warn(struct hpu_tune *tune, const char *code, uint64_t count, const char *format,
                   ...);

/* Says, in a file's comment, which machine it was made for. */
void hpu_tune_put_machine(const struct hpu_tune *tune, const struct hpu_hardware *machine,
                          struct hpu_buf *comment);

/* A file outlives the terminal, so its comment carries the warnings too. */
void hpu_tune_put_warnings(const struct hpu_tune *tune, struct hpu_buf *comment);

/* Fails if the answer lacks the --section or the --sort column. */
int hpu_tune_check_showing(const struct hpu_tune *tune, struct hpu_error *err);

/* Sorts, cuts and renders the answer. If the program went to standard output, only warnings show.
 */
int hpu_tune_show(struct hpu_tune *tune, struct hpu_error *err);

/* Fails unless -o names a kind of file that can be written, and none of the inputs. */
int hpu_tune_check_output(const struct hpu_tune *tune, struct hpu_error *err);

/* Writes -o, whole or not at all and without a closing SYNC. Assembly starts with the preamble, and
 * then the lines of `comment`, which may be NULL. Warns of what upstream's loader would refuse. The
 * answer's tables come first, so that nothing is written if they cannot be shown. */
int hpu_tune_write(struct hpu_tune *tune, const struct hpu_program *program,
                   const struct hpu_preamble *preamble, const char *comment, struct hpu_error *err);
