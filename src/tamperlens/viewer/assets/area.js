// Lets the user drag a box over the photo, to have that area analysed by itself.

import { clamp } from "tamperlens/stage";

const LEAST_DRAG = 8; // screen pixels; less is a click

/** `region` is the "X,Y,W,H" that the view shows, if any. `onPick` gets a new one, or nothing for the whole photo. */
export function offerArea(view, region, onPick) {
  const [stage, plane] = [".stage", ".plane.over"].map((selector) => view.querySelector(selector));
  const size = [Number(view.dataset.width), Number(view.dataset.height)];
  const frame = plane.appendChild(document.createElementNS(plane.namespaceURI, "rect"));
  frame.classList.add("area");
  frame.style = "fill: none; stroke: #4da3ff; stroke-width: 2; stroke-dasharray: 6 4; vector-effect: non-scaling-stroke";
  const draw = (box = [0, 0, 0, 0]) => ["x", "y", "width", "height"].forEach((name, at) => frame.setAttribute(name, box[at]));
  const addButton = (textContent, title, onclick) => {
    const button = Object.assign(document.createElement("button"), { textContent, title, onclick });
    view.querySelector(".opacity").before(button);
    return button;
  };

  const between = (...corners) => {
    const [from, to] = corners.map(([x, y]) => {
      const point = new DOMPoint(x, y).matrixTransform(plane.getScreenCTM().inverse());
      return [point.x, point.y].map((at, axis) => clamp(Math.round(at), 0, size[axis]));
    });
    return [...from.map((at, axis) => Math.min(at, to[axis])), ...from.map((at, axis) => Math.abs(at - to[axis]))];
  };
  let picking, start;
  const setPicking = (state) => {
    [picking, start] = [state, null];
    pick.setAttribute("aria-pressed", picking);
    Object.assign(stage.style, { cursor: picking ? "crosshair" : "", touchAction: picking ? "none" : "" });
    draw(region?.split(","));
    if (picking) stage.focus({ preventScroll: true });
  };
  const finish = (box) => (box[2] && box[3] ? onPick(box.join()) : setPicking(true));
  const pick = addButton("Pick area", "Drag over an area to analyse it by itself. Enter takes what is in view.", () =>
    setPicking(!picking),
  );
  if (region) addButton("Whole photo", "Analyse the whole photo again", () => onPick());
  setPicking(false);

  // These run before the stage's own listeners, which would pan.
  const listen = (type, handle) => stage.addEventListener(type, (event) => picking && handle(event), { capture: true });
  listen("pointerdown", (event) => {
    if (event.button !== 0) return;
    event.stopImmediatePropagation();
    stage.setPointerCapture(event.pointerId);
    start = [event.clientX, event.clientY];
  });
  listen("pointermove", ({ clientX, clientY }) => start && draw(between(start, [clientX, clientY])));
  listen("pointercancel", () => setPicking(true));
  listen("pointerup", ({ clientX, clientY }) => {
    const dragged = start && Math.hypot(clientX - start[0], clientY - start[1]) >= LEAST_DRAG;
    if (dragged) finish(between(start, [clientX, clientY]));
    else setPicking(true);
  });
  listen("keydown", ({ key }) => {
    const { left, top, right, bottom } = stage.getBoundingClientRect();
    if (key === "Enter") finish(between([left, top], [right, bottom]));
    if (key === "Escape") setPicking(false);
  });
}
