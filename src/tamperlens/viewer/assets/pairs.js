// Moves the divider between a reused picture and its earlier use, in pairs that are added later too.

export function listenForSwipes() {
  document.addEventListener("input", ({ target }) => {
    if (target.matches(".reuse [type=range]")) target.closest(".reuse").style.setProperty("--split", `${target.value}%`);
  });
}
