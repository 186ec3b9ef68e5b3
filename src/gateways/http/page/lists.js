// The blacklist and the allow list.

import { get, send } from "./api.js";
import { agree, el, empty, pagedTable, route, searchForm, select, tabs, toast } from "./dom.js";
import { capital, day, defang, named } from "./words.js";

const LISTS = [["black", "Blacklist"], ["allow", "Allow list"]];
const ORIGINS = [["", "Any origin"], ["person", "Person"], ["detection", "Detection"], ["feed", "Feed"]];
const LIFETIMES = [["", "No expiry"], ["7", "7 days"], ["30", "30 days"], ["365", "A year"]];
const ABOUT = {
  black: ["URL, domain, IP address, mail address or SHA-256", "Mail that holds or comes from one of these is phishing; an entry from a detection only makes it suspicious."],
  allow: ["Mail address or domain", "Mail from these senders is clean, when it is proven to come from them."],
};

export async function lists({ list: wanted, add, text, origin }) {
  const list = wanted === "allow" ? "allow" : "black";
  const [placeholder, about] = ABOUT[list];

  async function submit(event) {
    event.preventDefault();
    const { value, reason, days } = Object.fromEntries(new FormData(event.target));
    const post = (force) => send("POST", `lists/${list}`, { value, reason, days: Number(days) || null, force });
    const entry = await post(false).catch(async (error) => {
      if (error.status !== 409) throw error;
      return (await agree("Blacklist it all the same?", `${error.message}.`, "Blacklist")) && post(true);
    });
    if (!entry) return;
    toast(`Added ${defang(entry.value)}`);
    history.replaceState(null, "", route("lists", { list, text, origin }));
    dispatchEvent(new Event("changed"));
  }

  function row(entry) {
    const remove = async () => {
      await send("DELETE", `lists/${list}/${entry.id}`);
      line.remove();
      toast(`Removed ${defang(entry.value)}`);
    };
    const source = entry.message ? el("a", { href: route("mail", { view: "all", id: entry.message }) }, capital(entry.origin)) : capital(entry.origin);
    const line = el("tr",
      el("td.long", el("code", defang(entry.value)), el("div.muted", entry.origin === "detection" ? named(entry.reason) : defang(entry.reason))),
      el("td", entry.scope === "url" ? "URL" : capital(entry.scope)),
      el("td", source),
      el("td.wide-only", day(entry.added)),
      el("td", entry.expires ? day(entry.expires) : "No expiry"),
      el("td", el("button.quiet", { onclick: remove }, "Remove")));
    return line;
  }

  const form = el("form.search", { onsubmit: submit },
    el("input", { name: "value", value: add, placeholder, "aria-label": placeholder, required: true, autocomplete: "off" }),
    el("input", { name: "reason", placeholder: "Reason", "aria-label": "Reason", autocomplete: "off" }),
    select("days", "Expiry", LIFETIMES),
    el("button.primary", list === "black" ? "Blacklist" : "Allow"));
  const load = (after) => get(`lists/${list}`, { text, origin, after });
  const node = el(
    "div.page",
    el("div.heading", el("h1", "Lists"), tabs(LISTS, list, (list) => route("lists", { list, add }))),
    el("div.card.stack", el("p.muted", about), form),
    searchForm("lists", { list, text, origin }, "Search this list", select("origin", "Origin", ORIGINS, origin)),
    await pagedTable(["Entry", "Scope", "Origin", "Added", "Expires", ""], load, row, empty("No entries")),
  );
  return { node };
}
