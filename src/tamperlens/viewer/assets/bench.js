// The frame that the viewer and the review desk share: the list, the pane beside it, messages and saving.

import { clone, download, find, onPress, setUsable } from "tamperlens/dom";
import { listenForPairs } from "tamperlens/pairs";
import { activate, listenForShortcuts } from "tamperlens/view";

const [list, main, toggle] = ["#photos", "main", "#toggle-list"].map(find);
export const narrow = matchMedia("(max-width: 860px)"); // there, the list takes the place of the pane

export const announce = (text) => (find("#announcer").textContent = text);
export const parseView = (html) => new DOMParser().parseFromString(html, "text/html").querySelector(".view");

/** Without a message, takes the last one away. */
export function warn(message = "") {
  find("#trouble span").textContent = message;
  find("#trouble").hidden = !message;
}

export function showList(shown) {
  const hadFocus = find("#side").contains(document.activeElement);
  toggle.hidden = false;
  toggle.setAttribute("aria-expanded", document.body.classList.toggle("listing", shown));
  if (hadFocus && !shown) main.focus();
  if (shown) reveal();
}

export const reveal = () => list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });

/** An element for the list. `onOpen` is called when the user picks it. */
export function createEntry(onOpen) {
  const entry = clone("#entry");
  entry.querySelector(".open").addEventListener("click", () => {
    onOpen();
    if (narrow.matches) showList(false);
  });
  return entry;
}

/** Makes these the list's elements. Tab stops only at the `current` one, and the arrows go on from there. */
export function fillList(elements, current) {
  const focused = list.contains(document.activeElement) && document.activeElement;
  if (elements.length !== list.children.length || elements.some((one, at) => one !== list.children[at])) {
    list.replaceChildren(...elements);
  }
  const entries = elements.filter((one) => one.matches(".entry"));
  const stop = entries.includes(current) ? current : entries[0];
  for (const entry of entries) {
    entry.ariaCurrent = entry === current ? "true" : null;
    for (const control of entry.querySelectorAll("button, input")) control.tabIndex = entry === stop ? 0 : -1;
  }
  if (focused) (focused.isConnected ? focused : (stop?.querySelector(".open") ?? main)).focus({ preventScroll: true });
}

/** Puts a view or a state into the pane. The focus stays in the pane if it was there. */
export function present(content) {
  const hadFocus = main.contains(document.activeElement);
  main.replaceChildren(content);
  main.scrollTop = 0;
  if (content.matches(".view")) activate(content);
  if (hadFocus) main.focus({ preventScroll: true });
}

export function presentWorking(name, label, share) {
  const content = clone("#working");
  content.querySelector("bdi").textContent = name;
  content.querySelector("h1").textContent = `${label}…`;
  if (share) content.querySelector("progress").value = share;
  present(content);
  return content;
}

export function presentFailure(name, cause, heading) {
  const content = clone("#failed");
  if (heading) content.querySelector("h1").lastChild.replaceWith(heading);
  content.querySelector("bdi").textContent = name;
  content.querySelector(".cause").textContent = cause;
  present(content);
}

/** Short enough for any disk, at four bytes a letter. */
export const fileName = (stem, ending) => [...stem].slice(0, new Blob([stem]).size > 230 ? 55 : undefined).join("") + ending;

/** `make({ isPrivate, signal, onProgress })` resolves to a page's `html` and file `name`. Closing the dialog aborts it. */
export function offerSaving(make, onOpen) {
  const [dialog, confirm, status] = ["#save-dialog", "#confirm-save", "#save-dialog .cause"].map(find);
  const onProgress = (label) => (status.textContent = `${label}…`);
  let attempt;
  onPress(find("#save"), () => {
    attempt?.abort(); // the `close` event comes only with the next frame
    status.textContent = "";
    find("#private").checked = false;
    setUsable(confirm, true);
    onOpen?.();
    dialog.showModal();
  });
  dialog.addEventListener("close", () => dialog.open || attempt?.abort());
  onPress(confirm, async () => {
    const { signal } = (attempt = new AbortController());
    setUsable(confirm, false);
    try {
      const { html, name } = await make({ isPrivate: find("#private").checked, signal, onProgress });
      if (signal.aborted || !dialog.open) return;
      download(new Blob([html], { type: "text/html" }), name);
      dialog.close();
    } catch (error) {
      if (signal.aborted) return;
      status.textContent = error.message;
      setUsable(confirm, true);
    }
  });
}

list.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = [...list.querySelectorAll(".open")];
  const at = buttons.findIndex((button) => button.parentElement.contains(event.target));
  if (!step || at < 0) return;
  event.preventDefault();
  buttons[at + step]?.focus();
  if (!narrow.matches) buttons[at + step]?.click();
});
toggle.addEventListener("click", () => showList(!document.body.matches(".listing")));
find("#trouble button").addEventListener("click", () => {
  warn();
  main.focus();
});
for (const button of document.querySelectorAll("[data-dialog]")) {
  button.addEventListener("click", () => find(`#${button.dataset.dialog}`).showModal());
}
listenForShortcuts();
listenForPairs();
