// The viewer: takes photos by drop, pick or paste, analyses them one at a time, and shows the chosen one.

import { offerArea } from "tamperlens/area";
import { listenForSwipes } from "tamperlens/pairs";
import { upload } from "tamperlens/upload";
import { activate, listenForShortcuts } from "tamperlens/view";

const find = (selector) => document.querySelector(selector);
const clone = (id) => document.importNode(find(id).content.firstElementChild, true);
const parseView = async (blob) =>
  new DOMParser().parseFromString(await blob.text(), "text/html").querySelector(".view");

// Each has its `file`, its `button` in the strip, and a `state`: waiting, working, done or failed.
// A finished view is kept as a Blob, which a browser can hold by the hundred.
const photos = [];
let current = null;
let busy = false;

function create(file, { page, part, member } = {}) {
  const name = [page && `Page ${page}`, part && `photo ${part}`, member, file.name].filter(Boolean).join(", ");
  const photo = { file, page, part, member, name, button: clone("#entry") };
  photo.button.querySelector("bdi").textContent = photo.button.title = name;
  photo.button.addEventListener("click", () => choose(photo));
  enqueue(photo);
  return photo;
}

/** Puts `added` at the end of the strip, or in the place of `replaced`. */
function insert(added, replaced) {
  const buttons = added.map(({ button }) => button);
  photos.splice(replaced ? photos.indexOf(replaced) : photos.length, 1, ...added);
  if (replaced) replaced.button.replaceWith(...buttons);
  else find("#photos").append(...buttons);
  find("#photos").hidden = photos.length < 2;
  find("#add").hidden = find("#save").hidden = false;
  if (!replaced || replaced === current) choose(added[0]);
}

function add(files) {
  if (files.length) insert([...files].map((file) => create(file)));
}

function enqueue(photo) {
  update(photo, { state: "waiting", label: "Waiting", share: undefined, verdict: "waiting" });
  queueMicrotask(work);
}

async function work() {
  if (busy) return;
  busy = true;
  let photo;
  while ((photo = [current, ...photos].find((candidate) => candidate?.state === "waiting"))) await analyse(photo);
  busy = false;
}

async function analyse(photo) {
  const { file, page, part, member, region } = photo;
  const model = find("#model").value;
  const { limitMb } = find("#picker").dataset;
  update(photo, { state: "working", label: "Sending", model });
  try {
    if (file.size > limitMb * 1e6) throw new Error(`The file is larger than this server’s limit of ${limitMb} MB.`);
    const onProgress = (label, share) => update(photo, { label, share });
    const answer = await upload("api/view", { file, model, page, part, member, region }, onProgress);
    if (answer.places) return insert(answer.places.map((place) => create(file, place)), photo);
    const html = new Blob([answer.html]);
    const view = await parseView(html);
    const src = view.querySelector("#preview").getAttribute("href");
    Object.assign(photo.button.querySelector("img"), { src, hidden: false });
    update(photo, { state: "done", html, label: view.dataset.label, verdict: view.dataset.verdict });
  } catch (error) {
    update(photo, { state: "failed", label: "Not analysed", verdict: "error", cause: error.message });
  }
  find("#announcer").textContent = `${photo.name}: ${photo.label}`;
  if (model !== find("#model").value) enqueue(photo);
}

function update(photo, changes) {
  Object.assign(photo, changes);
  photo.button.dataset.verdict = photo.verdict;
  photo.button.querySelector(".status use").setAttribute("href", `#icon-${photo.verdict}`);
  photo.button.querySelector(".status span").textContent = photo.label;
  if (photo === current) show(photo);
}

function choose(photo) {
  current?.button.removeAttribute("aria-current");
  current = photo;
  photo.button.setAttribute("aria-current", "true");
  photo.button.scrollIntoView({ block: "nearest", inline: "nearest" });
  show(photo);
}

async function show(photo) {
  find("#save").disabled = photo.state !== "done";
  const content = photo.state === "done" ? await parseView(photo.html) : describe(photo);
  const isView = content.matches(".view");
  if (photo !== current || (isView && photo.state !== "done")) return; // overtaken while parsing
  find("main").replaceChildren(content);
  find("main").scrollTop = 0;
  if (!isView) return;
  activate(content);
  offerArea(content, photo.region, (region) => enqueue(Object.assign(photo, { region })));
}

function describe({ state, name, label, share, cause }) {
  const content = clone(state === "failed" ? "#failed" : "#working");
  content.querySelector("bdi").textContent = name;
  if (state === "failed") content.querySelector(".cause").textContent = cause;
  else content.querySelector("h1").textContent = `${label}…`;
  if (state === "working" && share) content.querySelector("progress").value = share;
  return content;
}

// The server keeps nothing, so a report is a second upload.
async function saveReport({ target: button }) {
  const { file, model, page, part, member, region, name } = current;
  const status = find("#save-dialog .cause");
  button.disabled = true;
  try {
    const fields = { file, model, page, part, member, region, private: find("#private").checked };
    const { html } = await upload("api/report", fields, (label) => (status.textContent = `${label}…`));
    const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
    if (find("#save-dialog").open) {
      Object.assign(document.createElement("a"), { href, download: `${name}.report.html` }).click();
    }
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    find("#save-dialog").close();
  } catch (error) {
    status.textContent = error.message;
  }
  button.disabled = false;
}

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
find("#save").addEventListener("click", () => {
  find("#save-dialog .cause").textContent = "";
  find("#private").checked = false;
  find("#save-dialog").showModal();
});
find("#confirm-save").addEventListener("click", saveReport);
listenForShortcuts();
listenForSwipes();
find("main").append(clone("#welcome"));
