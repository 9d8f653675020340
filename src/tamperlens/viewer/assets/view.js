// Brings the view of one analysis to life. The server has already written all of its text.

import { Stage, clamp } from "tamperlens/stage";

const SHORTCUTS = { "+": "in", "=": "in", "-": "out", 0: "fit", c: "compare", o: "marks" };

export function activate(view) {
  const find = (selector) => view.querySelector(selector);
  const element = find(".stage");
  const findings = view.querySelectorAll(".findings button");
  const press = (chosen) => findings.forEach((button) => button.setAttribute("aria-pressed", button === chosen));
  const stage = new Stage(element, [Number(view.dataset.width), Number(view.dataset.height)], (scale, fitted) => {
    find(".zoom output").value = `${Math.round(100 * scale)}%`;
    if (fitted) press(null);
  });

  const tools = {
    in: () => stage.zoom(1.6),
    out: () => stage.zoom(1 / 1.6),
    fit: () => stage.fit(),
    compare: (button) => (find(".swipe").hidden = !element.classList.toggle("comparing", toggle(button))),
    marks: (button) => element.classList.toggle("unmarked", !toggle(button)),
  };
  for (const button of view.querySelectorAll("[data-tool]")) {
    button.addEventListener("click", () => tools[button.dataset.tool](button));
  }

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

/** Single keys press the controls of whichever view is in the page. */
export function listenForShortcuts() {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog, select")) return;
    const tool = document.querySelector(`[data-tool="${SHORTCUTS[event.key.toLowerCase()]}"]`);
    (tool ?? document.querySelectorAll(".layers input")[event.key - 1])?.click();
  });
}
