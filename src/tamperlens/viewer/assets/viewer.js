// The viewer: takes photos by drop, pick or paste, analyses them one at a time, and shows the chosen one.

import { offerArea } from "tamperlens/area";
import * as bench from "tamperlens/bench";
import { clone, count, find, onKeys, setUsable } from "tamperlens/dom";
import { Filters, paint } from "tamperlens/rows";
import { upload } from "tamperlens/server";

// Each has its `file`, its `entry` in the list, and a `state`: waiting, working, done or failed. Its last `result` is
// kept until a new one has come, with the view as a Blob, which a browser can hold by the hundred.
const photos = [];
const filters = new Filters(list);
let current = null;
let listed = [];
let busy = false;
let workingModel = find("#model").value;

const isPending = ({ state }) => state === "waiting" || state === "working";

function create(file, { page, part, member } = {}) {
  const name = [file.name, member, page && `page ${page}`, part && `photo ${part}`].filter(Boolean).join(", ");
  const photo = { file, page, part, member, name, entry: bench.createEntry(() => choose(photo)) };
  photo.entry.querySelector(".open").title = name;
  Object.assign(photo.entry.querySelector(".action"), { ariaLabel: `Remove ${name}`, onclick: () => remove(photo) });
  enqueue(photo);
  return photo;
}

/** Puts `added` at the end of the list, or in the place of `replaced`. */
function insert(added, replaced) {
  const before = photos.length;
  photos.splice(replaced ? photos.indexOf(replaced) : before, 1, ...added);
  if (before < 2) bench.showList(photos.length > 1 && !bench.narrow.matches);
  choose(!replaced || replaced === current ? added[0] : current);
}

function add(files) {
  if (files.length) insert([...files].map((file) => create(file)));
}

function remove(photo) {
  const at = listed.indexOf(photo);
  photo.attempt?.abort();
  photos.splice(photos.indexOf(photo), 1);
  bench.announce(`Removed ${photo.name}`);
  if (!photos.length) bench.showList(false);
  choose(photo === current ? (listed[at + 1] ?? listed[at - 1] ?? photos[0]) : current);
}

function enqueue(photo) {
  update(photo, { state: "waiting", label: "Waiting", share: undefined, verdict: "waiting", kinds: [] });
  queueMicrotask(work);
}

async function work() {
  if (busy) return;
  busy = true;
  let photo;
  while ((photo = [current, ...photos].find((candidate) => candidate?.state === "waiting"))) {
    list();
    await analyse(photo);
  }
  busy = false;
  list();
}

async function analyse(photo) {
  const { file, page, part, member, region } = photo;
  const model = find("#model").value;
  const { limitMb } = find("#picker").dataset;
  const { signal } = (photo.attempt = new AbortController());
  update(photo, { state: "working", label: "Sending" });
  try {
    if (file.size > limitMb * 1e6) throw new Error(`The file is larger than this server’s limit of ${limitMb} MB.`);
    const onProgress = (label, share) => update(photo, { label, share });
    const answer = await upload("api/view", { file, model, page, part, member, region }, onProgress, signal);
    if (answer.places) return insert(answer.places.map((place) => create(file, place)), photo);
    const view = bench.parseView(answer.html);
    const { label, verdict, kinds } = view.dataset;
    const src = view.querySelector("#preview").getAttribute("href");
    Object.assign(photo.entry.querySelector("img"), { src, hidden: false });
    photo.result = { state: "done", html: new Blob([answer.html]), model, label, verdict, kinds: JSON.parse(kinds) };
    update(photo, photo.result);
    workingModel = model;
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 400 && model !== workingModel) return withdraw(model, error.message, photo);
    update(photo, { state: "failed", label: "Not analysed", verdict: "error", cause: error.message });
  }
  bench.announce(`${photo.name}: ${photo.label}`);
  if (model !== find("#model").value) enqueue(photo);
}

/** A model that turns out not to load costs no result. */
function withdraw(model, reason, photo) {
  const option = [...find("#model").options].find(({ value }) => value === model);
  Object.assign(option, { disabled: true, title: reason, textContent: `${model} · unavailable` });
  find("#model").value = workingModel;
  bench.warn(reason);
  enqueue(photo);
  for (const one of photos) if (isPending(one) && one.result?.model === workingModel) update(one, one.result);
}

function update(photo, changes) {
  paint(photo.entry, Object.assign(photo, changes));
  if (photo === current) show(photo);
}

function list() {
  const done = photos.length - photos.filter(isPending).length;
  const all = `${count(photos.length)} photo${photos.length === 1 ? "" : "s"}`;
  listed = filters.narrow(photos);
  bench.fillList(listed.map(({ entry }) => entry), current?.entry);
  find("#tally").textContent = done < photos.length ? `${count(done)} of ${all} analysed` : `${all}, kept only in this tab`;
  Object.assign(find(".tally progress"), { max: photos.length || 1, value: done, hidden: done === photos.length });
}

function choose(photo) {
  const changed = photo !== current;
  current = photo;
  find("#add").hidden = find("#save").hidden = find("#toggle-list").hidden = !photo;
  list();
  if (!changed) return;
  bench.reveal();
  if (photo) show(photo);
  else bench.present(clone("#welcome"));
}

async function show(photo) {
  const { state, name, html } = photo;
  setUsable(find("#save"), state === "done");
  if (state === "failed") return bench.presentFailure(name, photo.cause);
  if (state !== "done") return bench.presentWorking(name, photo.label, photo.share);
  const view = bench.parseView(await html.text());
  if (photo !== current || photo.state !== "done") return; // overtaken while reading
  bench.present(view);
  offerArea(view, photo.region, (region) => enqueue(Object.assign(photo, { region, result: null })));
}

function step(by) {
  const photo = listed[listed.indexOf(current) + by];
  if (photo) choose(photo);
}

// The server keeps nothing, so a report is a second upload.
bench.offerSaving(async ({ isPrivate, signal, onProgress }) => {
  const { file, model, page, part, member, region, name } = current;
  const fields = { file, model, page, part, member, region, private: isPrivate };
  const { html } = await upload("api/report", fields, onProgress, signal);
  return { html, name: bench.fileName(name, ".report.html") };
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-pick]")) find("#picker").click();
  if (target.closest("[data-retry]")) enqueue(current);
});
document.addEventListener("paste", (event) => add(event.clipboardData.files));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  find("#drop-hint").hidden = !event.dataTransfer.types.includes("Files");
});
document.addEventListener("dragleave", (event) => (find("#drop-hint").hidden ||= !event.relatedTarget));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  find("#drop-hint").hidden = true;
  add(event.dataTransfer.files);
});
find("#picker").addEventListener("change", ({ target }) => {
  add(target.files);
  target.value = "";
});
find("#model").addEventListener("change", () => photos.filter(({ state }) => state !== "working").forEach(enqueue));
addEventListener("beforeunload", (event) => photos.length && event.preventDefault());
onKeys({ j: () => step(1), k: () => step(-1), delete: () => current && remove(current) });
choose(undefined);
