// Verdicts over time, and what the flagged mail had in common.

import { get } from "./api.js";
import { el, route, section, tabs } from "./dom.js";
import { capital, named, number, size } from "./words.js";

const PERIODS = [["1", "24 hours"], ["7", "7 days"], ["30", "30 days"]];
const HOUR = 36e5;
const sum = (counts, verdicts = Object.keys(counts)) => verdicts.reduce((total, it) => total + (counts[it] ?? 0), 0);

export async function overview(parameters) {
  const days = PERIODS.find(([key]) => key === parameters.days)?.[0] ?? "7";
  const [step, length, steps] = days === "1" ? ["hour", HOUR, 24] : ["day", 24 * HOUR, Number(days)];
  const first = (Math.floor(Date.now() / length) - steps + 1) * length;
  const [summary, backlog] = await Promise.all([get("summary", { since: new Date(first).toISOString(), step }), get("backlog")]);

  const names = new Map(await Promise.all(summary.brands.map(async ([brand]) => [brand, await spelling(brand)])));
  const counted = new Map(Object.entries(summary.steps).map(([start, counts]) => [Date.parse(start), counts]));
  const style = step === "hour" ? { hour: "numeric" } : { month: "short", day: "numeric", timeZone: "UTC" };
  const columns = Array.from({ length: steps }, (_, index) => first + index * length).map((start) => ({
    name: new Date(start).toLocaleString([], style),
    counts: counted.get(start) ?? {},
  }));
  const found = (filters) => route("mail", { view: "all", days, ...filters });
  const { total, cleared, confirmed } = summary;
  const tile = (kind, title, value, href, note) =>
    el(`a.card.tile.${kind}`, { href }, el("span", title), el("b", number(value)), el("span.muted", note));

  const node = el(
    "div.page",
    el("div.heading", el("h1", "Overview"), tabs(PERIODS, days, (days) => route("overview", { days }))),
    el(
      "div.tiles",
      tile("all", "Messages", sum(total), found(), `${number(total.unchecked)} unchecked`),
      tile("phishing", "Phishing", total.phishing, found({ verdict: "phishing" }), reviewed(confirmed.phishing, cleared.phishing)),
      tile("suspicious", "Suspicious", total.suspicious, found({ verdict: "suspicious" }), reviewed(confirmed.suspicious, cleared.suspicious)),
      tile("all", "To review", backlog.unreviewed, route("mail"), `${number(backlog.held)} held · ${size(backlog.used_bytes)} of ${size(backlog.max_bytes)}`),
    ),
    el(
      "div.pair",
      chart(`Flagged, per ${step}`, columns, ["phishing", "suspicious"]),
      chart(`Not flagged, per ${step}`, columns, ["clean", "unchecked"]),
      ranking("Top brands", summary.brands, (brand) => [names.get(brand), found({ brand })]),
      ranking("Top reasons", summary.reasons, (reason) => [named(reason), found({ reason })]),
    ),
  );
  return { node };
}

/** The summary has brands in lower case; a message has them as they are written. */
async function spelling(brand) {
  const { rows } = await get("messages", { brand, limit: 1 });
  return rows[0]?.findings.find((it) => it.brand?.toLowerCase() === brand)?.brand ?? brand;
}

const reviewed = (confirmed, cleared) => `${number(confirmed)} confirmed · ${number(cleared)} cleared`;

function chart(title, columns, verdicts) {
  const highest = Math.max(...columns.map(({ counts }) => sum(counts, verdicts)), 2);
  const unit = 2 * 10 ** Math.floor(Math.log10(highest / 2));
  const top = Math.ceil(highest / unit) * unit;
  const every = Math.ceil(columns.length / 7);
  const column = ({ name, counts }, index) => {
    const text = `${name}: ${verdicts.map((it) => `${number(counts[it] ?? 0)} ${it}`).join(", ")}`;
    const pieces = verdicts.map((it) => counts[it] > 0 && el(`i.${it}`, { "--part": counts[it] / top }));
    return el("div.column", { title: text, role: "img", "aria-label": text }, pieces, (columns.length - 1 - index) % every === 0 && el("span", name));
  };
  const legend = el("small", verdicts.map((it) => el(`span.key.${it}`, capital(it))));
  const axis = el("div.axis", [top, top / 2, 0].map((value) => el("span", number(value))));
  return el("div.card", section([title, legend], el("div.chart", axis, el("div.plot", columns.map(column)))));
}

function ranking(title, counts, describe) {
  const item = ([key, value]) => {
    const [text, href] = describe(key);
    return el("li", el("a", { href }, text), el("span.bar", el("i", { "--part": value / counts[0][1] })), el("span.figure", number(value)));
  };
  return el("div.card", section(title, counts.length ? el("ul.bars", counts.map(item)) : el("p.muted", "None in this period.")));
}
