// Small things that every page does to its document.

export const find = (selector) => document.querySelector(selector);
export const clone = (id) => document.importNode(find(id).content.firstElementChild, true);
export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const count = (number) => number.toLocaleString("en");

/** Unlike `disabled`, this leaves the keyboard's focus where it is. */
export const setUsable = (button, usable) => button.setAttribute("aria-disabled", !usable);

export function onPress(button, action) {
  button.addEventListener("click", (event) => button.getAttribute("aria-disabled") === "true" || action(event));
}

/** Runs `actions[key]` for a key that is pressed by itself, outside any text field, and not behind a dialog. */
export function onKeys(actions, within = () => document) {
  document.addEventListener("keydown", (event) => {
    const { key, target, ctrlKey, metaKey, altKey, defaultPrevented } = event;
    const typing = target.matches("textarea, input:not([type=radio], [type=checkbox], [type=range])");
    const action = actions[key.toLowerCase()];
    if (!action || typing || ctrlKey || metaKey || altKey || defaultPrevented) return;
    if (([...document.querySelectorAll("dialog[open]")].at(-1) ?? document) !== within()) return;
    event.preventDefault();
    action(event);
  });
}

export function download(content, name) {
  const href = URL.createObjectURL(content);
  create("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
