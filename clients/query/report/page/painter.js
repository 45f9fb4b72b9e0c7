// Draws a timeline on its canvas.

const FADED = 0.4;
const PALE = 0.3;
const [LOW_LANE, PALE_IF_LOW] = [8, 0.7]; // A few pale pixels would not be seen.
const THIN = 2; // A slice of fewer pixels is not drawn by itself.

// From the bottom of a shared pixel to its top. Other shades lie under these.
const stackRank = (shade) => ["work", "critical", "filling", "timeout"].indexOf(shade);

// How much of a pixel each shade fills, for the pixels of a lane that thin slices lie in.
class SharedPixels {
  shares = new Map();
  thin = new Set();

  // The middle of a wide slice shares with nothing.
  add(shade, left, right) {
    const [first, last] = [Math.floor(left), Math.max(Math.floor(left), Math.ceil(right) - 1)];
    const isThin = right - left < THIN;

    for (let x = first; x <= last; x = isThin || x === last ? x + 1 : last) {
      const shares = this.shares.get(x) ?? this.shares.set(x, {}).get(x);

      shares[shade] = (shares[shade] ?? 0) + Math.min(right, x + 1) - Math.max(left, x);
      if (isThin) this.thin.add(x);
    }
  }

  crowded() {
    return [...this.thin].map((x) => [x, this.shares.get(x)]);
  }
}

class Painter {
  constructor(timeline) {
    const { canvas } = timeline;

    this.timeline = timeline;
    this.style = getComputedStyle(canvas);
    this.shades = {};
    this.edge = canvas.clientWidth;
    this.scale = timeline.scale;
    canvas.width = this.edge * devicePixelRatio;
    canvas.height = timeline.height * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.textBaseline = "middle";
    this.pen.font = `12px ${this.style.fontFamily}`;
  }

  shade(name) {
    return (this.shades[name] ??= this.style.getPropertyValue(`--${name}`));
  }

  rectangle(shade, ...place) {
    this.pen.fillStyle = this.shade(shade);
    this.pen.fillRect(...place);
  }

  text(shade, ...what) {
    this.pen.fillStyle = this.shade(shade) || this.shade("on-bright");
    this.pen.fillText(...what);
  }

  paint() {
    const { tracks, gutter, picked } = this.timeline;

    this.axis();
    for (const track of tracks) {
      const y = gutter ? track.top + Math.min(12, (track.bottom - track.top - TRACK_GAP) / 2) : 0;

      if (!track.title) this.rectangle("line", 0, track.rule, this.edge, 1);
      this.text("soft", track.name, 0, y || track.rule + 12);
      track.lanes.forEach((lane, i) => this.lane(lane, track.top + i * track.pitch, track.pitch));
    }
    if (picked) this.outline(picked);
  }

  axis() {
    const { from, width, unit, height } = this.timeline;
    const labelOf = (value, step) => `${number(value, stepDecimals(step))} ${unit.name}`;
    const fits = (step) =>
      (step / unit.factor) * this.scale >
      this.pen.measureText(labelOf((from + width) * unit.factor, step)).width + 16;
    const steps = [12, 8, 6, 4, 3, 2].map((most) =>
      Math.max(roundStep(width * unit.factor, most), unit.whole ? 1 : 0),
    );
    const step = steps.find(fits) ?? steps.at(-1);
    const first = Math.ceil((from * unit.factor) / step);

    for (let i = first; i * step <= (from + width) * unit.factor; i++) {
      const x = Math.round(this.timeline.xOf((i * step) / unit.factor));
      const label = labelOf(i * step, step);

      this.rectangle("line", x, 4, 1, height);
      if (x + 5 + this.pen.measureText(label).width < this.edge)
        this.text("faint", label, x + 5, 12);
    }
  }

  sides(slice) {
    const { gutter, from } = this.timeline;
    return [slice.start, slice.end].map((moment) =>
      Math.min(this.edge, Math.max(gutter, gutter + (moment - from) * this.scale)),
    );
  }

  lane(slices, y, pitch) {
    const { from, width: span, marking } = this.timeline;
    const height = pitch - (pitch > 2 ? 1 : 0);
    const pixels = new SharedPixels();

    for (let i = firstEndingAfter(slices, from); slices[i]?.start <= from + span; i++) {
      const slice = slices[i];
      const [left, right] = this.sides(slice);
      const shade = marking && slice.critical ? "critical" : slice.shade;
      const faded = marking && slice.critical === false;
      const width = right - left - (right - left > 5 ? 1 : 0);

      pixels.add(shade, Math.min(left, this.edge - 0.01), right);
      if (right - left < THIN) continue;
      this.pen.globalAlpha = faded ? FADED : 1;
      this.rectangle(shade, left, y, width, height);
      this.pen.globalAlpha = 1;
      if (slice.foreign) this.hatch(left, y + height - 4, width);
      if (height >= 12 && width > 10)
        this.label(slice, faded ? "ink" : `on-${shade}`, left, y + height / 2 + 0.5, width);
    }
    for (const [x, shares] of pixels.crowded()) this.column(shares, x, y, height);
  }

  // Each shade gets its share of the height, so what fills most of the pixel has most of it, and
  // waits of a fifth of the time still look like a fifth. The unfilled rest is pale, so that a
  // lone instruction can be seen.
  column(shares, x, y, height) {
    const shades = Object.keys(shares).sort((a, b) => stackRank(a) - stackRank(b));
    const main = greatestBy(shades, (shade) => shares[shade]);
    let [filled, top] = [0, height];

    this.pen.clearRect(x, y, 1, height);
    for (const shade of shades) {
      const bottom = top;

      filled += shares[shade];
      top = Math.max(0, Math.round(height * (1 - filled)));
      if (shade === main) top = Math.min(top, Math.max(0, bottom - 1));
      this.rectangle(shade, x, y + top, 1, Math.max(0, bottom - top));
      top = Math.min(top, bottom);
    }
    this.pen.globalAlpha = height < LOW_LANE ? PALE_IF_LOW : PALE;
    this.rectangle(main, x, y, 1, top);
    this.pen.globalAlpha = 1;
  }

  // Another IOp's work differs by more than its colour.
  hatch(left, y, width) {
    for (let x = left; x + 3 <= left + width; x += 6) this.rectangle("soft", x, y, 3, 4);
  }

  label(slice, ink, left, y, width) {
    const spare = (text) => (text ? width - this.pen.measureText(text).width : 0);
    const label = spare(slice.label) > 8 ? slice.label : slice.brief;

    if (spare(label) > 2) this.text(ink, label, left + Math.min(4, spare(label) / 2), y);
  }

  outline(slice) {
    const { from, width } = this.timeline;
    const [left, right] = this.sides(slice);
    const { top, pitch } = slice.track;

    if (slice.end < from || slice.start > from + width) return;
    this.pen.strokeStyle = this.shade("ink");
    this.pen.lineWidth = 2;
    this.pen.strokeRect(left - 1, top + slice.lane * pitch - 1, right - left + 2, pitch + 1);
  }
}
