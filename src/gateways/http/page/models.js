// The versions of the models: how each fared, and when it was active.

import { get, send } from "./api.js";
import { agree, el, table, toast } from "./dom.js";
import { capital, count, moment, named, number } from "./words.js";

const TONES = { active: "pass", ready: "none", refused: "soft_fail", outdated: "none", damaged: "fail" };
const REASONS = { rolled_back: "Restored by a rollback", label_withdrawn: "Restored after a label was withdrawn" };
const OBJECTIONS = {
  fails_guard: "It does worse on the guard set.",
  no_better: "It does no better on held-out labels.",
  could_be_chance: "Its gain on held-out labels could be chance.",
};

async function change(path, question, detail, verb) {
  if (!(await agree(question, detail, verb))) return;
  const { versions } = await send("POST", `models/${path}`);
  toast(`Version ${versions.find(({ state }) => state === "active").id} is active`);
  dispatchEvent(new Event("changed"));
}

export async function models() {
  const { versions } = await get("models");
  const isPaused = versions.flatMap(({ history }) => history).sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).at(-1)?.reason === "rolled_back";
  const rollBack = () => change("rollback", "Go back to the version before?", "The sidecar then promotes nothing until you promote a version.", "Roll back");
  const canRollBack = versions.some(({ id, state }) => id > 0 && state === "active");
  const node = el(
    "div.page.slim",
    el("div.heading", el("h1", "Models"), canRollBack && el("button", { onclick: rollBack }, "Roll back")),
    isPaused && el("p.note", "Since the rollback, the sidecar promotes nothing. Promote a version, even the active one, to let it go on."),
    versions.toReversed().map((version) => card(version, isPaused)),
    versions.length === 1 && el("p.muted", "Nothing has been learnt yet. ", el("code", "phishweir sidecar"), " makes new versions from your labels."),
  );
  return { node };
}

function card({ id, state, created, trial, history }, isPaused) {
  const objection = trial?.objection && (OBJECTIONS[trial.objection] ?? named(trial.objection));
  const promote = () => change(`${id}/promote`, `Judge mail with version ${id}?`, objection || "It takes effect within moments.", "Promote");
  const canPromote = ["ready", "refused"].includes(state) || (isPaused && state === "active");
  const origin = trial ? `Learnt from ${count(trial.labels, "label")}, ${moment(created)}` : id === 0 && "The base models, with nothing learnt";
  const event = ({ time, reason, by }) => el("li", `${REASONS[reason] ?? named(reason)} (${by})`, el("span.muted", ` · ${moment(time)}`));
  return el(
    "div.card.stack.version",
    el("div.line", el("h2", `Version ${id}`), el(`span.badge.${TONES[state]}`, capital(state)),
      canPromote && el("button.quiet", { onclick: promote }, "Promote")),
    el("p.muted", origin),
    trial && table(["Tried on", "Phishing missed", "False alarms"], el("tbody",
      comparison(`Held-out labels, against version ${trial.rival} (p = ${trial.chance.toFixed(3)})`, trial.held_out),
      comparison("Guard messages, against the base", trial.guard),
      comparison("Guard links, against the base", trial.guard_links))),
    objection && el("p.note", objection),
    history.length > 0 && el("ul.plain", history.toReversed().map(event)),
  );
}

function comparison(title, { phishing, genuine, before, after }) {
  const cell = (key, total) => el("td", `${number(before[key])} → `, el("b", number(after[key])), el("span.muted", ` of ${number(total)}`));
  return el("tr", el("td.long", title), cell("missed", phishing), cell("false_alarms", genuine));
}
