// The panel under the open row: its decision, note and history, and the reviewer's name.

import { create, find, onKeys } from "tamperlens/dom";
import { requestJson } from "tamperlens/server";

const [panel, note, name] = ["#decision", "#note", "#reviewer"].map(find);
const buttons = [...document.querySelectorAll("[data-decide]")];
const when = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function signed({ label, reviewer, time, earlier }) {
  const parts = [create("b", { textContent: label }), ` by ${reviewer}, ${when.format(new Date(time))}`];
  return earlier ? [...parts, " ", create("mark", { textContent: "About an earlier file" })] : parts;
}

export class Panel {
  #row = null; // as the reviewer has seen it
  #overtaken = false;

  constructor({ onDecide, onNote }) {
    for (const button of buttons) {
      button.addEventListener("click", () => onDecide(button.dataset.decide));
      onKeys({ [button.getAttribute("aria-keyshortcuts")]: ({ repeat }) => repeat || !panel.offsetParent || button.click() });
    }
    onKeys({ n: () => note.focus() });
    for (const field of [note, name]) {
      field.addEventListener("keydown", (event) => {
        if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
        event.preventDefault();
        if (event.key === "Escape" && field === note) note.value = this.#savedNote;
        find("main").focus();
        onNote();
      });
    }
    name.value = localStorage.reviewer ?? "";
    name.addEventListener("input", () => (localStorage.reviewer = name.value));
    addEventListener("beforeunload", (event) => this.hasDraft && event.preventDefault());
  }

  get reviewer() {
    return name.value.trim();
  }

  get hasDraft() {
    return Boolean(this.#row) && note.value.trim() !== this.#savedNote;
  }

  get #savedNote() {
    return this.#row?.decision?.note ?? "";
  }

  offerName(offered) {
    if (localStorage.reviewer === undefined) name.value = offered;
  }

  /** A note that is being written stays while its row does. */
  show(row) {
    const draft = this.hasDraft && row?.id === this.#row.id ? note.value : null;
    [this.#row, this.#overtaken, panel.hidden] = [row, false, !row];
    if (!row) return;
    if (draft === null && note.value !== this.#savedNote) note.value = this.#savedNote;
    find("#standing").replaceChildren(...(row.decision ? signed(row.decision) : ["Undecided"]));
    find("#show-history").hidden = !row.history.length;
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.decide === row.state);
    const items = row.history.toReversed().map((entry) => {
      const item = create("li");
      item.append(...signed(entry), create("blockquote", { textContent: entry.note }));
      return item;
    });
    find("#history ol").replaceChildren(...items);
  }

  /** Another tab's decision is not taken in under a note that is being written: saving that must meet it first. */
  refresh(row) {
    if (!this.hasDraft || this.#overtaken) this.show(row);
  }

  /** Resolves to the row as it now is. */
  async send(state) {
    if (!this.reviewer) {
      name.focus();
      throw new Error("Not saved: give your name as the reviewer first.");
    }
    const { id, sha256, history } = this.#row;
    const typed = note.value;
    const body = { state, note: state === "undone" ? "" : typed.toWellFormed(), reviewer: this.reviewer, sha256, seen: history.length };
    try {
      const row = await requestJson(`api/rows/${id}/decision`, { body });
      if (note.value === typed) this.#row = null; // else the reviewer has typed on
      this.show(row);
      return row;
    } catch (error) {
      this.#overtaken = error.status === 409;
      throw error;
    }
  }
}
