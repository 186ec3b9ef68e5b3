// Logging in, and choosing the view. A view gives `{ node, keys, follow }`, the last two if it has them.

import { get, send } from "./api.js";
import { audit } from "./audit.js";
import { check } from "./check.js";
import { $, attempt, el, empty, fill, route } from "./dom.js";
import { lists } from "./lists.js";
import { mail } from "./mail.js";
import { models } from "./models.js";
import { overview } from "./overview.js";

const VIEWS = {
  mail: ["Mail", mail],
  overview: ["Overview", overview],
  lists: ["Lists", lists],
  check: ["Check", check],
  models: ["Models", models],
  audit: ["Audit", audit],
};

let shown = null;
let turn = 0;

async function show() {
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(VIEWS, path) ? path : "mail";
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const mine = ++turn;
  if (shown?.name === name && shown.follow?.(parameters)) return;
  shown = null;
  const link = ([key, [title]]) => el("a", { href: route(key), "aria-current": key === name && "page" }, title);
  fill($("nav"), Object.entries(VIEWS).map(link));
  document.title = `${VIEWS[name][0]} · phishweir`;
  const view = await VIEWS[name][1](parameters).catch((error) => ({ node: empty("That did not work", error.message) }));
  if (mine !== turn) return;
  shown = { name, ...view };
  fill($("main"), view.node);
}

function enter({ name, has_analysts }) {
  $("#login").hidden = Boolean(name);
  $("#top").hidden = !name;
  $("#no-users").hidden = has_analysts;
  fill($("#log-out"), "Log out", el("span.wide-only", ` ${name}`));
  fill($("main"));
  shown = null;
  turn++;
  if (name) show();
  else $("#login input").focus();
}

$("#login").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  fill($("#login-problem"));
  try {
    enter(await send("POST", "session", Object.fromEntries(new FormData(form))));
    form.reset();
  } catch (error) {
    fill($("#login-problem"), error.message);
    form.elements.password.select();
  }
});

const leave = () => enter({ name: null, has_analysts: true });
$("#log-out").addEventListener("click", () => attempt(() => send("DELETE", "session").then(leave)));
$("#show-keys").addEventListener("click", () => $("#keys").showModal());
addEventListener("loggedout", leave);
for (const event of ["hashchange", "changed"]) addEventListener(event, () => $("#login").hidden && show());

const KEYS = { "?": () => $("#keys").showModal(), "/": () => $("[type=search]")?.select() };

addEventListener("keydown", (event) => {
  if (!shown || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const act = shown.keys?.[event.key] ?? KEYS[event.key];
  // A key that is held down may move, but never act.
  if (!act || (event.repeat && !"jk".includes(event.key))) return;
  event.preventDefault();
  attempt(act);
});

attempt(async () => enter(await get("session")));
