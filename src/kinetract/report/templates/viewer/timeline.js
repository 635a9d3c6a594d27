// Audio, labels and trajectories on one time axis.

const LEFT_MARGIN = 92, RIGHT_MARGIN = 62, TIME_AXIS_HEIGHT = 34, TIER_HEIGHT = 22, ROW_GAP = 4;
const GESTURE_COLOR = "#E69F00";
// A narrower gesture, in pixels, shows only MAXC.
const MIN_GESTURE_WIDTH = 45;

// Divide `box` into rows, and map the visible interval onto its width.
function layOutTimeline(box, { clip, view: [start, end], visibleNames }) {
  const rows = [
    ...clip.audio ? [{ draw: drawWaveform, weight: 0.55 }, { draw: drawSpectrogram, weight: 1.7 }] : [],
    ...clip.tiers.map(tier => ({ draw: drawTier, tier, weight: 0 })),
    ...clip.trajectories.filter(({ name }) => visibleNames.has(name)).map(trajectory => ({ draw: drawTrajectory, trajectory, weight: 1 })),
  ];
  const area = { x: box.x + LEFT_MARGIN, y: box.y + 4, width: Math.max(box.width - LEFT_MARGIN - RIGHT_MARGIN, 10), height: box.height - TIME_AXIS_HEIGHT - 4 };
  const tierHeight = Math.min(TIER_HEIGHT, 0.4 * area.height / (clip.tiers.length || 1));
  const flexibleHeight = area.height - tierHeight * clip.tiers.length - ROW_GAP * (rows.length - 1);
  const totalWeight = rows.reduce((sum, row) => sum + row.weight, 0);
  let y = area.y;
  for (const row of rows) {
    row.box = { ...area, y, height: row.tier ? tierHeight : Math.max(flexibleHeight * row.weight / totalWeight, 1) };
    y += row.box.height + ROW_GAP;
  }
  const scale = area.width / (end - start);
  return { clip, rows, area, start, end, toX: time => area.x + (time - start) * scale, toTime: x => start + (x - area.x) / scale };
}

function drawTimeline(painter, layout) {
  const { clip, area, start, end, toX } = layout, base = area.y + area.height;
  for (const row of layout.rows) {
    row.draw(painter, row, layout);
    painter.drawPath(buildRectangle(row.box), { stroke: "#ccc" });
  }
  for (const time of computeTicks(start, end, area.width / 60, clip.hasTimes ? 0 : 1)) {
    painter.drawPath(buildLine(toX(time), base, toX(time), base + 4), { stroke: AXIS_COLOR });
    painter.drawText(formatNumber(time), toX(time), base + 12, { anchor: "middle" });
  }
  painter.drawText(clip.hasTimes ? "time (s)" : "contour", area.x + area.width / 2, base + 27, { anchor: "middle" });
}

// Draw what changes during playback: the selection, the cursor and the current values.
function drawCursor(painter, { clip, rows, area, toX }, { time, selection }) {
  const frame = clip.findFrame(time);
  painter.drawClipped(area, () => {
    if (selection) {
      const path = buildRectangle({ ...area, x: toX(selection[0]), width: toX(selection[1]) - toX(selection[0]) });
      painter.drawPath(path, { fill: PRIMARY_COLOR, opacity: 0.08 });
      painter.drawPath(path, { stroke: PRIMARY_COLOR, opacity: 0.6 });
    }
    painter.drawPath(buildLine(toX(time), area.y, toX(time), area.y + area.height), { stroke: CURSOR_COLOR, width: 1.5 });
  });
  for (const { trajectory, box } of rows.filter(row => row.trajectory)) {
    const value = trajectory.values[frame], range = trajectory.limits[1] - trajectory.limits[0];
    const text = Number.isFinite(value) ? value.toFixed(range > 200 ? 0 : range > 2 ? 1 : 2).replace("-", "−") : "–";
    painter.drawText(text, box.x + box.width + RIGHT_MARGIN - 14, box.y + box.height / 2, { anchor: "end", color: CURSOR_COLOR });
  }
}

function drawRowLabel(painter, box, name, unit) {
  const x = box.x - LEFT_MARGIN + 2, y = box.y + box.height / 2, hasUnit = unit && box.height > 28;
  const lines = [...measureText(name) > 60 && box.height > 42 ? name.split(/ (?=\S+$)/) : [name], ...hasUnit ? [`(${unit})`] : []];
  lines.forEach((line, index) => {
    painter.drawText(truncateText(line, LEFT_MARGIN - (unit === undefined ? 6 : 28)), x, y + 14 * (index - (lines.length - 1) / 2));
  });
}

function drawValueAxis(painter, box, low, high, toY) {
  for (const value of computeTicks(low, high, Math.max(box.height / 16, 2))) {
    if (Math.abs(toY(value) - box.y - box.height / 2) > box.height / 2 - 3) continue;
    painter.drawPath(buildLine(box.x - 3, toY(value), box.x, toY(value)), { stroke: AXIS_COLOR });
    painter.drawText(formatNumber(value), box.x - 5, toY(value), { anchor: "end", color: "#666" });
  }
}

// Build the path of samples `first` to `last`, reduced to two extremes per half pixel.
function buildSignalPath(values, first, last, getX, toY, followsGap = () => false) {
  const coordinates = [], step = Math.max(1, Math.floor((last - first) / (2 * (getX(last) - getX(first)))) || 1);
  for (let start = first; start <= last; start += step) {
    let lowest = start, highest = start, isInterrupted = false;
    for (let index = start; index < start + step && index <= last; index++) {
      if (!(values[index] >= values[lowest]) && !Number.isNaN(values[index])) lowest = index;
      if (!(values[index] <= values[highest]) && !Number.isNaN(values[index])) highest = index;
      isInterrupted ||= followsGap(index);
    }
    if (isInterrupted) coordinates.push(NaN, NaN);
    for (const index of lowest === highest ? [lowest] : [Math.min(lowest, highest), Math.max(lowest, highest)]) {
      coordinates.push(getX(index), toY(values[index]));
    }
  }
  return buildPolyline(coordinates);
}

function buildFramePath(values, toY, { clip, start, end, toX }) {
  const first = Math.max(searchSorted(clip.times, start) - 1, 0), last = Math.min(searchSorted(clip.times, end), values.length - 1);
  return buildSignalPath(values, first, last, frame => toX(clip.times[frame]), toY, frame => clip.followsGap(frame));
}

function drawWaveform(painter, { box }, { clip, start, end, toX }) {
  const { samples, rate } = clip.audio;
  const first = Math.max(Math.floor(start * rate), 0), last = Math.min(Math.ceil(end * rate), samples.length - 1);
  const path = buildSignalPath(samples, first, last, index => toX(index / rate), value => box.y + box.height * (0.5 - value / 65536));
  painter.drawClipped(box, () => painter.drawPath(path, { stroke: "#444", width: 0.7 }));
  drawRowLabel(painter, box, "audio");
}

function drawSpectrogram(painter, { box }, layout) {
  const { clip, start, end } = layout, spectrogram = clip.spectrogram ??= new Spectrogram(clip.audio);
  const toY = frequency => box.y + box.height * (1 - frequency / spectrogram.maxFrequency);
  painter.drawImage(spectrogram.renderImage(start, end, Math.ceil(box.width * Math.min(painter.scale, 2))), box);
  painter.drawClipped(box, () => {
    for (const values of clip.formants) painter.drawPath(buildFramePath(values, toY, layout), { stroke: GESTURE_COLOR, width: 1.2 });
  });
  drawValueAxis(painter, box, 0, spectrogram.maxFrequency / 1000, kilohertz => toY(1000 * kilohertz));
  drawRowLabel(painter, box, "frequency", "kHz");
}

function drawTier(painter, { box, tier }, { start, end, toX }) {
  let boundaries = "";
  painter.drawClipped(box, () => {
    for (const token of tier.tokens.filter(token => token.end >= start && token.start <= end)) {
      const [left, right] = [token.start, token.end].map(time => clamp(toX(time), box.x - 1, box.x + box.width + 1)), y = box.y + box.height / 2;
      boundaries += buildLine(left, box.y, left, box.y + box.height) + buildLine(right, box.y, right, box.y + box.height);
      if (token.start === token.end) painter.drawText(token.label, left + 3, y);
      else if (right - left > 5) painter.drawText(truncateText(token.label, right - left - 1), (left + right) / 2, y, { anchor: "middle" });
    }
    painter.drawPath(boundaries, { stroke: AXIS_COLOR });
  });
  drawRowLabel(painter, box, tier.name);
}

function drawTrajectory(painter, { box, trajectory }, layout) {
  const { clip, start, end, toX } = layout, [low, high] = trajectory.limits;
  const toY = value => box.y + box.height * (trajectory.isInverted ? value - low : high - value) / (high - low);
  const shadeInterval = (first, last, opacity) => {
    if (first !== null && last !== null) painter.drawPath(buildRectangle({ ...box, x: toX(first), width: toX(last) - toX(first) }), { fill: GESTURE_COLOR, opacity });
  };
  // A label goes to the edge of the row that is farther from `value`, unless another is there.
  const labelBoxes = [];
  const drawGestureLabel = (label, time, value) => {
    const x = toX(time), y = toY(value) < box.y + box.height / 2 ? box.y + box.height - 8 : box.y + 8, width = measureText(label) + 4;
    if (labelBoxes.some(other => other.y === y && Math.abs(other.x - x) < (other.width + width) / 2)) return;
    labelBoxes.push({ x, y, width });
    painter.drawText(label, x, y, { anchor: "middle" });
  };
  const gestures = trajectory.gestures.filter(({ times }) => (times[6] ?? Infinity) >= start && (times[0] ?? -Infinity) <= end);
  painter.drawClipped(box, () => {
    for (const [first, last, target, label] of trajectory.targets.filter(([first, last]) => last >= start && first <= end)) {
      shadeInterval(first, last, 0.09);
      painter.drawPath(buildLine(toX(first), toY(target), toX(last), toY(target)), { stroke: GESTURE_COLOR, width: 1.5 });
      if (toX(last) - toX(first) > measureText(label)) drawGestureLabel(label, (first + last) / 2, target);
    }
    // Adjacent tokens can share a gesture, which is shaded once.
    for (const { times } of new Map(gestures.map(gesture => [gesture.times.with(3, 0).join(), gesture])).values()) {
      shadeInterval(times[0], times[6], 0.13);
      shadeInterval(times[2], times[4], 0.3);
    }
    painter.drawPath(buildFramePath(trajectory.values, toY, layout), { stroke: trajectory.color, width: 1.5 });
    for (const { times, label } of gestures) {
      const width = toX(times[6] ?? times[3]) - toX(times[0] ?? times[3]);
      for (const index of width < MIN_GESTURE_WIDTH ? [3] : [0, 1, 2, 4, 5, 6, 3]) {
        const time = times[index], value = time === null ? NaN : trajectory.values[clip.findNearestFrame(time)], isMaximum = LANDMARKS[index] === "MAXC";
        if (Number.isNaN(value)) continue;
        painter.drawPath(buildCircle(toX(time), toY(value), 2.5), { fill: isMaximum ? TEXT_COLOR : "#fff", stroke: TEXT_COLOR });
        if (isMaximum && width > measureText(label)) drawGestureLabel(label, time, value);
      }
    }
  });
  drawValueAxis(painter, box, low, high, toY);
  drawRowLabel(painter, box, trajectory.name, trajectory.unit);
}
