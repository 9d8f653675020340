// The gallery of a scan. Only one page of cards is ever in the document, however many rows there are.

import { clone, create, find, onKeys } from "tamperlens/dom";
import { listenForPairs } from "tamperlens/pairs";
import { Filters, Pager, paint } from "tamperlens/rows";
import { activateStage, listenForShortcuts } from "tamperlens/view";

const { records, stamp } = JSON.parse(find("#records").textContent);
const dialog = find("#detail");
const filters = new Filters(filter);
const pager = new Pager(turnTo);
let matches = records;
let opened = 0;

const loads = (src) => create("img", { src }).decode().then(() => true, () => false);
const whyNoPicture = ({ verdict, reason }) => (verdict === "error" ? reason : "The picture is in the scan’s folder.");

// A scan that changes the folder deletes the stamp. Its overlays may then belong to other results than these.
const isCurrent = !stamp || (await loads(stamp));
const linked = (record) => (isCurrent ? record.overlay : undefined);

function card(record, index) {
  const element = clone("#card");
  const image = element.querySelector("img");
  const src = record.preview ?? linked(record);
  paint(element, record);
  image.onerror = () => {
    image.hidden = true;
    element.querySelector(".cause").textContent = whyNoPicture(record);
  };
  if (src) image.src = src;
  else image.onerror();
  element.title = record.name;
  element.addEventListener("click", () => open(index));
  return element;
}

function turnTo(page) {
  const start = page * pager.size;
  const shown = matches.slice(start, start + pager.size);
  find("#cards").replaceChildren(...shown.map((record, index) => card(record, start + index)));
  pager.show(page, matches.length);
  find("main").scrollTop = 0;
}

function filter() {
  matches = filters.narrow(records);
  turnTo(0);
}

async function open(index) {
  const record = matches[index];
  if (!record) return;
  opened = index;
  dialog.querySelector(".pairs").replaceChildren();
  paint(dialog, record);
  dialog.querySelector(".reason").textContent = record.reason;
  dialog.querySelector(".pairs").innerHTML = record.pairs ?? ""; // escaped by its template
  const cells = ([label, value]) => [create("dt", { textContent: label }), create("dd", { textContent: value })];
  dialog.querySelector("dl").replaceChildren(...[["File", record.name], ...record.facts].flatMap(cells));
  dialog.querySelector(".hint").hidden = !record.command;
  dialog.querySelector(".hint code").textContent = record.command ?? "";
  if (!dialog.open) dialog.showModal();
  await showPicture(record);
}

async function showPicture(record) {
  const [old, workspace] = [dialog.querySelector(".workspace"), clone("#workspace")];
  const [width, height] = record.size ?? [1, 1];
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(workspace);
  activateStage(workspace, [width, height]);
  if (hadFocus) workspace.querySelector(".stage").focus();
  const href = linked(record) && (await loads(record.overlay)) ? record.overlay : record.preview;
  if (!href) return workspace.querySelector(".cause").append(whyNoPicture(record));
  for (const entry of Object.entries({ href, width, height })) workspace.querySelector("image").setAttribute(...entry);
}

// The list comes back at the photo that was last seen.
dialog.addEventListener("close", () => {
  const page = Math.floor(opened / pager.size);
  if (page !== pager.page) turnTo(page);
  find("#cards").children[opened % pager.size].focus();
});
dialog.addEventListener("click", ({ target }) => open(opened + Number(target.dataset.step)));
dialog.addEventListener("keydown", ({ key, target, defaultPrevented }) => {
  if (target.type !== "range" && !defaultPrevented) open(opened + { ArrowLeft: -1, ArrowRight: 1 }[key]);
});
onKeys({ j: () => open(opened + 1), k: () => open(opened - 1) }, () => dialog);
listenForShortcuts(() => dialog);
listenForPairs();
find("#outdated").hidden = isCurrent;
filter();
