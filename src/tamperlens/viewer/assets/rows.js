// What every list of photos has: how a row is written, its filters, and its pages.

import { count, create, find, onKeys, onPress, setUsable } from "tamperlens/dom";

const words = JSON.parse(find("#words").textContent);
const FACETS = { verdict: (row) => [row.verdict], kind: (row) => row.kinds, decision: (row) => row.decisions };
const searchable = (text) => text.normalize("NFC").toLowerCase(); // a Mac stores é as e and an accent

function kindTitle(kind) {
  return words.kind[kind] ?? kind.replaceAll("_", " ").replace(/^./, (letter) => letter.toUpperCase());
}

/** Writes a row into whichever of these parts the element has. */
export function paint(element, row) {
  const weak = row.verdict === "inconclusive" ? words.weak : {};
  const texts = {
    ".status span": row.label ?? words.verdict[row.verdict],
    ".path bdi": row.name,
    ".kinds": (row.kinds ?? []).map((kind) => weak[kind] ?? kindTitle(kind)).join(" · "),
    ".decided": row.decided ?? "",
    ".score": row.score?.toFixed(3) ?? "",
  };
  for (const [selector, text] of Object.entries(texts)) element.querySelector(selector)?.replaceChildren(text);
  element.querySelector(".status use").setAttribute("href", `#icon-${row.verdict}`);
  Object.assign(element.dataset, { verdict: row.verdict, decided: row.decisions?.[0] ?? "" });
}

export class Filters {
  #form = find(".filters");

  constructor(onChange) {
    this.#form.addEventListener("input", onChange);
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      find(".entry .open, .card")?.focus();
    });
    onKeys({ "/": () => this.#form.search.select() || this.#form.search.focus() });
  }

  get values() {
    return Object.fromEntries(new FormData(this.#form));
  }

  set values({ search = "", verdict = "", kind = "", decision = "" }) {
    for (const [name, value] of Object.entries({ kind, decision })) this.#option(name, value);
    for (const [name, value] of Object.entries({ search, kind, decision })) this.#form[name].value = value;
    for (const radio of this.#form.verdict) radio.checked = radio.value === verdict;
  }

  /** `counts[facet][value]` is how many rows that choice would give. */
  show(counts) {
    for (const radio of this.#form.verdict) {
      const number = counts.verdict[radio.value] ?? 0;
      radio.parentElement.hidden &&= !number && !radio.checked; // once there it stays, so that nothing jumps
      radio.parentElement.querySelector("b").textContent = count(number);
    }
    const known = [...this.#form.kind.options].map(({ value }) => value);
    const kinds = new Set([...known, ...Object.keys(counts.kind).sort()].filter(Boolean));
    const titles = { kind: [...kinds].map((kind) => [kind, kindTitle(kind)]), decision: words.decision };
    for (const [name, choices] of Object.entries(titles)) {
      for (const [value, title] of choices) {
        this.#option(name, value).textContent = `${title} (${count(counts[name][value] ?? 0)})`;
      }
    }
  }

  /** For rows that the page itself holds: shows their counts, and gives those that pass. */
  narrow(rows) {
    const wanted = this.values;
    const text = searchable(wanted.search.trim());
    const counts = { verdict: {}, kind: {}, decision: {} };
    const facets = Object.entries(FACETS);
    const passing = rows.filter((row) => {
      if (text && !(row.searchable ??= searchable(row.name)).includes(text)) return false;
      const failed = facets.filter(([name, of]) => wanted[name] && !of(row)?.includes(wanted[name]));
      for (const [name, of] of failed.length ? failed.slice(0, 2 - failed.length) : facets) {
        for (const value of ["", ...(of(row) ?? [])]) counts[name][value] = (counts[name][value] ?? 0) + 1;
      }
      return !failed.length;
    });
    this.show(counts);
    return passing;
  }

  #option(name, value) {
    const select = this.#form[name];
    return [...select.options].find((one) => one.value === value) ?? select.appendChild(create("option", { value }));
  }
}

export class Pager {
  size = Number(find(".pager").dataset.rows);
  page = 0;
  last = 0;

  constructor(onTurn) {
    const turn = (page) => onTurn(Math.min(Math.max(page, 0), this.last));
    onPress(find("#previous"), () => turn(this.page - 1));
    onPress(find("#next"), () => turn(this.page + 1));
    find("#page").addEventListener("change", ({ target }) => turn(Math.floor(target.value) - 1));
  }

  show(page, total) {
    const [start, end] = [page * this.size, Math.min((page + 1) * this.size, total)];
    const range = total ? `${count(start + 1)}–${count(end)} of ${count(total)}` : "Nothing matches";
    Object.assign(this, { page, last: Math.max(Math.ceil(total / this.size) - 1, 0) });
    if (find("#range").textContent !== range) find("#range").textContent = range;
    Object.assign(find("#page"), { value: page + 1, max: this.last + 1 });
    setUsable(find("#previous"), page > 0);
    setUsable(find("#next"), page < this.last);
  }
}
