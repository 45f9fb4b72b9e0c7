// A zoomable timeline on a canvas. A track has a name, the room in pixels that its lanes share, and
// slices of {start, end, shade, label, brief, critical, tip()}, in cycles since the IOp's start.

const GUTTER = 92;
const AXIS = 24;
const TRACK_GAP = 7;
const NARROWEST_VIEW = 20;

// Gives each slice the first lane that is free, and each track its place. Returns the height.
function layOut(tracks) {
  let top = AXIS;

  for (const track of tracks) {
    track.lanes = [];
    for (const slice of track.slices.sort((a, b) => a.start - b.start)) {
      const lane = track.lanes.find((slices) => slices.at(-1).end <= slice.start);
      if (lane) lane.push(slice);
      else track.lanes.push([slice]);
    }
    track.pitch = Math.min(
      track.lanes.length > 1 ? 15 : 22,
      Math.max(2, Math.floor((track.room ?? 48) / track.lanes.length)),
    );
    track.top = top + TRACK_GAP;
    track.bottom = top = track.top + Math.max(16, track.pitch * track.lanes.length) + TRACK_GAP;
  }
  return top + 1;
}

// A lane's slices do not overlap, so their ends are in order too.
function firstEndingAfter(slices, moment) {
  let [low, high] = [0, slices.length];

  while (low < high) {
    const middle = (low + high) >> 1;
    if (slices[middle].end < moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Timeline {
  constructor(tracks, length) {
    this.tracks = tracks.filter((track) => track.slices.length > 0);
    this.height = layOut(this.tracks);
    this.length = Math.max(length, 1);
    this.marking = true;
    this.range = element("span", { id: "range", class: "range" });
    this.canvas = element("canvas", {
      id: "timeline",
      class: "timeline",
      style: `height:${this.height}px`,
      tabindex: 0,
      "aria-label": "Timeline. Plus and minus zoom, the arrows pan.",
      onwheel: (event) => this.onWheel(event),
      onpointerdown: (event) => this.canvas.setPointerCapture(event.pointerId),
      onpointermove: (event) => this.onMove(event),
      ondblclick: (event) => this.onDoubleClick(event),
      onkeydown: (event) => this.onKey(event),
      onrecolour: () => this.draw(),
    });
    this.show(0, this.length);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  controls() {
    const button = (id, label, title, onclick) =>
      element("button", { id, type: "button", title, onclick }, label);
    const mark = button("mark", "Critical path", "Fade what is not on it", () => {
      mark.setAttribute("aria-pressed", (this.marking = !this.marking));
      this.draw();
    });

    mark.setAttribute("aria-pressed", true);
    return [
      this.range,
      element(
        "div",
        { class: "group" },
        mark,
        button("zoom-out", "−", "Zoom out", () => this.zoom(2)),
        button("zoom-in", "+", "Zoom in", () => this.zoom(0.5)),
        button("zoom-all", "Fit", "Show it all", () => this.show(0, this.length)),
      ),
    ];
  }

  get pixelsPerCycle() {
    return Math.max(1, this.canvas.clientWidth - GUTTER) / this.width;
  }

  momentAt(event) {
    return this.from + Math.max(0, event.offsetX - GUTTER) / this.pixelsPerCycle;
  }

  show(from, width) {
    this.width = Math.min(this.length, Math.max(NARROWEST_VIEW, width));
    this.from = Math.min(this.length - this.width, Math.max(0, from));
    this.range.textContent = `${time(this.width)} of ${time(this.length)}`;
    Object.assign(this.canvas.dataset, { from: this.from, width: this.width });
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  zoom(factor, pivot = this.from + this.width / 2) {
    const width = Math.max(NARROWEST_VIEW, this.width * factor);
    this.show(pivot - ((pivot - this.from) * width) / this.width, width);
  }

  // With nothing left to zoom out of, the wheel scrolls the page as usual.
  onWheel(event) {
    const pixels = event.deltaMode ? 30 : 1;
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);

    if (!sideways && event.deltaY > 0 && this.width === this.length && !event.ctrlKey) return;
    event.preventDefault();
    if (sideways) this.show(this.from + (event.deltaX * pixels) / this.pixelsPerCycle, this.width);
    else this.zoom(Math.exp((event.deltaY * pixels) / 300), this.momentAt(event));
  }

  onMove(event) {
    const slice = this.sliceAt(event);

    if (event.buttons && this.lastX != null)
      this.show(this.from - (event.clientX - this.lastX) / this.pixelsPerCycle, this.width);
    else if (slice)
      showTip(event, [
        slice.label,
        `${time(slice.end - slice.start)}, from ${time(slice.start)}`,
        ...slice.tip(),
      ]);
    this.lastX = event.clientX;
  }

  onDoubleClick(event) {
    const slice = this.sliceAt(event);
    const margin = slice && (slice.end - slice.start) / 4;

    if (slice) this.show(slice.start - margin, 6 * margin);
    else this.zoom(0.25, this.momentAt(event));
  }

  onKey(event) {
    const pan = (share) => () => this.show(this.from + share * this.width, this.width);
    const zoom = (factor) => () => this.zoom(factor);
    const action = {
      ArrowLeft: pan(-0.2),
      ArrowRight: pan(0.2),
      "+": zoom(0.5),
      "=": zoom(0.5),
      "-": zoom(2),
    }[event.key];

    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  sliceAt(event) {
    const track = this.tracks.find((candidate) => event.offsetY < candidate.bottom);
    const lane = track?.lanes[Math.floor((event.offsetY - track.top) / track.pitch)];
    const [moment, slack] = [this.momentAt(event), 1.5 / this.pixelsPerCycle];
    const near = (reach) =>
      lane
        .slice(firstEndingAfter(lane, moment - reach))
        .slice(0, 1)
        .find((slice) => slice.start <= moment + reach);

    return lane && event.offsetX >= GUTTER ? (near(0) ?? near(slack)) : null;
  }

  draw() {
    const style = getComputedStyle(this.canvas);
    const shades = {};
    const pen = this.canvas.getContext("2d");

    this.shade = (name) => (shades[name] ??= style.getPropertyValue(`--${name}`));
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    pen.font = `11px ${style.fontFamily}`;
    this.drawAxis(pen);
    for (const track of this.tracks) {
      pen.fillStyle = this.shade("line");
      pen.fillRect(0, track.top - TRACK_GAP, this.canvas.clientWidth, 1);
      pen.fillStyle = this.shade("soft");
      pen.fillText(
        track.name,
        0,
        track.top + Math.min(11, (track.bottom - track.top - TRACK_GAP) / 2),
      );
      track.lanes.forEach((lane, i) =>
        this.drawLane(pen, track, lane, track.top + i * track.pitch),
      );
    }
  }

  drawAxis(pen) {
    const unit = unitFor("cycles", this.from + this.width);
    const marks = Math.max(2, (this.canvas.clientWidth - GUTTER) / 110);
    const step = Math.max(roundStep(this.width * unit.factor, marks), unit.whole ? 1 : 0);

    for (
      let i = Math.ceil((this.from * unit.factor) / step);
      i * step <= (this.from + this.width) * unit.factor;
      i++
    ) {
      const x = Math.round(GUTTER + ((i * step) / unit.factor - this.from) * this.pixelsPerCycle);
      const label = `${number(Math.abs(i * step), stepDecimals(step))} ${unit.name}`;

      pen.fillStyle = this.shade("line");
      pen.fillRect(x, 4, 1, this.height);
      pen.fillStyle = this.shade("faint");
      if (x + 5 + pen.measureText(label).width < this.canvas.clientWidth)
        pen.fillText(label, x + 5, 11);
    }
  }

  drawLane(pen, track, slices, y) {
    const [scale, edge] = [this.pixelsPerCycle, this.canvas.clientWidth];
    const height = track.pitch - (track.pitch > 2 ? 1 : 0);
    let painted = 0;

    for (
      let i = firstEndingAfter(slices, this.from);
      slices[i]?.start <= this.from + this.width;
      i++
    ) {
      const slice = slices[i];
      const left = GUTTER + Math.max(0, (slice.start - this.from) * scale);
      const right = Math.min(edge, GUTTER + (slice.end - this.from) * scale);
      const marked = this.marking && slice.critical;
      const faded = this.marking && slice.critical === false && right - left > 2;
      const width = Math.max(1, right - left - (right - left > 5 ? 1 : 0));

      if (right < painted && !marked) continue;
      painted = left + width;
      pen.globalAlpha = faded ? 0.42 : 1;
      pen.fillStyle = this.shade(marked ? "critical" : slice.shade);
      pen.fillRect(Math.min(left, edge - 1), y, width, height);
      pen.globalAlpha = 1;
      if (height >= 11 && width > 14)
        this.drawLabel(pen, slice, faded, left, y + height / 2 + 0.5, width);
    }
  }

  drawLabel(pen, slice, faded, left, y, width) {
    const label = [slice.label, slice.brief].find(
      (text) => text && pen.measureText(text).width < width - 7,
    );

    pen.fillStyle = this.shade(faded || slice.shade === "starved" ? "ink" : "on-colour");
    if (label) pen.fillText(label, left + 4, y);
  }
}
