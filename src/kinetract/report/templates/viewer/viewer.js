// The state of one viewer, and the operations on it.

const MIN_VISIBLE_FRAME_COUNT = 4, INITIAL_VISIBLE_SECONDS = 10, TIME_TOLERANCE = 1e-6;

const createElement = (name, properties) => Object.assign(document.createElement(name), properties);

class Viewer {
  player = new Player();
  pins = [];
  visibleNames = new Set();
  drawCount = 0;

  constructor(root, encodedClips) {
    Object.assign(this, { root, encodedClips });
    this.controls = Object.fromEntries([...root.querySelectorAll("[name]")].map(element => [element.name, element]));
    [this.anatomyCanvas, this.timelineCanvas, this.cursorCanvas] = root.querySelectorAll("canvas");
    for (const [index, { name }] of encodedClips.entries()) this.controls.clip.add(new Option(name, index));
    root.querySelector(".search").hidden = !encodedClips.some(clip => clip.tiers.length);
    this.openClip(0);
  }

  openClip(index) {
    this.player.stop();
    const previous = this.clip;
    this.clipIndex = this.controls.clip.value = clamp(index, 0, this.encodedClips.length - 1);
    const clip = this.clip = new Clip(this.encodedClips[this.clipIndex]), [start, end] = clip.interval;
    const listNames = ({ trajectories }) => trajectories.map(({ name }) => name).join();
    if (!previous || listNames(previous) !== listNames(clip)) {
      this.visibleNames = new Set(clip.trajectories.filter(({ isVisible }) => isVisible).map(({ name }) => name));
    }
    if (String(previous?.extent) !== String(clip.extent)) this.resetCamera();
    Object.assign(this, { time: clip.startTime, selection: null, tierIndex: clip.tierIndex });
    this.setView(start, clip.hasTimes ? Math.min(end - start, INITIAL_VISIBLE_SECONDS) : end - start);
    this.seek(clip.startTime);
    this.root.querySelector(".help ul").replaceChildren(...clip.notes.map(textContent => createElement("li", { textContent })));
    this.createSignalButtons();
  }

  createSignalButtons() {
    const groups = Map.groupBy(this.clip.trajectories, ({ group }) => group);
    this.root.querySelector(".signals").replaceChildren(...[...groups].map(([group, trajectories]) => {
      const element = createElement("span", { textContent: group });
      for (const { name } of trajectories) {
        const textContent = group ? name.slice(group.length).trim() || name : name;
        const button = createElement("button", { textContent, ariaLabel: name, ariaPressed: this.visibleNames.has(name) });
        button.onclick = () => {
          if (!this.visibleNames.delete(name)) this.visibleNames.add(name);
          button.ariaPressed = this.visibleNames.has(name);
          this.requestDraw({ hasNewLayout: true });
        };
        element.append(button);
      }
      if (!group) element.style.whiteSpace = "normal";
      return element;
    }));
  }

  resetCamera() {
    this.camera = { zoom: 1, x: 0, y: 0 };
    this.requestDraw();
  }

  get visibleDuration() {
    return this.view[1] - this.view[0];
  }

  setView(start, duration) {
    const [first, last] = this.clip.interval;
    duration = Math.min(Math.max(duration, MIN_VISIBLE_FRAME_COUNT * this.clip.period), last - first);
    start = clamp(start, first, last - duration);
    this.view = [start, start + duration];
    this.requestDraw({ hasNewLayout: true });
  }

  zoomView(factor, center = clamp(this.time, ...this.view)) {
    const duration = Math.max(this.visibleDuration * factor, MIN_VISIBLE_FRAME_COUNT * this.clip.period);
    this.setView(center - (center - this.view[0]) * duration / this.visibleDuration, duration);
  }

  zoomToSelection() {
    if (!this.selection) return;
    const [start, end] = this.selection, margin = 0.1 * (end - start);
    this.setView(start - margin, end - start + 2 * margin);
  }

  // Move the cursor, and scroll if it leaves the view.
  setTime(time) {
    this.time = clamp(time, ...this.clip.interval);
    if (this.time < this.view[0] - TIME_TOLERANCE || this.time > this.view[1] + TIME_TOLERANCE) {
      this.setView(this.time - this.visibleDuration * (this.player.isPlaying ? 0.05 : 0.5), this.visibleDuration);
    }
    this.requestDraw();
  }

  seek(time) {
    this.player.stop();
    this.setTime(time);
  }

  stepFrames(count) {
    const { times } = this.clip, frame = this.clip.findNearestFrame(this.time);
    // From a gap, the nearest frame may already lie in the requested direction.
    const isAhead = this.clip.findFrame(this.time) === null && (times[frame] - this.time) * count > 0;
    this.seek(times[clamp(frame + count - (isAhead ? Math.sign(count) : 0), 0, times.length - 1)]);
  }

  // Seek to the nearest of `items` before (`direction` -1) or after (1) the cursor, and return it.
  seekAdjacent(items, direction, getTime) {
    const getDistance = item => (getTime(item) - this.time) * direction;
    const [item] = items.filter(item => getDistance(item) > TIME_TOLERANCE).sort((a, b) => getDistance(a) - getDistance(b));
    if (item) this.seek(getTime(item));
    return item;
  }

  stepToken(direction) {
    const tokens = this.clip.tiers[this.tierIndex]?.tokens.filter(({ label }) => label) ?? [];
    const token = this.seekAdjacent(tokens, direction, ({ start, end }) => (start + end) / 2);
    if (token) this.selectToken(token, this.tierIndex);
  }

  listLandmarks() {
    return this.clip.trajectories.filter(({ name }) => this.visibleNames.has(name)).flatMap(({ name, gestures }) =>
      gestures.flatMap(({ label, times }) => times.flatMap((time, index) => time === null ? [] : { time, text: `${LANDMARKS[index]} of ${label} (${name})` })));
  }

  stepLandmark(direction) {
    this.seekAdjacent(this.listLandmarks(), direction, ({ time }) => time);
  }

  selectToken({ start, end }, tierIndex) {
    Object.assign(this, { tierIndex, selection: end > start ? [start, end] : null });
    this.seek((start + end) / 2);
  }

  // Go to the next token labelled `query`, in any recording. Exact matches exclude partial ones.
  findToken(query, direction) {
    const normalize = text => text.normalize().trim(), text = normalize(query);
    const tokens = this.encodedClips.flatMap(({ tiers }, clipIndex) => tiers.flatMap(({ tokens }, tierIndex) =>
      tokens.map(token => ({ token, clipIndex, tierIndex, label: normalize(token.label) }))));
    const tests = [label => label === text, label => label.toLowerCase() === text.toLowerCase(), label => label.toLowerCase().includes(text.toLowerCase())];
    const matches = text && tests.map(test => tokens.filter(({ label }) => test(label))).find(items => items.length);
    if (!matches) {
      this.controls.matches.value = text && "no match";
      return;
    }
    const previousIndex = this.lastMatch?.text === text ? this.lastMatch.index : direction > 0 ? -1 : 0;
    const index = (previousIndex + direction + matches.length) % matches.length, { token, clipIndex, tierIndex } = matches[index];
    this.lastMatch = { text, index };
    if (clipIndex !== this.clipIndex) this.openClip(clipIndex);
    this.selectToken(token, tierIndex);
    const duration = this.clip.hasTimes ? Math.max(1.5, 2 * (token.end - token.start)) : this.visibleDuration;
    this.setView(this.time - duration / 2, duration);
    this.controls.matches.value = `${index + 1} of ${matches.length}`;
  }

  pinFrame() {
    const { clip, time } = this, frame = clip.findFrame(time);
    if (frame === null) return;
    const label = (this.encodedClips.length > 1 ? `${clip.name}  ·  ` : "") + describeFrame(clip, time);
    if (this.pins.some(pin => pin.label === label)) {
      this.pins = this.pins.filter(pin => pin.label !== label);
    } else {
      if (this.pins.length === PIN_COLORS.length) this.pins.shift();
      const shapes = clip.shapes.filter(shape => !shape.isStatic && !SHAPE_STYLES[shape.kind]?.fill)
        .map(shape => ({ shape, points: clip.getPoints(shape, frame) }));
      this.pins.push({ label, shapes, color: PIN_COLORS.find(color => !this.pins.some(pin => pin.color === color)) });
    }
    this.requestDraw();
  }

  togglePlayback() {
    if (this.player.isPlaying) this.seek(this.player.getTime());
    else this.startPlayback(!this.selection);
  }

  startPlayback(resumes) {
    const [start, end] = this.selection ?? this.clip.interval;
    const canResume = resumes && this.time >= start && this.time < end - this.clip.period;
    this.player.play(this.clip, canResume ? this.time : start, end, Number(this.controls.speed.value));
    this.requestDraw();
  }

  advancePlayback() {
    this.setTime(this.player.getTime());
    if (this.time < this.player.end && !this.player.audio?.ended) return;
    if (this.controls.loop.checked) this.startPlayback(false);
    else if (this.selection) this.seek((this.selection[0] + this.selection[1]) / 2);
    else this.seek(this.time);
  }

  requestDraw({ hasNewLayout = false } = {}) {
    this.hasNewLayout ||= hasNewLayout;
    this.requestId ??= requestAnimationFrame(() => {
      if (this.player.isPlaying) this.advancePlayback();
      this.requestId = null;
      this.draw();
      if (this.player.isPlaying) this.requestDraw();
    });
  }

  draw() {
    if (this.hasNewLayout) {
      const painter = new CanvasPainter(this.timelineCanvas), [start, end] = this.clip.interval;
      this.layout = layOutTimeline(painter.box, this);
      drawTimeline(painter, this.layout);
      this.landmarks = this.listLandmarks();
      Object.assign(this.root.querySelector(".scrollbar div").style, {
        left: `${100 * (this.view[0] - start) / (end - start)}%`, width: `${100 * this.visibleDuration / (end - start)}%`,
      });
      this.hasNewLayout = false;
    }
    const painter = new CanvasPainter(this.anatomyCanvas), playText = this.player.isPlaying ? "Pause" : "Play";
    this.projection = drawAnatomy(painter, painter.box, this);
    drawCursor(new CanvasPainter(this.cursorCanvas), this.layout, this);
    if (this.controls.play.textContent !== playText) this.controls.play.textContent = playText;
    this.controls.zoomSelection.disabled = !this.selection;
    this.controls.status.value = this.describeState();
    this.drawCount++;
  }

  describeState() {
    const { clip, time, selection } = this, frame = clip.findFrame(time), phrases = [clip.formatTime(time)];
    if (clip.hasTimes) phrases.push(frame === null ? "no frame" : `frame ${frame}`);
    if (selection && clip.hasTimes) {
      phrases.push(`selection ${selection[0].toFixed(3)} to ${clip.formatTime(selection[1])} (${Math.round(1000 * (selection[1] - selection[0]))} ms)`);
    }
    phrases.push(...this.landmarks.filter(landmark => Math.abs(landmark.time - time) < TIME_TOLERANCE).map(({ text }) => text));
    if (clip.legend) phrases.push(clip.legend);
    return phrases.join("   ·   ");
  }
}
