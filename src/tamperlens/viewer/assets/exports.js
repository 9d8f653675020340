// What the desk hands on: the listed rows as CSV, and the chosen rows as a case report.

import { fileName, offerSaving, warn } from "tamperlens/bench";
import { count, download, find } from "tamperlens/dom";
import { request, requestJson } from "tamperlens/server";

const ticked = new Set(JSON.parse(sessionStorage.ticked ?? "[]"));

/** The rows that are ticked for the case report. They last as long as the tab. */
export const ticks = {
  onChange() {},
  has: (id) => ticked.has(id),
  toggle(id) {
    if (!ticked.delete(id)) ticked.add(id);
    keepTicks();
  },
};

function keepTicks() {
  sessionStorage.ticked = JSON.stringify([...ticked]);
  Object.assign(find("#untick"), { hidden: !ticked.size, textContent: `Untick ${count(ticked.size)}` });
  ticks.onChange();
}

/** `state()` gives the desk's `queue`, `current` row, `filter` and `reviewer`; `settled()` waits for what it is saving. */
export function offerExports(state, settled) {
  const radios = [...document.querySelectorAll("[name=scope]")];
  const scopes = ({ queue, current, filter } = state()) => ({
    ticked: [ticked.size, { ids: [...ticked] }],
    confirmed: [queue.all?.confirmed ?? 0, { filter: { decision: "confirmed", grouped: filter.grouped } }],
    listed: [queue.total, { filter }],
    current: [current ? 1 : 0, { ids: [current?.id] }],
  });

  function offerScopes() {
    for (const radio of radios) {
      const [rows] = scopes()[radio.value];
      radio.disabled = !rows || rows > Number(find("#scope").dataset.most);
      radio.parentElement.querySelector("b").textContent = count(rows);
    }
    (radios.find(({ disabled }) => !disabled) ?? radios[0]).checked = true;
  }

  offerSaving(async ({ isPrivate, signal, onProgress }) => {
    await settled();
    const [rows, chosen] = scopes()[radios.find(({ checked }) => checked).value];
    const title = find("#case-title").value.trim();
    onProgress(`Opening ${count(rows)} photo${rows === 1 ? "" : "s"}`);
    const body = { ...chosen, title, reviewer: state().reviewer, private: isPrivate };
    const { html } = await requestJson("api/case", { body, signal });
    return { html, name: fileName(title || state().queue.name, ".case.html") };
  }, offerScopes);

  find("#table").addEventListener("click", async () => {
    try {
      await settled();
      const response = await request(`api/queue.csv?${new URLSearchParams(state().filter)}`);
      download(await response.blob(), fileName(state().queue.name, ".queue.csv"));
    } catch (error) {
      warn(error.message);
    }
  });
  find("#untick").addEventListener("click", () => {
    ticked.clear();
    keepTicks();
    find("#grouped").focus();
  });
  keepTicks();
}
