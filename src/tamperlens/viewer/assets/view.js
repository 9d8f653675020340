// Brings the view of one analysis to life. The server has already written all of its text.

import { onKeys } from "tamperlens/dom";
import { Stage, clamp } from "tamperlens/stage";

const SHORTCUTS = { "+": "in", "=": "in", "-": "out", 0: "fit", z: "native", c: "compare", o: "marks", p: "plain", e: "enlarge" };

/** Zoom and pan for a picture of that `size`, with the buttons that `workspace` has for them and for `moreTools`. */
export function activateStage(workspace, size, moreTools = {}, onFit = () => {}) {
  const stage = new Stage(workspace.querySelector(".stage"), size, (scale, fitted) => {
    workspace.querySelector(".zoom output").value = `${Math.round(100 * scale)}%`;
    if (fitted) onFit();
  });
  const tools = {
    in: () => stage.zoom(1.6),
    out: () => stage.zoom(1 / 1.6),
    fit: () => stage.fit(),
    native: () => stage.showNative(),
    ...moreTools,
  };
  for (const button of workspace.querySelectorAll("[data-tool]")) {
    button.addEventListener("click", () => tools[button.dataset.tool](button));
  }
  return stage;
}

export function activate(view) {
  const find = (selector) => view.querySelector(selector);
  const element = find(".stage");
  const findings = view.querySelectorAll(".findings [data-extent]");
  const press = (chosen) => findings.forEach((button) => button.setAttribute("aria-pressed", button === chosen));
  const tools = {
    plain: (button) => element.classList.toggle("plain", toggle(button)),
    compare: (button) => (find(".swipe").hidden = !element.classList.toggle("comparing", toggle(button))),
    marks: (button) => element.classList.toggle("unmarked", !toggle(button)),
  };
  const size = [Number(view.dataset.width), Number(view.dataset.height)];
  const stage = activateStage(find(".workspace"), size, tools, () => press(null));

  for (const button of findings) {
    button.addEventListener("click", () => {
      if (button.getAttribute("aria-pressed") === "true") return stage.fit();
      stage.show(button.dataset.extent.split(" ").map(Number));
      press(button);
      element.scrollIntoView({ block: "nearest" });
    });
  }

  find(".opacity").addEventListener("input", ({ target }) => element.style.setProperty("--opacity", target.value / 100));
  find(".layers").addEventListener("change", ({ target }) => {
    if (element.matches(".plain")) find("[data-tool=plain]").click();
    find(".layer").setAttribute("href", `#layer-${target.value}`);
    for (const guide of find(".guides").children) guide.classList.toggle("shown", guide.dataset.layer === target.value);
  });
  activateSwipe(element, find(".swipe"));
}

function toggle(button) {
  const pressed = button.getAttribute("aria-pressed") !== "true";
  button.setAttribute("aria-pressed", pressed);
  return pressed;
}

function activateSwipe(stage, handle) {
  let split;
  const moveTo = (percent) => {
    split = clamp(percent, 0, 100);
    stage.style.setProperty("--split", `${split}%`);
    handle.setAttribute("aria-valuenow", Math.round(split));
  };
  moveTo(50);
  handle.addEventListener("pointerdown", (event) => {
    event.stopPropagation();
    handle.setPointerCapture(event.pointerId);
  });
  handle.addEventListener("pointermove", (event) => {
    const { left, width } = stage.getBoundingClientRect();
    if (handle.hasPointerCapture(event.pointerId)) moveTo((100 * (event.clientX - left)) / width);
  });
  handle.addEventListener("keydown", (event) => {
    const target = { ArrowLeft: split - 5, ArrowRight: split + 5, Home: 0, End: 100 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    moveTo(target);
  });
}

/** Single keys press the controls of whichever view is in the page, or in the dialog that `within` gives. */
export function listenForShortcuts(within = () => document) {
  const pressing = (selector, index = 0) => () => within().querySelectorAll(selector)[index]?.click();
  const tools = Object.entries(SHORTCUTS).map(([key, tool]) => [key, pressing(`[data-tool=${tool}]`)]);
  const layers = [..."123456789"].map((key) => [key, pressing(".layers input", key - 1)]);
  onKeys(Object.fromEntries([...tools, ...layers]), within);
}
