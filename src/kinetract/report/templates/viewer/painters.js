// Two painters with one interface, so that the screen and the saved figures share their drawing code.

const FONT_FAMILY = "Helvetica, Arial, sans-serif", FONT_SIZE = 12;
const TEXT_COLOR = "#222", AXIS_COLOR = "#999", CURSOR_COLOR = "#D55E00", PRIMARY_COLOR = "#0072B2";
const measuringContext = document.createElement("canvas").getContext("2d");
measuringContext.font = `${FONT_SIZE}px ${FONT_FAMILY}`;

const measureText = text => measuringContext.measureText(text).width;
const formatPoint = (x, y) => `${Math.round(x * 100) / 100} ${Math.round(y * 100) / 100}`;
const formatNumber = value => String(Number(value.toPrecision(10))).replace("-", "−");
const buildLine = (x0, y0, x1, y1) => `M${formatPoint(x0, y0)}L${formatPoint(x1, y1)}`;
const buildRectangle = ({ x, y, width, height }) => `M${formatPoint(x, y)}h${width}v${height}h${-width}Z`;
const buildCircle = (x, y, radius) => `M${formatPoint(x - radius, y)}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;

// Build SVG path data from flat x, y coordinates. NaN interrupts the line; an isolated point is a dot.
function buildPolyline(coordinates) {
  let path = "", isConnected = false;
  for (let index = 0; index < coordinates.length; index += 2) {
    const isFinite = Number.isFinite(coordinates[index] + coordinates[index + 1]);
    if (isFinite) {
      const point = formatPoint(coordinates[index], coordinates[index + 1]);
      path += isConnected ? `L${point}` : `M${point}h0.01`;
    }
    isConnected = isFinite;
  }
  return path;
}

// Return at most `maxCount` + 1 round numbers from `low` to `high`.
function computeTicks(low, high, maxCount, minStep = 0) {
  const roughStep = Math.max((high - low) / Math.max(maxCount, 1), minStep), power = 10 ** Math.floor(Math.log10(roughStep));
  const step = power * [1, 2, 5, 10].find(factor => factor * power >= roughStep), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function truncateText(text, width) {
  if (measureText(text) <= width) return text;
  const characters = [...text].slice(0, Math.max(0, width / 3));
  while (characters.length && measureText(`${characters.join("")}…`) > width) characters.pop();
  return characters.length > 1 ? `${characters.join("")}…` : "";
}

class CanvasPainter {
  constructor(canvas, width = canvas.clientWidth, height = canvas.clientHeight, scale = devicePixelRatio) {
    const size = [Math.round(width * scale), Math.round(height * scale)];
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    this.scale = scale;
    this.box = { x: 0, y: 0, width, height };
    this.context = canvas.getContext("2d");
    this.context.reset();
    this.context.scale(scale, scale);
    Object.assign(this.context, { font: measuringContext.font, lineJoin: "round", lineCap: "round" });
  }

  drawPath(data, { stroke, fill, width = 1, dash = [], opacity = 1 }) {
    const context = this.context, path = new Path2D(data);
    Object.assign(context, { globalAlpha: opacity, fillStyle: fill, strokeStyle: stroke, lineWidth: width });
    context.setLineDash(dash);
    if (fill) context.fill(path);
    if (stroke) context.stroke(path);
    context.globalAlpha = 1;
  }

  // `y` is the middle of the line, and `anchor` is SVG's text-anchor.
  drawText(text, x, y, { anchor = "start", color = TEXT_COLOR, angle = 0 } = {}) {
    const context = this.context;
    context.save();
    context.translate(x, y);
    context.rotate(angle * Math.PI / 180);
    Object.assign(context, { textAlign: anchor === "middle" ? "center" : anchor, fillStyle: color });
    context.fillText(text, 0, FONT_SIZE / 3);
    context.restore();
  }

  drawImage(canvas, { x, y, width, height }) {
    this.context.drawImage(canvas, x, y, width, height);
  }

  drawClipped(box, draw) {
    this.context.save();
    this.context.clip(new Path2D(buildRectangle(box)));
    draw();
    this.context.restore();
  }
}

class SvgPainter {
  scale = 2;

  constructor(width, height) {
    this.root = this.parent = this.appendElement("svg", {
      width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY, "font-size": FONT_SIZE,
      "stroke-linejoin": "round", "stroke-linecap": "round",
    });
  }

  appendElement(name, attributes, parent = this.parent) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    parent?.append(element);
    return element;
  }

  drawPath(data, { stroke = "none", fill = "none", width = 1, dash = [], opacity = 1 }) {
    if (data) this.appendElement("path", { d: data, stroke, fill, opacity, "stroke-width": width, "stroke-dasharray": dash.join(" ") || "none" });
  }

  drawText(text, x, y, { anchor = "start", color = TEXT_COLOR, angle = 0 } = {}) {
    const attributes = { y: FONT_SIZE / 3, fill: color, "text-anchor": anchor, transform: `translate(${formatPoint(x, y)}) rotate(${angle})` };
    // XML forbids control characters.
    this.appendElement("text", attributes).textContent = text.replace(/\p{Cc}/gu, " ");
  }

  drawImage(canvas, box) {
    this.appendElement("image", { ...box, preserveAspectRatio: "none" })
      .setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
  }

  drawClipped(box, draw) {
    const parent = this.parent, id = `clip${this.root.querySelectorAll("clipPath").length}`;
    this.appendElement("rect", box, this.appendElement("clipPath", { id }));
    this.parent = this.appendElement("g", { "clip-path": `url(#${id})` });
    draw();
    this.parent = parent;
  }
}
