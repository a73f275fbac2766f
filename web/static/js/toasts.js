import { element, find, findAll } from "./dom.js";

export function show(toast, seconds = toast.dataset.seconds) {
  // Only an offer to undo outlives the next toast.
  for (const older of findAll("#toasts .toast")) if (older !== toast && !find("form", older)) older.remove();
  // The newest comes first in the page, so that Z undoes the latest act.
  find("#toasts").prepend(toast);
  for (const older of findAll("#toasts .toast").slice(3)) older.remove();
  // A long message stays long enough to be read. A toast that offers an undo must end when the undo time does.
  setTimeout(() => toast.remove(), 1000 * (find("form", toast) ? seconds : Math.max(seconds, toast.textContent.trim().length / 12)));
  return toast;
}

/** Shows an error in the open dialog, or else as a toast, and returns its element. */
export function complain(...content) {
  const dialog = find("dialog[open]");
  if (!dialog) return show(element("div", { className: "toast bad", role: "alert" }, ...content), 12);
  find(".note.bad", dialog)?.remove();
  return find("header", dialog).insertAdjacentElement("afterend", element("p", { className: "note bad", role: "alert" }, ...content));
}
