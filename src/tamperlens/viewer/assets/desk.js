// The review desk: a page of the server's queue, the open row, and the steps that a reviewer takes through them.

import * as bench from "tamperlens/bench";
import { Panel } from "tamperlens/decision";
import { clone, count, find, onKeys, onPress } from "tamperlens/dom";
import { offerExports, ticks } from "tamperlens/exports";
import { clearView, keyOf, loadThumbnail, showRow } from "tamperlens/opening";
import { Filters, Pager, paint } from "tamperlens/rows";
import { requestJson } from "tamperlens/server";

const POLL = 2000;
const filters = new Filters(refilter);
const pager = new Pager((page) => act(() => load({ page })));
const panel = new Panel({ onDecide: (state) => act(() => decide(state)), onNote: () => act(saveNote) });
const decidedHere = []; // row ids, for undo
let queue = { rows: [], page: 0, total: 0 }; // the server's last answer
let elements = new Map(); // by row id
let current = null;
let place = 0; // where the open row stands in the page, or stood before a filter took it away
let beside = "";
let steps = Promise.resolve();
let filtering = false;
let offline = false;

const wanted = () => ({ ...filters.values, beside, grouped: find("#grouped").checked });

/** Steps run in turn, so that quick keys do just what slow ones would. */
function act(step) {
  steps = steps.then(step).catch((error) => bench.warn(error.message));
}

/** Without a `page`, that of the open row. */
async function load(query = { page: queue.page }) {
  const parameters = new URLSearchParams({ ...wanted(), current: current?.id ?? "", ...query });
  const answer = await requestJson(`api/queue?${parameters}`);
  if (answer.rows && answer.page !== queue.page) [find("#photos").scrollTop, place] = [0, 0];
  queue = { ...queue, ...answer };
  drawTally();
  if (!answer.rows) return;
  filters.show(queue.counts);
  pager.show(queue.page, queue.total);
  panel.offerName(queue.reviewer);
  if (answer.current && keyOf(answer.current) === keyOf(current)) panel.refresh((current = answer.current));
  else show(answer.current ?? (current ? null : firstToReview()));
  drawList();
}

const firstToReview = () => queue.rows.find(({ decisions }) => decisions.includes("to_review")) ?? queue.rows[0];

function refilter() {
  if (filtering) return; // one is waiting, and will read the newest values
  filtering = true;
  act(async () => {
    filtering = false;
    await load({ page: 0 });
    [find("#photos").scrollTop, place] = [0, Math.max(indexOf(current), 0)];
    remember();
  });
}

const indexOf = (row) => queue.rows.findIndex(({ id }) => id === row?.id);

function drawTally() {
  const { all, growing, damaged, name } = queue;
  const [flagged, open, deferred] = [all.flagged ?? 0, all.to_review ?? 0, all.deferred ?? 0];
  const remarks = [
    `${count(all[""] ?? 0)} scanned`,
    all.confirmed && `${count(all.confirmed)} confirmed`,
    deferred && `${count(deferred)} deferred`,
    growing && "new rows are arriving",
    damaged && `${count(damaged)} damaged lines left out: run the scan again`,
  ];
  find("#results-name").textContent = name;
  find("#tally").textContent = !flagged
    ? "Nothing is flagged"
    : `${open ? count(open) : "None"} of ${count(flagged)} flagged left to review`;
  find("#remarks").textContent = remarks.filter(Boolean).join(" · ");
  Object.assign(find(".tally progress"), { max: flagged || 1, value: flagged - open });
}

function drawList() {
  const grouped = find("#grouped").checked || beside;
  const earlier = elements;
  elements = new Map();
  const keep = (key, create) => elements.set(key, earlier.get(key) ?? create()).get(key);
  const children = queue.rows.flatMap((row, at) => {
    const entry = keep(keyOf(row), () => createEntry(row));
    paint(entry, grouped && row.folder ? { ...row, name: row.name.slice(row.folder.length + 1) } : row);
    entry.querySelector("input").checked = ticks.has(row.id);
    const heads = grouped && row.folder !== queue.rows[at - 1]?.folder;
    return heads ? [keep(row.id, () => createHeading(row)), entry] : entry;
  });
  bench.fillList(children, elements.get(keyOf(current)));
  if (indexOf(current) >= 0) place = indexOf(current);
  find("#all-folders").hidden = !beside;
}

function createEntry({ id, name }) {
  const entry = bench.createEntry(() => act(() => open(queue.rows.find((row) => row.id === id))));
  entry.querySelector(".open").title = name;
  Object.assign(entry.querySelector("input"), { ariaLabel: `Tick ${name}`, onchange: () => ticks.toggle(id) });
  loadThumbnail(entry.querySelector("img"), id);
  return entry;
}

function createHeading({ id, folder }) {
  const heading = clone("#folder");
  heading.querySelector("bdi").textContent = folder || "No folder";
  heading.addEventListener("click", () => refilter((beside = id)));
  return heading;
}

function show(row) {
  current = row ?? null;
  panel.show(current);
  remember();
  if (!row && queue.all[""]) return clearView("No photo is open", "Choose one in the list, or change its filters.");
  if (!row) return clearView("No rows yet", "They appear in the list as the scan adds them.");
  const at = indexOf(row);
  showRow(row, at < 0 ? [] : [queue.rows[at + 1], queue.rows[at + 2], queue.rows[at - 1]].filter(Boolean));
}

async function open(row) {
  if (!row || row.id === current?.id) return;
  await saveNote();
  show(row);
  drawList();
  bench.reveal();
}

/** For a row that may be on another page, or outside the filters. */
async function openById(id) {
  await saveNote();
  await load({ current: id });
  bench.reveal();
}

async function step(by) {
  await saveNote();
  const at = indexOf(current) < 0 ? place + Math.min(by, 0) : place + by;
  if (queue.rows[at]) return open(queue.rows[at]);
  if (pager.page === (by > 0 ? pager.last : 0)) return bench.announce("That is the end of the list.");
  await load({ page: pager.page + by });
  await open(queue.rows.at(by > 0 ? 0 : -1));
}

/** With a `next` row, goes there without waiting for the list. */
async function send(state, next) {
  try {
    const { id, name, standing, history } = await panel.send(state);
    if (state !== "undone") decidedHere.push({ id, standing });
    bench.warn();
    bench.announce(`${history.at(-1).label}: ${name}`);
    if (next) show(next);
  } finally {
    await load().catch(() => {});
  }
}

const saveNote = () => panel.hasDraft && send(current.state);

async function decide(state) {
  if (!current) return;
  const next = indexOf(current) < 0 ? undefined : queue.rows[indexOf(current) + 1];
  await send(state, next);
  if (next) bench.reveal();
  else await step(1);
}

/** Takes back this tab's last decision, and goes to its row; with none left, that of the open row. */
async function undo() {
  await saveNote();
  const last = decidedHere.pop();
  if (last && last.id !== current?.id) await openById(last.id);
  if (!current || (last && last.id !== current.id)) return;
  if (last && current.standing !== last.standing) throw new Error("Not undone: this row has been decided again since.");
  await send("undone");
}

/** The address holds the open row and the filters, so a reload or a link comes back to them. */
function remember() {
  const kept = Object.entries({ row: current?.id, ...wanted() }).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(kept)}`);
}

function restore() {
  const { row, grouped, ...kept } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  [filters.values, beside, find("#grouped").checked] = [kept, kept.beside ?? "", Boolean(grouped)];
  act(() => openById(row ?? ""));
}

function poll() {
  if (document.hidden) return setTimeout(poll, POLL);
  act(async () => {
    try {
      await load({ page: queue.page, known: queue.revision ?? "" });
      if (offline) bench.warn();
      offline = false;
    } catch (error) {
      bench.warn(error.message);
      offline = true;
    }
    setTimeout(poll, POLL);
  });
}

for (const button of document.querySelectorAll("[data-step]")) {
  onPress(button, () => act(() => step(Number(button.dataset.step))));
}
onPress(find("#undo"), () => act(undo));
find("#grouped").addEventListener("change", refilter);
find("#all-folders").addEventListener("click", () => {
  refilter((beside = ""));
  find("#grouped").focus();
});
document.addEventListener("click", ({ target }) => {
  const { row } = target.closest("[data-row]")?.dataset ?? {};
  if (!row) return;
  target.closest("dialog")?.close();
  act(() => openById(row));
});
addEventListener("hashchange", restore);
ticks.onChange = drawList;
onKeys({
  j: () => act(() => step(1)),
  k: () => act(() => step(-1)),
  u: ({ repeat }) => repeat || act(undo),
  t: () => act(() => current && ticks.toggle(current.id)),
  "?": () => find("#help").click(),
});
offerExports(() => ({ queue, current, filter: wanted(), reviewer: panel.reviewer }), () => (act(saveNote), steps));
bench.showList(!(bench.narrow.matches && location.hash.includes("row=")));
restore();
setTimeout(poll, POLL);
