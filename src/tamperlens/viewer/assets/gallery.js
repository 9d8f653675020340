// The gallery of a scan. Only one page of cards is ever in the document, however many rows there are.

import { listenForSwipes } from "tamperlens/pairs";

const PAGE = 60;
const find = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");
const { records, labels } = JSON.parse(find("#records").textContent);
let matches = records;
let page = 0;
let opened = 0;

/** Writes a record into a card or the dialog, with the first of `pictures` that loads. */
function fill(element, record, pictures) {
  element.dataset.verdict = record.verdict;
  element.querySelector(".status use").setAttribute("href", `#icon-${record.verdict}`);
  element.querySelector(".status span").textContent = labels[record.verdict];
  element.querySelector(".status b").textContent = record.score?.toFixed(3) ?? "";
  const image = element.querySelector("img");
  const untried = pictures.filter(Boolean);
  image.onerror = () => {
    image.hidden = !untried.length;
    const cause = record.verdict === "error" ? record.reason : "The picture is in the scan’s folder.";
    element.querySelector(".cause").textContent = image.hidden ? cause : "";
    if (untried.length) image.src = untried.shift();
  };
  image.onerror();
}

function card(record, index) {
  const element = document.importNode(find("#card").content.firstElementChild, true);
  fill(element, record, [record.preview ?? record.overlay]);
  element.querySelector(".kinds").textContent = [...new Set(record.findings.map(([title]) => title))].join(" · ");
  element.querySelector("bdi").textContent = element.title = record.name;
  element.addEventListener("click", () => open(index));
  return element;
}

function turnTo(wanted) {
  const last = Math.max(Math.ceil(matches.length / PAGE) - 1, 0);
  page = Math.min(Math.max(wanted, 0), last);
  const start = page * PAGE;
  const shown = matches.slice(start, start + PAGE);
  find("#cards").replaceChildren(...shown.map((record, index) => card(record, start + index)));
  find("#range").textContent = shown.length
    ? `${count(start + 1)}–${count(start + shown.length)} of ${count(matches.length)}`
    : "Nothing matches";
  Object.assign(find("#page"), { value: page + 1, max: last + 1 });
  find("#previous").disabled = page === 0;
  find("#next").disabled = page === last;
  find("main").scrollTop = 0;
}

function filter() {
  const verdict = find("[name=verdict]:checked").value;
  const text = find("#search").value.trim().toLowerCase();
  matches = records.filter((one) => (!verdict || one.verdict === verdict) && one.name.toLowerCase().includes(text));
  turnTo(0);
}

function open(index) {
  const record = matches[index];
  if (!record) return;
  opened = index;
  const dialog = find("#detail");
  fill(dialog, record, [record.overlay, record.preview]);
  dialog.querySelector(".reason").textContent = record.reason;
  dialog.querySelector(".pairs").innerHTML = record.pairs ?? ""; // escaped by its template
  const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const rows = [["File", record.name], ...record.findings, ...record.facts];
  dialog.querySelector("dl").replaceChildren(...rows.flatMap(([label, value]) => [cell("dt", label), cell("dd", value)]));
  if (!dialog.open) dialog.showModal();
}

find(".filters").addEventListener("input", filter);
find("#previous").addEventListener("click", () => turnTo(page - 1));
find("#next").addEventListener("click", () => turnTo(page + 1));
find("#page").addEventListener("change", ({ target }) => turnTo(Math.floor(target.value) - 1));
find("#detail").addEventListener("click", ({ target }) => open(opened + Number(target.dataset.step)));
find("#detail").addEventListener("keydown", ({ key, target }) => {
  if (target.type !== "range") open(opened + { ArrowLeft: -1, ArrowRight: 1 }[key]);
});
listenForSwipes();
filter();
