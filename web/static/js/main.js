import "./keys.js";
import "./queue.js";
import "./ticket.js";
import { findAll, on } from "./dom.js";
import { arrive } from "./pages.js";
import { show } from "./toasts.js";

on("mouseover", "time", (time) => (time.title = new Date(time.dateTime).toLocaleString()));
for (const toast of findAll(".toast")) show(toast);
arrive();
