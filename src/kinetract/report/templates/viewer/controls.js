// Mouse, touch and keyboard input.

const ZOOM_STEP = 2, WHEEL_ZOOM_RATE = 0.002;

// Call `start` when a drag begins, and the function that it returns for each position.
function bindDrag(element, start) {
  element.onpointerdown = event => {
    if (event.button) return;
    element.setPointerCapture(event.pointerId);
    element.onpointermove = start(event);
    element.onpointermove?.(event);
  };
  element.onlostpointercapture = () => { element.onpointermove = null; };
}

function bindControls(viewer) {
  const { root, controls } = viewer, isWholePage = root.parentNode.matches(".viewer-page");
  const zoomAll = () => viewer.setView(-Infinity, Infinity);
  const toggleHelp = () => {
    const help = root.querySelector(".help");
    controls.help.ariaExpanded = help.hidden;
    help.hidden = !help.hidden;
  };
  controls.play.onclick = () => viewer.togglePlayback();
  controls.zoomIn.onclick = () => viewer.zoomView(1 / ZOOM_STEP);
  controls.zoomOut.onclick = () => viewer.zoomView(ZOOM_STEP);
  controls.zoomSelection.onclick = () => viewer.zoomToSelection();
  controls.zoomAll.onclick = zoomAll;
  controls.pin.onclick = () => viewer.pinFrame();
  controls.help.onclick = toggleHelp;
  controls.clip.onchange = () => viewer.openClip(Number(controls.clip.value));
  controls.speed.onchange = () => viewer.player.isPlaying && viewer.startPlayback(true);
  controls.save.onchange = () => {
    saveFigure(viewer, ...controls.save.value.split("."));
    controls.save.value = "";
  };
  controls.search.onkeydown = event => {
    if (event.key === "Enter") viewer.findToken(controls.search.value, event.shiftKey ? -1 : 1);
    else if (event.key === "Escape") root.focus();
  };
  // After a control is used with the pointer, Space and the arrows act on the viewer again.
  const focusRoot = () => root.focus({ preventScroll: true });
  root.addEventListener("click", event => event.detail && event.target.matches("button, [type=checkbox]") && focusRoot());
  root.addEventListener("change", event => event.target.matches("select") && focusRoot());

  const keyActions = {
    " ": () => viewer.togglePlayback(),
    arrowleft: event => viewer.stepFrames(event.shiftKey ? -10 : -1),
    arrowright: event => viewer.stepFrames(event.shiftKey ? 10 : 1),
    arrowup: () => viewer.stepToken(-1),
    arrowdown: () => viewer.stepToken(1),
    ",": () => viewer.stepLandmark(-1),
    ".": () => viewer.stepLandmark(1),
    home: () => viewer.seek(viewer.clip.times[0]),
    end: () => viewer.seek(viewer.clip.times.at(-1)),
    pageup: () => viewer.openClip(viewer.clipIndex - 1),
    pagedown: () => viewer.openClip(viewer.clipIndex + 1),
    "+": controls.zoomIn.onclick,
    "=": controls.zoomIn.onclick,
    "-": controls.zoomOut.onclick,
    z: controls.zoomSelection.onclick,
    a: zoomAll,
    p: event => event.shiftKey ? viewer.pins = [] : viewer.pinFrame(),
    s: () => saveFigure(viewer, "frame", "svg"),
    "/": () => controls.search.select(),
    "?": toggleHelp,
    escape: () => viewer.selection = null,
  };
  (isWholePage ? document : root).addEventListener("keydown", event => {
    const action = keyActions[event.key.toLowerCase()], { target } = event;
    const isForControl = target.matches("select, [type=search]") || (event.key === " " && target.matches("button, input"));
    if (!action || isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
    viewer.requestDraw();
  });

  // Inside a report, the wheel scrolls the page until the viewer has the focus.
  const bindWheel = (element, handle) => element.addEventListener("wheel", event => {
    if (!isWholePage && !root.matches(":focus-within")) return;
    event.preventDefault();
    handle(event);
  }, { passive: false });
  bindTimeline(viewer, bindWheel);
  bindAnatomy(viewer, bindWheel);
  new ResizeObserver(() => viewer.requestDraw({ hasNewLayout: true })).observe(viewer.timelineCanvas);
}

function bindTimeline(viewer, bindWheel) {
  const timeline = viewer.root.querySelector(".timeline"), scrollbar = viewer.root.querySelector(".scrollbar");
  const getTime = event => clamp(viewer.layout.toTime(event.clientX - timeline.getBoundingClientRect().left), ...viewer.view);
  bindDrag(timeline, event => {
    const anchor = getTime(event), y = event.clientY - timeline.getBoundingClientRect().top;
    const tier = viewer.layout.rows.find(({ box }) => y >= box.y && y <= box.y + box.height)?.tier;
    if (event.shiftKey) {
      return moveEvent => {
        const time = getTime(moveEvent);
        viewer.selection = time === anchor ? null : [Math.min(anchor, time), Math.max(anchor, time)];
        viewer.seek(time);
      };
    }
    const tolerance = 5 * viewer.visibleDuration / viewer.layout.area.width;
    const token = tier?.tokens.findLast(({ start, end }) => end > start ? start <= anchor && anchor < end : Math.abs(start - anchor) < tolerance);
    if (token) {
      viewer.selectToken(token, viewer.clip.tiers.indexOf(tier));
      return null;
    }
    if (anchor < viewer.selection?.[0] || anchor > viewer.selection?.[1]) viewer.selection = null;
    return moveEvent => viewer.seek(getTime(moveEvent));
  });
  timeline.ondblclick = () => viewer.zoomToSelection();
  bindWheel(timeline, event => {
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewer.setView(viewer.view[0] + (event.deltaX || event.deltaY) / viewer.layout.area.width * viewer.visibleDuration, viewer.visibleDuration);
    } else {
      viewer.zoomView(Math.exp(WHEEL_ZOOM_RATE * event.deltaY), getTime(event));
    }
  });
  bindDrag(scrollbar, () => event => {
    const { left, width } = scrollbar.getBoundingClientRect(), [start, end] = viewer.clip.interval;
    viewer.setView(start + (event.clientX - left) / width * (end - start) - viewer.visibleDuration / 2, viewer.visibleDuration);
  });
}

function bindAnatomy(viewer, bindWheel) {
  const anatomy = viewer.root.querySelector(".anatomy");
  bindDrag(anatomy, startEvent => {
    const { x, y } = viewer.camera, { scale, direction } = viewer.projection;
    return event => {
      viewer.camera.x = x - (event.clientX - startEvent.clientX) / scale;
      viewer.camera.y = y - direction * (event.clientY - startEvent.clientY) / scale;
      viewer.requestDraw();
    };
  });
  anatomy.ondblclick = () => viewer.resetCamera();
  bindWheel(anatomy, event => {
    viewer.camera.zoom = clamp(viewer.camera.zoom * Math.exp(-WHEEL_ZOOM_RATE * event.deltaY), 0.1, 20);
    viewer.requestDraw();
  });
}
