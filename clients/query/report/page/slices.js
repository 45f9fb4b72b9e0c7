// One IOp's answers as slices that know each other, so that a batch, its wait, its members and the
// critical path all name the same things. Times are in cycles since the IOp's start.

const UNITS = { PBS: "work", ALU: "alu", LD: "ld", ST: "st", UNKNOWN: "starved" };
const SEGMENTS = { compute: "critical", service: "critical", read: "critical", timeout: "timeout" };

const nameOf = (iop) => `IOp ${iop.iop}${iop.label ? ` · ${iop.label}` : ""}`;
const toIop = (iop) => ({ iop, pick: null, zoom: null, at: "iop" });
const iopLink = (iop) => link(toIop(iop), `IOp ${iop}`);

// A stall of a board's Refills, which ends at `end`: first the pool runs on, and then it is empty.
function stallSlices(id, end, { stalled, waiting, from }, more) {
  const whom = from == null ? "another board" : `board ${from}`;
  const parts = [
    {
      id: `s${id}`,
      start: end - stalled,
      end: end - waiting,
      shade: "filling",
      label: `stalled for ${whom}, with work in the pool`,
      brief: "stall",
    },
    {
      id: `x${id}`,
      start: end - waiting,
      end,
      shade: "timeout",
      label: `waits for ${whom}`,
      brief: from == null ? "wait" : `for ${from}`,
    },
  ];

  return parts.filter((part) => part.end > part.start).map((part) => ({ ...part, ...more }));
}

class IopSlices {
  // `shown` is one of the data's timelines.
  constructor(shown) {
    this.iop = tableOf(shown.iop).rows[0];
    this.segments = tableOf(shown.explain, "critical_segments").rows;
    this.readInstructions(tableOf(shown.instructions).rows);
    this.readBatches(
      shown.batches ? tableOf(shown.batches) : tableOf(shown.explain, "batches"),
      tableOf(shown.explain, "timeouts").rows,
    );
    // A shared batch counts for one IOp in the tables, but each of them needed it.
    this.batchCount = Math.max(this.iop.batches, this.batches.filter((one) => !one.foreign).length);
    this.path = this.segments.map((segment, i) => this.segmentSlice(segment, i));
    this.stalls = tableOf(shown.explain, "waits");
    this.stalls.rows.forEach((row, i) => (row.slices = stallSlices(i, row.reltime, row)));
    this.tracks = [
      { name: "Critical path", slices: this.path },
      { name: "PBS batches", slices: [...this.batches, ...this.waits] },
      { name: "Other boards", slices: this.stalls.rows.flatMap((row) => row.slices) },
      ...modelTracks(shown.gain),
      ...Object.keys(UNITS).map((name) => ({
        name,
        room: name === "PBS" ? 150 : 45,
        slices: this.instructions.filter((slice) => slice.unit === name),
      })),
    ];
  }

  // Where a link to the slice leads; nowhere, if the page has no such slice.
  to(slice) {
    const zoom = slice && zoomOn(slice, slice.unit === "PBS" ? 1 : 4);
    return slice && { iop: this.iop.iop, pick: slice.id, zoom, at: "iop" };
  }

  linkTo(slice, words, name = slice?.label) {
    return slice && [words, link(this.to(slice), name)];
  }

  readInstructions(rows) {
    const timed = rows.filter((row) => row.latency !== null && row.reltime !== null);

    this.instructions = timed.map(({ reltime, latency, opcode, args, unit }, i) => {
      const slice = {
        id: `i${i}`,
        start: reltime - latency,
        end: reltime,
        unit,
        shade: UNITS[unit],
        label: args ? `${opcode} ${args}` : opcode,
        brief: unit === "PBS" ? args?.split(" ").at(-1) : opcode,
        critical: this.segments.length > 0 ? false : undefined,
        facts: () => ["Issue to Retire", slice.critical && "on the critical path"],
        links: () => [this.linkTo(slice.batch, "in ", slice.batch?.name)],
      };
      return slice;
    });
    this.byIssue = new Map(
      this.instructions.map((slice) => [`${slice.start} ${slice.label}`, slice]),
    );
  }

  // A batch's members are the PBS that retired since the batch before, as far as they are this IOp's.
  readBatches(table, timeouts) {
    const pbs = this.instructions.filter((slice) => slice.unit === "PBS");
    const timeoutAt = new Map(timeouts.map((row) => [row.reltime, row]));
    let next = 0;

    this.batches = table.rows.map((row, i) => {
      const timeout = timeoutAt.get(row.reltime);
      const batch = this.batchSlice(row, row.batch ?? timeout?.batch ?? i, i);

      for (; pbs[next]?.end <= row.reltime; next++)
        if (batch.timeless || pbs[next].end >= batch.end) batch.members.push(pbs[next]);
      for (const member of batch.members) member.batch = batch;
      batch.lastName = timeout?.insn;
      batch.last = batch.members.find((member) => member.label === batch.lastName);
      batch.wait = row.timeout_lost > 0 && this.waitSlice(batch, row.timeout_lost, i);
      if (timeout) timeout.slice = batch.wait || batch;
      return batch;
    });
    this.waits = this.batches.map((batch) => batch.wait).filter(Boolean);
    this.timeouts = timeouts;
  }

  batchSlice(row, number, i) {
    const foreign = row.own === 0;
    const timeless = row.start === null;
    const contents = `${row.size} PBS, ${row.cause ?? "cause unknown"}`;
    const batch = {
      id: `b${i}`,
      name: `batch ${number}`,
      iop: row.iop,
      start: timeless ? row.reltime : row.start,
      end: timeless ? row.reltime : row.start + row.service,
      timeless,
      foreign,
      shade: foreign ? "foreign" : row.cause === "full" ? "full" : "work",
      label: `${foreign ? `IOp ${row.iop}'s batch` : "batch"} ${number}: ${contents}`,
      brief: `${row.size}`,
      members: [],
      facts: () => [
        foreign && "none of its PBS is this IOp's",
        row.own > 0 && row.own < row.size && `shared: ${row.own} of its PBS are this IOp's`,
      ],
      links: () => [
        row.iop !== this.iop.iop && ["counts for ", iopLink(row.iop)],
        this.linkTo(batch.wait, "after ", "a wait for the timer"),
        ...batch.members.map((member) => this.linkTo(member, "")),
      ],
    };
    return batch;
  }

  waitSlice(batch, lost, i) {
    return {
      id: `w${i}`,
      start: batch.start - lost,
      end: batch.start,
      batch,
      foreign: batch.foreign,
      shade: "timeout",
      label: `${batch.name} waits for the timer`,
      brief: "wait",
      facts: () => [batch.lastName && `its last PBS is ${batch.lastName}`],
      links: () => [
        batch.foreign && ["work of ", iopLink(batch.iop)],
        this.linkTo(batch, "", batch.name),
        this.linkTo(batch.last, ""),
      ],
    };
  }

  // The path enters a waiting batch by any member, which need not be the one that could end the wait.
  segmentSlice(segment, i) {
    const { start, duration, kind, insn, iop } = segment;
    const foreign = iop !== null && iop !== this.iop.iop;
    const instruction = !foreign && this.byIssue.get(`${segment.issued} ${insn}`);
    const wait = kind === "timeout" && this.waits[firstEndingAfter(this.waits, start + duration)];
    const extent = { id: `p${i}`, start, end: start + duration, segment, foreign };

    if (instruction && kind in SEGMENTS) instruction.critical = true;
    if (wait && wait.start <= start)
      return {
        ...wait,
        ...extent,
        wait,
        label: `${insn} waits for the timer in ${wait.batch.name}`,
        facts: () => [wait.batch.lastName && `the batch's last PBS is ${wait.batch.lastName}`],
      };
    return {
      ...extent,
      shade: foreign ? "foreign" : (SEGMENTS[kind] ?? "starved"),
      label: (foreign ? `IOp ${iop}'s ` : "") + (insn ? `${kind}: ${insn}` : kind),
      brief: foreign ? `IOp ${iop}` : kind,
      facts: () => [foreign && "queueing: this is another IOp's work"],
      links: () => [
        foreign && ["work of ", iopLink(iop)],
        this.linkTo(instruction, ""),
        this.linkTo(instruction?.batch, "in ", instruction?.batch?.name),
      ],
    };
  }
}
