// One message from the log: who sent it, why it was judged so, and what has become of it.

import { get, request } from "./api.js";
import { el, facts, route, section } from "./dom.js";
import { attachments, content, findings, links, verdict } from "./evidence.js";
import { LABELS, count, day, fate, moment, named, size } from "./words.js";

const OTHERS_SHOWN = 20;

export async function message(row, releaseTo) {
  const missing = (error) => ({ problem: error.message });
  const [preview, campaign, trail] = await Promise.all([
    row.kept_until && get(`messages/${row.id}/preview`).catch(missing),
    row.campaign && get("messages", { campaign: row.campaign, limit: OTHERS_SHOWN }),
    get("audit", { text: row.id, since: row.time }),
  ]);
  const read = preview?.text && preview;
  const sender = [el("b", row.from_name), " ", row.from && el("bdi", `<${row.from}>`)];
  return el(
    "article",
    el("header", el("h2", row.subject || "No subject"), el("p.muted", sender, " · ", moment(row.time))),
    verdict(row, [fate(row), row.label ? `${LABELS[row.label.label]} by ${row.label.by}` : row.is_campaign_confirmed && "Its campaign is confirmed"]),
    row.refusal && el("p.note.problem", `The last release failed. ${row.refusal}`),
    row.reports.map((report) => el("p.note", reported(report, row))),
    el(
      "div.columns",
      el("div",
        findings(row.findings),
        read ? content(read) : section("Text", el("p.muted", preview?.problem ?? "No copy of this message is kept.")),
        links(read ? read.links : (row.links ?? []).map((url) => ({ url })), row.findings, read?.more_links),
        read && attachments(read.attachments)),
      el("aside",
        authentication(row.authentication),
        recipients(row, releaseTo),
        campaign && others(row, campaign),
        envelope(row, read),
        trail.rows.length > 0 && section("History", el("ul.plain", trail.rows.map(deed)))),
    ),
  );
}

function reported({ by, label, time }, row) {
  const wish = row.held_for.length ? "asks for its release" : "says that it is genuine";
  return [el("b", by), ` ${label === "phishing" ? "reports it as phishing" : wish} · ${moment(time)}`];
}

function authentication(results) {
  const line = (name, outcome, about) => [
    name,
    el("span.line", el(`span.badge.${outcome}`, outcome === "unknown" ? "Not known" : named(outcome)), el("span", about)),
  ];
  return section("Authentication", facts([
    line("SPF", results.spf, results.spf_domain),
    line("DKIM", results.dkim, results.signers.join(", ")),
    line("DMARC", results.dmarc, results.dmarc_domain),
  ]));
}

function recipients(row, releaseTo) {
  const item = (to) => {
    const release = row.released.find((it) => it.to === to);
    const canRelease = row.held_for.includes(to) && row.recipients.length > 1;
    return el("li.line",
      el("a", { href: route("mail", { view: "all", recipient: to }) }, to),
      release && el("span.state", { title: `By ${release.by.name}, ${moment(release.time)}` }, "Released"),
      canRelease && el("button.quiet", { onclick: () => releaseTo(to), "aria-label": `Release to ${to}` }, "Release"));
  };
  return row.recipients.length > 0 && section("Recipients", el("ul.plain", row.recipients.map(item)));
}

function others(row, { rows, next }) {
  const rest = rows.filter((other) => other.id !== row.id);
  const whole = (id) => route("mail", { view: "all", campaign: row.campaign, id });
  const item = (other) =>
    el("li.line", el("a.cut", { href: whole(other.id) }, other.recipients.join(", ") || other.id), el("span.state", fate(other)));
  const all = el("li", el("a", { href: whole() }, next ? "And more…" : `List all ${count(rows.length, "message")}`));
  return rest.length > 0 && section("Who else received it", el("ul.plain", rest.map(item), all));
}

function envelope(row, preview) {
  const download = async () => {
    const href = URL.createObjectURL(await (await request("POST", `messages/${row.id}/export`)).blob());
    el("a", { href, download: `${row.id}.eml` }).click();
    URL.revokeObjectURL(href);
  };
  const sender = row.from && el("a.button", { href: route("lists", { list: "black", add: row.from }) }, "List the sender…");
  return section(
    "Details",
    facts([
      ["Envelope", row.sender],
      ["Reply to", preview?.reply_to.join(", ")],
      ["Client", [row.client, row.helo].filter(Boolean).join(" ")],
      ["Mailbox", row.imap && `${row.imap.account} ${row.imap.folder}`],
      ["Message-ID", row.message_id],
      ["Queue id", row.queue_id],
      ["Id", row.id],
      ["Size", size(row.bytes)],
      ["Models", row.models],
      ["Kept until", row.kept_until && day(row.kept_until)],
    ]),
    el("div.buttons.small", row.kept_until && el("button", { onclick: download }, "Download"), sender),
  );
}

const deed = (entry) =>
  el("li", `${named(entry.deed)} by ${entry.by.name}`, el("br"), el("span.muted", moment(entry.time)));
