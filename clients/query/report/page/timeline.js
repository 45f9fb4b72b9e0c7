// A timeline of the tracks of lanes.js. It shows the time that `zoom` names and marks the slice
// that `pick` names, and under it an inspector spells that slice out.

const NARROWEST_VIEW = 20;
const NARROW_CANVAS = 560; // Below this, names go above their tracks.
const CLEARANCE = 20;

class Timeline {
  constructor(tracks, length, type = "cycles") {
    this.tracks = tracks.filter((track) => track.slices.length > 0);
    this.tracks.filter((track) => !track.lanes).forEach(fillLanes);
    this.byId = new Map(this.tracks.flatMap((track) => track.slices.map((one) => [one.id, one])));
    this.length = Math.max(length, 1);
    this.type = type;
    this.canvas = element("canvas", {
      id: "timeline",
      class: "timeline",
      tabindex: 0,
      role: "application",
      "aria-label": "Timeline. The arrow keys pick a slice; plus and minus zoom.",
      "data-arrival": "",
      onrecolour: () => this.draw(),
      onarrive: () => this.reveal(),
      ...timelineGestures(this),
    });
    this.layOut(document.getElementById("report").clientWidth - 86);
    follow(this.canvas, () => this.readChoices());
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  layOut(pixels) {
    const longest = greatest(this.tracks, (track) => track.name.length);

    this.gutter = pixels < NARROW_CANVAS || longest > 32 ? 0 : Math.ceil(7.2 * longest + 12);
    this.height = stackTracks(this.tracks, this.gutter ? 0 : 22);
    this.canvas.style.height = `${this.height}px`;
  }

  view() {
    const [, from, to] = /^(\d+)-(\d+)$/.exec(choice("zoom")) ?? [null, 0, this.length];
    return this.clamped(Number(from), to - from || 0);
  }

  clamped(from, width) {
    const fitting = Math.min(this.length, Math.max(NARROWEST_VIEW, width));
    return { from: Math.min(this.length - fitting, Math.max(0, from)), width: fitting };
  }

  readChoices() {
    Object.assign(this, this.view());
    this.picked = this.byId.get(choice("pick"));
    this.marking = choice("path") !== "off";
    this.unit = unitFor(this.type, this.length);
    Object.assign(this.canvas.dataset, { from: this.from, width: this.width });
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  draw() {
    if (!this.canvas.isConnected) return;
    this.layOut(this.canvas.clientWidth);
    new Painter(this).paint();
  }

  get scale() {
    return Math.max(1, this.canvas.clientWidth - this.gutter) / this.width;
  }

  xOf(moment) {
    return this.gutter + (moment - this.from) * this.scale;
  }

  momentAt(x) {
    return this.from + Math.max(0, x - this.gutter) / this.scale;
  }

  sliceAt({ offsetX, offsetY, pointerType }) {
    const track = this.tracks.find((one) => offsetY >= one.rule && offsetY < one.bottom);
    const finger = pointerType === "touch";

    if (!track || offsetX < this.gutter) return null;

    const lane = track.lanes[Math.floor((offsetY - track.top) / track.pitch)];
    const near = (lanes, pixels) => sliceNear(lanes, this.momentAt(offsetX), pixels / this.scale);
    return (lane && near([lane], 2)) ?? (finger ? near(track.lanes, 14) : null);
  }

  zoomOf(from, width) {
    const view = this.clamped(Math.round(from), Math.round(width));
    return view.width === this.length ? null : `${view.from}-${view.from + view.width}`;
  }

  show(from, width) {
    choose({ zoom: this.zoomOf(from, width) });
  }

  pan(pixels) {
    this.show(this.from + pixels / this.scale, this.width);
  }

  // About the picked slice, if that is in view.
  zoom(factor, pivot) {
    const middle = this.picked && (this.picked.start + this.picked.end) / 2;
    const width = Math.max(NARROWEST_VIEW, this.width * factor);

    pivot ??=
      middle > this.from && middle < this.from + this.width ? middle : this.from + this.width / 2;
    this.show(pivot - ((pivot - this.from) * width) / this.width, width);
  }

  fit(slice) {
    choose({ pick: slice.id, zoom: zoomOn(slice, 0.25) });
  }

  // Scrolls the page until the picked slice is clear of the bar above and the inspector below.
  reveal() {
    if (!this.picked) return;
    this.layOut(this.canvas.clientWidth);

    const { track, lane } = this.picked;
    const y = this.canvas.getBoundingClientRect().top + track.top + lane * track.pitch;
    const below = y + track.pitch + CLEARANCE - (innerHeight - this.panel.offsetHeight);
    const above = barHeight() + CLEARANCE - y;

    if (below > 0 || above > 0) scrollBy(0, below > 0 ? below : -above);
  }

  // Pans to it if need be. The page keeps `still` under a mouse, which may be about to click again.
  pick(slice, still) {
    const hidden = slice && (slice.end <= this.from || slice.start >= this.from + this.width);
    const zoom = hidden ? { zoom: this.zoomOf(slice.start - this.width / 4, this.width) } : {};

    choose({ pick: slice?.id, ...zoom });
    if (!still) this.reveal();
  }

  // To the next or the previous slice of the track.
  step(direction) {
    const { picked } = this;

    if (picked) this.pick(picked.track.slices[picked.rank + direction] ?? picked);
    else if (this.tracks.length > 0) this.pick(sliceNear(this.tracks[0].lanes, this.from));
  }

  // To the nearest slice of the track below or above.
  climb(direction) {
    const { picked } = this;
    const track = picked && this.tracks[this.tracks.indexOf(picked.track) + direction];

    if (track) this.pick(sliceNear(track.lanes, (picked.start + picked.end) / 2));
    else if (!picked) this.step(1);
  }

  factsOf(slice) {
    const show = (value) => time(value, this.type, this.length);
    const extent = slice.timeless
      ? `start unknown, ends at ${show(slice.end)}`
      : `${show(slice.end - slice.start)} from ${show(slice.start)}`;

    return [extent, ...(slice.facts?.(show) ?? [])].filter(Boolean);
  }

  controls(...more) {
    const range = live(() => {
      const show = (value) => time(value, this.type, this.length);
      return `${show(this.view().width)} of ${show(this.length)}`;
    }, "span");

    return [
      fill(range, { class: "range" }, []),
      box(
        "group",
        more,
        button("zoom-out", "−", () => this.zoom(2), { "aria-label": "Zoom out" }),
        button("zoom-in", "+", () => this.zoom(0.5), { "aria-label": "Zoom in" }),
        button("zoom-all", "Fit", () => this.show(0, this.length), { title: "Show it all" }),
      ),
    ];
  }

  // The inspector sticks to the window's foot only within this box, so it never covers a heading.
  withInspector() {
    const reading = live(() => {
      const slice = this.byId.get(choice("pick"));
      const links = joined(slice?.links?.() ?? [], " · ");

      if (!slice)
        return note(
          "Pick a slice to read it: click, tap, or use the arrow keys. ",
          "Drag to pan. Pinch, or scroll with Ctrl held, to zoom.",
        );
      return [
        element("b", null, `${slice.track.title ?? slice.track.name}: `, slice.label),
        element("p", null, this.factsOf(slice).join(" · ")),
        links.length > 0 && element("p", null, links),
      ];
    });

    this.panel = box(
      "inspector",
      box(
        "group",
        button("slice-before", "‹", () => this.step(-1), { "aria-label": "Previous slice" }),
        button("slice-after", "›", () => this.step(1), { "aria-label": "Next slice" }),
      ),
      fill(reading, { id: "inspector", "aria-live": "polite" }, []),
    );
    return element("div", null, this.canvas, this.panel);
  }
}
