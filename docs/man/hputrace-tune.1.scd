hputrace-tune(1) "hputrace"

# NAME

hputrace-tune - optimise, check, run, time and convert the HPU's programs

# SYNOPSIS

*hputrace-tune* _command_ [_option_]... _input_

# DESCRIPTION

An _input_ is a file of assembly or of hexadecimal words, which may be compressed
with zstd or gzip, or *-* for standard input. With *--file* or *--stream* it is
one complete IOp of a trace instead. Only *--stream* needs a daemon. With
*--cluster* _base_ it is the files _base_\_v0.asm, _base_\_v1.asm and so on, one
for each board.

Times come from the model of *hputrace-mockup*(1), never from a board. *--params*
and *--set* describe its machine, in any order; _mockup.md_ lists the keys.

# COMMANDS

*optimize* _input_ *-o* _out_
	Write a program that has the same results and is no slower. A row for each
	_part_ of the time budget gives it _before_ and _after_, and the _saving_ as a
	share of the whole span before. The totals are the same for the span, and
	_lower_bound_, which no schedule beats. The _before_ figures are null if the input
	has more registers than the machine.

	The section _counts_ gives the _change_ in each _count_: batches, timeouts, and
	instructions by kind, of which spills are the stores to the heap. Its totals are
	_dead_dropped_, the operations that no result needed, and _min_batches_.

*optimize* *--cluster* _base_ *-o* _out_
	Write _out_\_v0.asm and so on, which together are no slower. A row for each
	_board_ says whether its program was _changed_, when it ends _before_ and _after_,
	and gives _waiting_before_, _waiting_after_, _batches_before_ and _batches_after_.
	The totals are the cluster's span _before_ and _after_, the _saving_, and
	_dead_dropped_.

*check* _first_ _second_
	Prove that two programs leave the same results in memory. A captured IOp
	counts as the first. The _verdict_ is "same", "slot differs", "transfer differs"
	or "differs in place"; _results_ counts the first program's. _difference_ is the
	first slot or transfer that differs, and _transfers_before_ how many precede it.
	_in_first_ and _in_second_ give the line of that transfer. For a slot they give
	the first line where the programs part, or else the last store to it.

	If trials find inputs that show the difference, the section _inputs_ has the
	_value_ of each _operand_ that is read, and the section _results_ has each
	_operand_ that differs, as the _first_ and the _second_ program leave it.

*check* *--cluster* _first_ _second_
	The same for two sets, with a row for each _board_. They also differ if the
	second may deadlock on boards where the first does not.

*run* _input_ [*--in* _a_,_b_...] [*--scalar* _n_]
	Run a program on clear integers. A row for each destination gives the _operand_
	and its _value_ as decimal text, or null if a digit of it is not determined. The
	total _operation_ is its name, such as "ADD 64", or null; without *--in* that is
	the whole answer. A name is found by trials, and is not proved: see
	_operations.md_.

*whatif* _input_
	Time a program on each combination of the values of *--set*. A row has those
	keys, and the _span_, _batches_, _timeouts_, _fill_ and _lower_bound_ on that machine.
	_saving_ is in time, against the total _baseline_: the unchanged program on the
	machine of *--params* alone. _note_ says why a change gains nothing. For a
	captured IOp, the totals add its number _iop_, its _measured_ span, and
	_model_error_, the share by which _baseline_ exceeds that.

*whatif* *--cluster* _base_
	The same for a cluster, with the link's keys and _N_:_key_ for one board too. A row
	has the keys, _span_, _saving_, the board that ends _last_, and _waiting_, _batches_
	and _timeouts_ summed over the boards. The section _boards_ gives those three, and
	the _end_, for each _board_. Times count from the IOp's start, and _waiting_ is time
	at a WAIT with nothing left in the pool.

*fuse* _input_... *-o* _out_
	Join programs into one, optimise it, and prove it equal to its parts. A row for
	each _operand_ of the result says what it _was_, as in 1.TS[0], its _bits_ and its
	_program_. The totals are the time _before_, with the parts queued, and _after_;
	the _speedup_; the _width_ and _prototype_ to call it with; and the _condition_ that
	the caller must meet. See _fuse.md_.

*plan* *--file* _trace_ | *--stream* _name_
	Replay the complete IOps from *--since* to *--until* on the model. A row for each
	_change_ gives the _time_, _iops_per_second_ and the _speedup_ against the row "model".
	After "measured" and "model" come "queue", "optimize", "fuse N" and "boards N",
	fastest first. The totals are _model_error_, the range's _iops_, how many of them were
	_replayed_, and the _best_ change, or null. The section _steps_ has each _step_ that
	carries that _change_ out. See _plan.md_.

*convert* _input_ *-o* _out_
	Assemble a program, print it, or extract it from a trace. The answer has one
	row: _instructions_, _pbs_ and _flushes_ count what was written; _label_ is the
	file's name or the IOp's label; _order_ is file, refill (the program's own) or
	issue (one with the same results). For a captured IOp, _iop_ is its number,
	_measured_ its span, and _overlapped_ whether another ran meanwhile, or null
	if the IOps around it have been pruned.

# OPTIONS

; options of hputrace-tune

# EXIT STATUS

0 on success, 1 on failure, 2 on wrong usage, and 3 if *check* finds that the
programs differ, even if only for a call in place. A program that a board will
not run is a failure, except for *convert*. Two programs with no results at all are a failure.

# EXAMPLES

```
hputrace-tune optimize program.hex -o fast.asm
hputrace-tune check program.hex fast.asm
hputrace-tune whatif --file trace.json --set batch_capacity=8,12,24 --optimize
hputrace-tune plan --file trace.json --fuse 4 --boards 2
hputrace-tune run program.hex
hputrace-tune convert program.hex -o program.asm
hputrace-tune convert --file trace.json -o add.asm --operands '<I2@0x8> <I8@0x0 I8@0x4>'
```

# SEE ALSO

*hputrace-mockup*(1), *hputrace-query*(1), _/usr/share/doc/hputrace/docs/tuning.md_,
_/usr/share/doc/hputrace/docs/assembly.md_, _/usr/share/doc/hputrace/docs/cluster.md_
