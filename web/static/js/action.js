// The action that goes with a reply. Whatever would run it says so, and asks first.

import { find, findAll, listen, on } from "./dom.js";

function showChosen() {
  const menu = find("[data-action]");
  if (!menu) return;
  for (const fields of findAll("[data-tool]")) fields.hidden = fields.disabled = fields.dataset.tool !== menu.value;
  const title = menu.selectedOptions[0].textContent;
  const values = findAll("[data-tool]:enabled [name*='.']").filter(({ value }) => value);
  const call = [title, ...values.map(({ name, value }) => `${name.slice(name.indexOf(".") + 1)}: ${value}`)].join("\n");
  for (const button of findAll("[data-acts]")) {
    if (menu.value) button.dataset.confirm = `Run this ${button.dataset.acts}?\n\n${call}`;
    else delete button.dataset.confirm;
  }
  const label = find("[data-send] [data-label]");
  label.textContent = menu.value ? `${title}, then send` : label.dataset.label;
}

for (const moment of ["arrived", "patched"]) listen(moment, showChosen);
on("input", "#action", showChosen);

on("click", "[data-add-action]", () => {
  const menu = find("[data-action]");
  find(".action").hidden = false;
  if (!menu.value && menu.options.length === 2) menu.selectedIndex = 1;
  showChosen();
  (findAll("[data-tool]:enabled [name*='.']").find(({ value }) => !value) ?? menu).focus();
  find(".action").scrollIntoView({ block: "center" });
});

// It may have been done under another of the customer's addresses, whose ledger this page does not show.
listen("refused", ({ status }) => {
  if (status === 409) for (const tick of findAll("[data-repeat]")) tick.hidden = false;
});
