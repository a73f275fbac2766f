// Reads a reply from the page as one value, and writes it back: its text, origin, files, action, category and
// recipient.

import { announce, find, findAll } from "./dom.js";

export const box = () => find("#decision textarea");
const files = () => findAll("#files [name=files]");
// The checkbox that allows a repeat is left out, because an admin must tick it each time.
const actionFields = () => findAll("#action :is(select, input):not([type=checkbox])");
const recipients = () => findAll("#destination [name=to]");

function gather(valueOf, isTicked, origin) {
  const tool = find("[data-action]") && valueOf(find("[data-action]"));
  const chosen = tool ? actionFields().filter(({ name }) => name === "tool" || name.startsWith(`${tool}.`)) : [];
  const category = find("#side [data-category]");
  return {
    text: valueOf(box()),
    origin,
    files: Object.fromEntries(files().filter(isTicked).map(({ value, dataset }) => [value, dataset.name])),
    action: Object.fromEntries(chosen.map((field) => [field.name, valueOf(field)])),
    // These two are undefined while the page offers no choice.
    category: category ? valueOf(category) : undefined,
    to: recipients().length ? (recipients().find(isTicked)?.value ?? "") : undefined,
  };
}

const defaultOf = (field) => field.defaultValue ?? find("option[selected]", field)?.value ?? "";

/** The reply as it now stands on the page. */
export const read = () => gather((field) => field.value, (tick) => tick.checked, find("#decision [name=origin]").value);
/** The reply as the server rendered it. */
export const drafted = () => gather(defaultOf, (tick) => tick.defaultChecked, find("#draft-state").dataset.origin);

/** Shows the reply, and returns the names of the parts that the page can no longer offer. */
export function write(reply) {
  if (box().value !== reply.text) box().value = reply.text;
  find("#decision [name=origin]").value = reply.origin;
  for (const tick of files()) tick.checked = tick.value in reply.files;
  for (const field of actionFields()) {
    const value = reply.action[field.name] ?? (field.name === "tool" ? "" : defaultOf(field));
    if (field.value !== value) field.value = value;
  }
  for (const select of findAll("[data-category]")) {
    select.value = reply.category;
    if (select.selectedIndex < 0) select.value = defaultOf(select);
  }
  for (const tick of recipients()) tick.checked = tick.value === reply.to;
  announce("written");
  const now = read();
  const lost = Object.keys(reply.files).filter((id) => !(id in now.files)).map((id) => reply.files[id]);
  return reply.action.tool === now.action.tool ? lost : [...lost, `The action ${reply.action.tool}`];
}
