hputrace-tune(1) "hputrace"

# NAME

hputrace-tune - work on the HPU's programs

# SYNOPSIS

*hputrace-tune* _command_ [_option_]... _input_

# DESCRIPTION

An _input_ is a file of assembly or of hexadecimal words, which may be compressed
with zstd or gzip, or *-* for standard input. With *--file* or *--stream* it is
one complete IOp of a trace instead. Only *--stream* needs a daemon.

# COMMANDS

*convert* _input_ *-o* _out_
	Assemble a program, print it, or extract it from a trace. The answer has one
	row: _instructions_, _pbs_ and _flushes_ count what was written; _label_ is the
	file's name or the IOp's label; _order_ is file, refill (the program's own) or
	issue (one with the same results). For a captured IOp, _iop_ is its number,
	_measured_ its span, and _overlapped_ whether another ran meanwhile.

# OPTIONS

; options of hputrace-tune

# EXIT STATUS

0 on success, 1 on failure, 2 on wrong usage.

# EXAMPLES

```
hputrace-tune convert dop_e5.hex -o div.asm
hputrace-tune convert --file trace.json --iop 1 -o cmp.asm \\
    --operands '<I2@0x8> <I8@0x0 I8@0x4>'
```

# SEE ALSO

*hputrace-mockup*(1), *hputrace-query*(1), _/usr/share/doc/hputrace/docs/assembly.md_
