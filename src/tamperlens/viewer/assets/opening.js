// Fetches the desk's pictures and views. The rows around the open one are fetched ahead, so the next is there at once.

import { parseView, present, presentFailure, presentWorking } from "tamperlens/bench";
import { clone } from "tamperlens/dom";
import { request, requestJson } from "tamperlens/server";

const PATIENCE = 60; // milliseconds before the stored picture stands in for the view
const FRESH = 10 * 60_000; // after this, the original's checksum is checked again
const views = new Map();
let turn = 0;

/** Changes when a scan replaces the row. */
export const keyOf = (row) => `${row?.id} ${row?.version}`;

function fetchView(row) {
  if (!(views.get(keyOf(row))?.time > Date.now() - FRESH)) {
    const attempt = new AbortController();
    const answer = requestJson(`api/rows/${row.id}/view`, { signal: attempt.signal }).then(({ html }) => parseView(html));
    const kept = { attempt, answer, time: Date.now() };
    answer.catch(() => (kept.time = 0));
    views.set(keyOf(row), kept);
  }
  return views.get(keyOf(row)).answer;
}

/** An `img` cannot send the token, so its picture is fetched for it. */
async function loadPicture(image, id, side) {
  const response = await request(`api/rows/${id}/picture?side=${side}`, { priority: "low" }).catch(() => null);
  if (response?.status !== 200) return;
  const src = URL.createObjectURL(await response.blob());
  Object.assign(image, { src, hidden: false, onload: () => URL.revokeObjectURL(src) });
}

const thumbnails = new IntersectionObserver((changes) => {
  for (const { target } of changes.filter((change) => change.isIntersecting)) {
    thumbnails.unobserve(target);
    loadPicture(target.querySelector("img"), target.dataset.id, 128);
  }
});

export function loadThumbnail(image, id) {
  image.parentElement.dataset.id = id;
  thumbnails.observe(image.parentElement);
}

export async function showRow(row, neighbours) {
  const mine = ++turn;
  const needed = [row, ...neighbours].map(keyOf);
  for (const [key, { attempt }] of views) if (!needed.includes(key) && views.delete(key)) attempt.abort();
  const standIn = setTimeout(() => {
    if (mine !== turn) return;
    const state = presentWorking(row.name, "Opening the original");
    loadPicture(state.appendChild(Object.assign(new Image(), { alt: "", hidden: true })), row.id, 1600);
  }, PATIENCE);
  try {
    if (row.verdict === "error") throw new Error(row.reason);
    const view = await fetchView(row);
    if (mine === turn) present(document.importNode(view, true));
  } catch (error) {
    if (mine === turn) presentFailure(row.name, error.message, row.verdict !== "error" && "This row could not be opened");
  }
  clearTimeout(standIn);
  for (const other of neighbours) if (mine === turn && other.verdict !== "error") await fetchView(other).catch(() => {});
}

export function clearView(heading, advice) {
  const content = clone("#empty");
  turn++;
  content.querySelector("h1").textContent = heading;
  content.querySelector("p").textContent = advice;
  present(content);
}
