import "./action.js";
import "./keys.js";
import "./queue.js";
import "./ticket.js";
import { find, findAll, listen, on, repeat } from "./dom.js";
import { arrive, refresh } from "./pages.js";
import { show } from "./toasts.js";

on("mouseover", "time", (time) => (time.title = new Date(time.dateTime).toLocaleString()));
for (const toast of findAll(".toast")) show(toast);
arrive();

// When a reply has come back, remove the toast that says it is on its way.
listen("patched", () => {
  for (const { dataset } of findAll("[data-unsent]")) find(`.toast[data-ticket="${dataset.unsent}"]`)?.remove();
});

repeat(async () => {
  if (find("[data-running]")) await refresh();
  return 700;
});
