// The queue's keyboard cursor and selection, both of which survive live updates.

import { find, findAll, listen, on, repeat } from "./dom.js";
import { refresh } from "./pages.js";

const rows = () => findAll("[data-row]");
const boxes = () => findAll("[name=picked]");
const current = () => document.activeElement.closest("[data-row]");
let before = null;

function countPicked() {
  const bulk = find(".bulk");
  if (!bulk) return;
  const picked = boxes().filter((box) => box.checked).length;
  bulk.hidden = !picked;
  find("strong", bulk).textContent = `${picked} selected`;
}

function step(by) {
  const all = rows();
  const row = all[Math.max(all.indexOf(current()) + by, 0)];
  if (row) find("a", row).focus();
}

const MOVES = {
  down: () => step(1),
  up: () => step(-1),
  open: () => current() && find("a", current()).click(),
  pick: () => current() && find("input", current())?.click(),
  all() {
    const checked = !boxes().every((box) => box.checked);
    for (const box of boxes()) box.checked = checked;
    countPicked();
  },
};

on("click", "[data-move]", ({ dataset }) => MOVES[dataset.move]());
on("change", "[name=picked]", countPicked);

on("keydown", "[name=picked]", (_, event) => event.key === "Enter" && MOVES.open());

listen("arrived", () => {
  const last = rows().find(({ dataset }) => dataset.row === sessionStorage.lastTicket);
  if (last) find("a", last).focus();
  if (find("#queue")) sessionStorage.removeItem("lastTicket");
});

listen("patching", () => {
  const inView = (row) => row.getBoundingClientRect().top >= 0;
  const anchor = current() ?? (find("#main").scrollTop || scrollY ? rows().find(inView) : null);
  before = {
    cursor: current()?.dataset.row,
    index: rows().indexOf(current()),
    // These values include the revision, so a ticket that has changed since it was selected loses its selection.
    picked: new Set(boxes().filter((box) => box.checked).map((box) => box.value)),
    anchor: anchor?.dataset.row,
    top: anchor?.getBoundingClientRect().top,
  };
});

listen("patched", () => {
  const row = (id) => rows().find(({ dataset }) => dataset.row === id);
  for (const box of boxes()) box.checked = before.picked.has(box.value);
  const cursor = before.cursor && (row(before.cursor) ?? rows()[before.index] ?? rows().at(-1));
  if (cursor && !current()) find("a", cursor).focus({ preventScroll: true });
  const shift = row(before.anchor)?.getBoundingClientRect().top - before.top;
  if (shift) for (const scroller of [find("#main"), window]) scroller.scrollBy(0, shift);
  countPicked();
});

repeat(async () => {
  if (find("#queue")) await refresh();
  return 2000;
});
