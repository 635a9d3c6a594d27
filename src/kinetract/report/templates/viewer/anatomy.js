// The current frame, on axes of equal scale.

const SHAPE_STYLES = {
  airway: { fill: "#eaf3fa" },
  band: { fill: PRIMARY_COLOR, opacity: 0.13 },
  outline: { stroke: AXIS_COLOR, width: 1.5 },
  wall: { stroke: TEXT_COLOR, width: 2 },
  estimate: { stroke: PRIMARY_COLOR, width: 2, dash: [6, 5] },
  contour: { stroke: PRIMARY_COLOR, width: 2.5 },
};
const PIN_COLORS = ["#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"];
const TRAIL_SECONDS = 0.15, MAX_TRAIL_POINT_COUNT = 400, MAX_OVERLAID_CONTOUR_COUNT = 25, LEGEND_ROW_HEIGHT = 16;

// Draw the frame at `state.time` in `box`. Return the scale in pixels per unit, the sign of y on
// the screen, and the height in pixels that the shapes do not need.
function drawAnatomy(painter, box, state) {
  const { clip, time, camera } = state, frame = clip.findFrame(time);
  const legendHeight = drawLegend(painter, { ...box, x: box.x + 46, width: box.width - 54 }, state);
  const area = { x: box.x + 46, y: box.y + 22, width: box.width - 54, height: Math.max(box.height - 62 - legendHeight, 20) };
  const [left, right, bottom, top] = clip.extent, direction = clip.isYDown ? 1 : -1;
  const scale = camera.zoom * Math.min(area.width / (right - left), area.height / (top - bottom));
  const centerX = (left + right) / 2 + camera.x, centerY = (bottom + top) / 2 + camera.y;
  const toX = x => area.x + area.width / 2 + (x - centerX) * scale;
  const toY = y => area.y + area.height / 2 + direction * (y - centerY) * scale;
  const project = points => Array.from(points, (value, index) => index % 2 ? toY(value) : toX(value));

  const halfWidth = area.width / scale / 2, halfHeight = area.height / scale / 2, tickStep = 45 / scale, base = area.y + area.height;
  for (const x of computeTicks(centerX - halfWidth, centerX + halfWidth, Infinity, tickStep)) {
    painter.drawPath(buildLine(toX(x), area.y, toX(x), base), { stroke: "#f0f0f0" });
    painter.drawText(formatNumber(x), toX(x), base + 11, { anchor: "middle" });
  }
  for (const y of computeTicks(centerY - halfHeight, centerY + halfHeight, Infinity, tickStep)) {
    painter.drawPath(buildLine(area.x, toY(y), area.x + area.width, toY(y)), { stroke: "#f0f0f0" });
    painter.drawText(formatNumber(y), area.x - 4, toY(y), { anchor: "end" });
  }
  painter.drawText(clip.axisLabels[0], area.x + area.width / 2, base + 27, { anchor: "middle" });
  painter.drawText(clip.axisLabels[1], box.x + 8, area.y + area.height / 2, { anchor: "middle", angle: -90 });
  painter.drawText(truncateText(describeFrame(clip, time), area.width), area.x, box.y + 10);

  painter.drawClipped(area, () => {
    for (const shape of clip.shapes.filter(shape => SHAPE_STYLES[shape.kind]?.fill)) drawShape(painter, shape, project(clip.getPoints(shape, frame)));
    drawTrails(painter, state, project);
    for (const pin of state.pins) {
      for (const { shape, points } of pin.shapes) drawShape(painter, shape, project(points), pin.color);
    }
    for (const shape of clip.shapes.filter(shape => !SHAPE_STYLES[shape.kind]?.fill)) drawShape(painter, shape, project(clip.getPoints(shape, frame)));
    if (frame === null) painter.drawText("No frame at this time", area.x + 8, base - 12, { color: CURSOR_COLOR });
  });
  painter.drawPath(buildRectangle(area), { stroke: AXIS_COLOR });
  return { scale, direction, unusedHeight: Math.max(0, Math.floor(area.height - (top - bottom) * scale)) };
}

function describeFrame(clip, time) {
  const frame = clip.findFrame(time);
  return [clip.formatTime(frame === null ? time : clip.times[frame]), ...clip.getLabels(time)].join("  ·  ");
}

function drawShape(painter, shape, pixels, pinColor) {
  if (shape.kind !== "markers") {
    const style = SHAPE_STYLES[shape.kind];
    painter.drawPath(buildPolyline(pixels), pinColor ? { ...style, stroke: pinColor, width: 1.5 } : style);
    return;
  }
  for (let index = 0; index < pixels.length / 2; index++) {
    const x = pixels[2 * index], y = pixels[2 * index + 1], color = shape.colors[index];
    if (!Number.isFinite(x + y)) continue;
    painter.drawPath(buildCircle(x, y, pinColor ? 3.5 : 5), pinColor ? { stroke: pinColor, width: 1.5 } : { fill: color, stroke: "#fff" });
    if (!pinColor) painter.drawText(shape.names[index], x, y + 15, { anchor: "middle" });
  }
}

// Draw the markers' paths and the contours during the selection, or else the markers' recent paths.
function drawTrails(painter, { clip, time, selection }, project) {
  if (!selection && !clip.hasTimes) return;
  const [start, end] = selection ?? [time - TRAIL_SECONDS, time + clip.period / 2];
  const first = searchSorted(clip.times, start), count = searchSorted(clip.times, end) - first;
  const sampleFrames = maxCount => {
    const step = Math.ceil(count / maxCount) || 1;
    return Array.from({ length: Math.ceil(count / step) }, (_, index) => first + index * step);
  };
  for (const shape of clip.shapes) {
    if (shape.kind === "contour" && selection) {
      for (const frame of sampleFrames(MAX_OVERLAID_CONTOUR_COUNT)) {
        painter.drawPath(buildPolyline(project(clip.getPoints(shape, frame))), { stroke: PRIMARY_COLOR, opacity: 0.2 });
      }
    } else if (shape.kind === "markers" && clip.hasTimes) {
      const frames = sampleFrames(MAX_TRAIL_POINT_COUNT).map(frame => clip.getPoints(shape, frame));
      shape.colors.forEach((color, index) => {
        const path = buildPolyline(project(frames.flatMap(points => [points[2 * index], points[2 * index + 1]])));
        painter.drawPath(path, { stroke: color, width: 1.3, opacity: 0.6 });
      });
    }
  }
}

// Draw the legend at the bottom of `box`, and return its height.
function drawLegend(painter, box, { clip, pins }) {
  const entries = [
    ...clip.shapes.filter(shape => shape.label).map(shape => ({ label: shape.label, style: SHAPE_STYLES[shape.kind] })),
    ...pins.map(pin => ({ label: pin.label, style: { stroke: pin.color, width: 1.5 } })),
  ];
  let x = 0, row = 0;
  for (const entry of entries) {
    entry.label = truncateText(entry.label, box.width - 26);
    const width = 26 + measureText(entry.label);
    if (x && x + width > box.width) [x, row] = [0, row + 1];
    Object.assign(entry, { x: box.x + x, row });
    x += width + 14;
  }
  const height = entries.length && (row + 1) * LEGEND_ROW_HEIGHT;
  for (const { label, style, x, row } of entries) {
    const y = box.y + box.height - height + (row + 0.5) * LEGEND_ROW_HEIGHT;
    painter.drawPath(style.fill ? buildRectangle({ x, y: y - 5, width: 20, height: 10 }) : buildLine(x, y, x + 20, y), style);
    painter.drawText(label, x + 26, y);
  }
  return height;
}
