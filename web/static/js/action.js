// The action that goes with a reply. Whatever would run it says so, and asks first.

import "./composer.js"; // first, so that it has taken the text when the action follows
import { find, findAll, listen, on } from "./dom.js";
import { forget, keep, recall } from "./kept.js";

const ticket = () => find("#ticket").dataset.id;
// Not the tick that allows a repeat, which an admin must give each time.
const fields = () => findAll("#action :is(select, input):not([type=checkbox])");

function remember() {
  if (!find("[data-action]")) return;
  const values = Object.fromEntries(fields().map(({ name, value }) => [name, value]));
  keep(`action ${ticket()}`, { values, stamp: find("#action").dataset.stamp });
}

/** Typed words may announce an action, so the two stay together through a reload or a newer draft. */
function restore() {
  const menu = find("[data-action]");
  if (!menu) return;
  const kept = recall(`action ${ticket()}`);
  const applies = kept && (kept.stamp === find("#action").dataset.stamp || typeof recall(ticket())?.text === "string");
  for (const field of fields()) {
    const proposed = field.defaultValue ?? find("option[selected]", field)?.value ?? "";
    field.value = (applies ? kept.values[field.name] : null) ?? proposed;
  }
  if (menu.value) find(".action").hidden = false;
  showChosen();
}

function showChosen() {
  const menu = find("[data-action]");
  if (!menu) return;
  for (const group of findAll("[data-tool]")) group.hidden = group.disabled = group.dataset.tool !== menu.value;
  const title = menu.selectedOptions[0]?.textContent;
  const values = findAll("[data-tool]:enabled [name*='.']").filter(({ value }) => value);
  const call = [title, ...values.map(({ name, value }) => `${name.slice(name.indexOf(".") + 1)}: ${value}`)].join("\n");
  for (const button of findAll("[data-acts]")) {
    if (menu.value) button.dataset.confirm = `Run this ${button.dataset.acts}?\n\n${call}`;
    else delete button.dataset.confirm;
  }
  const label = find("[data-send] [data-label]");
  label.textContent = menu.value ? `${title}, then send` : label.dataset.label;
}

for (const moment of ["arrived", "patched"]) listen(moment, restore);
on("click", "[data-swap]", restore);
on("input", "#action", showChosen);
on("input", "#decision", remember);
listen("submitted", ({ form, button }) => {
  if (form.id === "decision" && ("acts" in button.dataset || !("keepsText" in button.dataset))) forget(`action ${ticket()}`);
});

on("click", "[data-add-action]", () => {
  const menu = find("[data-action]");
  find(".action").hidden = false;
  if (!menu.value && menu.options.length === 2) menu.selectedIndex = 1;
  showChosen();
  remember();
  (findAll("[data-tool]:enabled [name*='.']").find(({ value }) => !value) ?? menu).focus();
  find(".action").scrollIntoView({ block: "center" });
});

// It may have been done under another of the customer's addresses, whose ledger this page does not show.
listen("refused", ({ status }) => {
  if (status === 409) for (const tick of findAll("[data-repeat]")) tick.hidden = false;
});
