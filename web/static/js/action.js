// The action that goes with a reply. Every button that would run it says so, and asks for confirmation.

import { changed } from "./composer.js";
import { find, findAll, listen, on } from "./dom.js";

function showChosen() {
  const menu = find("[data-action]");
  if (!menu) return;
  if (menu.value) find(".action").hidden = false;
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

listen("written", showChosen);
on("input", "#action", showChosen);

on("click", "[data-add-action]", () => {
  const menu = find("[data-action]");
  find(".action").hidden = false;
  if (!menu.value && menu.options.length === 2) menu.selectedIndex = 1;
  showChosen();
  changed();
  (findAll("[data-tool]:enabled [name*='.']").find(({ value }) => !value) ?? menu).focus();
  find(".action").scrollIntoView({ block: "center" });
});

// The action may have run under another of the customer's addresses, whose history this page does not show.
listen("refused", ({ status }) => {
  if (status === 409) for (const tick of findAll("[data-repeat]")) tick.hidden = false;
});
