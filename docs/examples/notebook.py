"""Looks into a board's trace with pandas, a cell at a time: python3 notebook.py TRACE.

Jupyter, with jupytext, and VS Code open this file as a notebook.
"""

# %% Load the trace. No trace states its clock, so say it if it is not the V80's 400 MHz.
import sys

import hputrace

trace = hputrace.open(sys.argv[1] if "ipykernel" not in sys.modules else "trace.json")

# %% Its IOps, and the slowest of them.
iops = trace.iops().to_pandas()
slowest = int(iops.loc[iops["span"].idxmax(), "iop"])
print(iops[["iop", "span", "runtime", "pbs", "batches", "timeouts"]])

# %% Latency by PBS batch size, over all IOps.
print(trace.latency(batch_size=True).to_pandas().set_index("batch_size"))

# %% One IOp's retired instructions, for any further work in pandas.
retired = trace.instructions(iop=slowest, stage="retire").to_pandas()
print(retired.groupby("opcode")["latency"].describe())

# %% Its batches: as the Retires show them, and as the flushes would cut them.
print(trace.batches(iop=slowest))
print(trace.batches(iop=slowest, by="flush"))

# %% Where its time went, and what would save some.
print(trace.explain(iop=slowest))
trace.close()
