// Export of the current view as a figure.

const PNG_SCALE = 4;

// `content` is "frame" or "view", and `format` is "svg" or "png".
async function saveFigure(viewer, content, format) {
  const { clientWidth: frameWidth, clientHeight: frameHeight } = viewer.anatomyCanvas, hasTimeline = content === "view";
  const { clientWidth: timelineWidth, clientHeight: timelineHeight } = viewer.timelineCanvas;
  const height = hasTimeline ? timelineHeight : frameHeight - viewer.projection.unusedHeight;
  const box = { x: 0, y: 0, width: frameWidth + (hasTimeline ? timelineWidth : 0), height };
  const canvas = document.createElement("canvas");
  const painter = format === "svg" ? new SvgPainter(box.width, box.height) : new CanvasPainter(canvas, box.width, box.height, PNG_SCALE);
  painter.drawPath(buildRectangle(box), { fill: "#fff" });
  drawAnatomy(painter, { ...box, width: frameWidth }, viewer);
  if (hasTimeline) {
    const layout = layOutTimeline({ ...box, x: frameWidth, width: timelineWidth }, viewer);
    drawTimeline(painter, layout);
    drawCursor(painter, layout, viewer);
  }
  const name = `${viewer.clip.name} ${viewer.clip.formatTime(viewer.time)}`.replace(/[^\p{L}\p{N}.]+/gu, "_");
  const blob = format === "svg"
    ? new Blob([new XMLSerializer().serializeToString(painter.root)], { type: "image/svg+xml" })
    : await new Promise(resolve => canvas.toBlob(resolve));
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: `${name}.${format}` }).click();
}
