// Two pictures to compare: moves the divider between them, and shows them large. It serves pairs that come later too.

import { create } from "tamperlens/dom";

export function listenForPairs() {
  document.addEventListener("input", ({ target }) => {
    if (target.matches(".reuse [type=range]")) target.closest(".reuse").style.setProperty("--split", `${target.value}%`);
  });
  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-tool=enlarge]")) enlarge(target.closest(".reuse, .change"));
  });
}

function enlarge(pair) {
  const dialog = create("dialog", { className: "enlarged", ariaLabel: "The two pictures", onclose: () => dialog.remove() });
  const close = create("button", { className: "primary", textContent: "Close", autofocus: true, onclick: () => dialog.close() });
  dialog.append(pair.cloneNode(true));
  dialog.querySelector("[data-tool=enlarge]").replaceWith(close);
  document.body.append(dialog);
  dialog.showModal();
}
