// A form's hidden field "shown" holds a digest of each value that it showed. See web/base/forms.py.

import { element, find } from "./dom.js";

export const shownBy = (form) => JSON.parse(form.elements.shown?.value ?? "{}");

export function amendShown(form, digests) {
  if (form.elements.shown) form.elements.shown.value = JSON.stringify({ ...shownBy(form), ...digests });
}

/**
 * After a save was refused because of a colleague's change, lets the user say whose values count, and saves again.
 * `changed` has the present digests of the fields in dispute. It is empty if the colleague removed the record.
 */
export function offerChoice(form, button, cause, changed) {
  const names = Object.keys(changed);
  const choice = (label, digests) => element("button", { type: "button", onclick: () => saveWith(digests) }, label);
  const choices = names.length
    ? [
        choice("Save mine instead", { ...shownBy(form), ...changed }),
        choice("Keep theirs, and save the rest", { ...shownBy(form), ...Object.fromEntries(names.map((name) => [name, null])) }),
      ]
    : [choice("Add it again", {})];
  const message = element("p", { className: "text" }, cause);
  const note = element("div", { className: "note bad", role: "alert", tabIndex: -1 }, element("div", { className: "stack" }, message, element("footer", {}, ...choices)));
  note.dataset.dispute = "";
  find("[data-dispute]")?.remove();
  // In a row of a list, the note takes a line of its own.
  note.style.width = "100%";
  (form.closest("li") ?? form).append(note);
  note.focus();

  /** The choice holds for this one save. */
  function saveWith(digests) {
    const before = form.elements.shown.value;
    note.remove();
    form.elements.shown.value = JSON.stringify(digests);
    form.requestSubmit(button?.form === form ? button : null);
    form.elements.shown.value = before;
  }
}
