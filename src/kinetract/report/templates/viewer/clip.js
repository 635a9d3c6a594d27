// The decoded data of one recording. report/viewer/encoding.py writes it.

const LANDMARKS = ["GONS", "PVEL", "NONS", "MAXC", "NOFFS", "PVEL2", "GOFFS"];
// A time step of more than this many frame periods is a gap.
const MAX_STEP_RATIO = 1.5;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function decodeArray(text, ArrayType) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), character => character.charCodeAt(0));
  return new ArrayType(bytes.buffer);
}

// Return the index of the first element of a sorted array that is at least `value`.
function searchSorted(values, value) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Clip {
  constructor(encoded) {
    const decodeValues = item => ({ ...item, values: decodeArray(item.values, Float32Array) });
    Object.assign(this, encoded);
    this.times = decodeArray(encoded.times, Float64Array);
    this.shapes = encoded.shapes.map(decodeValues);
    this.trajectories = encoded.trajectories.map(decodeValues);
    this.formants = encoded.formants.map(text => decodeArray(text, Float32Array));
    this.audio = encoded.audio && { ...encoded.audio, samples: decodeArray(encoded.audio.samples, Int16Array) };
  }

  findNearestFrame(time) {
    const index = Math.min(searchSorted(this.times, time), this.times.length - 1);
    return index && time - this.times[index - 1] < this.times[index] - time ? index - 1 : index;
  }

  // Return the frame at `time`, or null in a gap.
  findFrame(time) {
    const frame = this.findNearestFrame(time);
    return Math.abs(this.times[frame] - time) <= MAX_STEP_RATIO / 2 * this.period ? frame : null;
  }

  followsGap(frame) {
    return this.times[frame] - this.times[frame - 1] > MAX_STEP_RATIO * this.period;
  }

  // Return the flat x, y coordinates of `shape` in `frame`; none if `frame` is null.
  getPoints(shape, frame) {
    if (shape.isStatic) return shape.values;
    const size = 2 * shape.pointCount;
    return frame === null ? [] : shape.values.subarray(frame * size, (frame + 1) * size);
  }

  getLabels(time) {
    return this.tiers.flatMap(tier => tier.tokens.findLast(token => token.start <= time && time < token.end)?.label || []);
  }

  formatTime(time) {
    return this.hasTimes ? `${time.toFixed(3)} s` : `contour ${this.times[this.findNearestFrame(time)]}`;
  }
}
