// Who did what.

import { get } from "./api.js";
import { el, empty, pagedTable, route, searchForm } from "./dom.js";
import { defang, moment, named } from "./words.js";

export async function audit({ text }) {
  const row = ({ time, by, deed, message, detail }) =>
    el("tr",
      el("td", moment(time)),
      el("td", by.name),
      el("td", named(deed)),
      el("td", message && el("a", { href: route("mail", { view: "all", id: message }) }, el("code", message))),
      el("td.long", defang(detail)));
  const load = (after) => get("audit", { text, after });
  const node = el(
    "div.page",
    el("div.heading", el("h1", "Audit trail")),
    searchForm("audit", { text }, "Name, deed or message id"),
    await pagedTable(["When", "Who", "What", "Message", "Detail"], load, row, empty("No entries")),
  );
  return { node };
}
