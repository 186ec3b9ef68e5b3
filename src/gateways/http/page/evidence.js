// The grounds of a verdict, and the message as inert text.

import { el, route, section } from "./dom.js";
import { badge, capital, count, defang, defangHost, named, signed, size } from "./words.js";

/** Words with less than this part of the largest share are left unmarked. */
const FAINTEST = 0.15;
const FINDINGS_SHOWN = 4;
const PLACES = { image: "On a picture", quoted: "In a quotation", unseen: "Hidden", form: "A form sends here", qr_code: "In a QR code", attachment: "In an attachment" };

export function verdict({ verdict, score, explanation }, states = []) {
  return el(
    `div.verdict.${verdict}`,
    el("div.line", badge(verdict), el("span.muted", `score ${score.toFixed(2)}`), el("b.state", states.filter(Boolean).join(" · "))),
    el("p", defang(explanation)),
  );
}

export function findings(all) {
  const most = Math.max(...all.map(({ weight }) => Math.abs(weight)), 1);
  const item = ({ kind, detail, weight }) =>
    el(
      weight < 0 ? "li.for" : "li.against",
      { title: kind },
      el("span", detail ? capital(defang(detail)) : named(kind)),
      el("span.bar", el("i", { "--part": Math.abs(weight) / most })),
      el("span.figure", signed(weight)),
    );
  const bars = (some) => el("ul.bars", some.map(item));
  const shown = all.length > FINDINGS_SHOWN + 1 ? FINDINGS_SHOWN : all.length;
  const rest = shown < all.length && el("details", el("summary", count(all.length - shown, "more finding")), bars(all.slice(shown)));
  return all.length > 0 && section(["Findings", el("small", "what each adds to the log-odds")], bars(all.slice(0, shown)), rest);
}

export function content(preview, title = "Text") {
  const texts = [preview.subject, preview.text, preview.other_text, ...preview.attachments.map((file) => file.text)];
  const most = Math.max(...texts.flat().map(({ share }) => Math.abs(share ?? 0)), 0.05);
  const piece = ({ text, share = 0, left_out }) => {
    const part = Math.abs(share) / most;
    const mark = { "--part": part, title: signed(share, 2) };
    const shown = part < FAINTEST ? defang(text) : el(share < 0 ? "mark.for" : "mark.against", mark, defang(text));
    return [shown, left_out && el("i.muted", `\n[${size(left_out)} not shown]\n`)];
  };
  const text = (pieces) => el("div.text", { dir: "auto" }, pieces.map(piece));
  const extra = (name, pieces) =>
    pieces.length > 0 && el("details", { open: pieces.some(({ share }) => share > FAINTEST * most) }, el("summary", name), text(pieces));
  const legend = el("small", el("mark.against", { "--part": 0.7 }, "like phishing"), " ", el("mark.for", { "--part": 0.7 }, "like ordinary mail"));
  return [
    section(
      [title, legend],
      el("div.letter", el("b", text(preview.subject)), preview.text.length ? text(preview.text) : el("p.muted", "It has no text.")),
      extra("Text that is hidden from the reader", preview.hidden_text),
      extra("The other version, which is not shown", preview.other_text),
      preview.attachments.map((file) => extra(`Text in ${file.name || "an attachment"}`, file.text)),
      extra("Header", preview.header),
    ),
    preview.attached.map((inner) => [
      content(inner, `Attached message from ${inner.from.join(", ")}`),
      links(inner.links, [], inner.more_links),
      attachments(inner.attachments),
    ]),
  ];
}

const listIt = (add) => el("a.button.quiet", { href: route("lists", { list: "black", add }) }, "Blacklist…");

export function links(all, findings, more = 0) {
  const isBlamed = (url) => findings.some(({ link, weight }) => link === url && weight > 0);
  const item = ({ url, text, place }) => {
    const [, scheme, host, rest] = url.match(/^http(s?:\/\/(?:[^/]*@)?)([^/]*)(.*)$/s) ?? ["", "", "", url];
    const about = [PLACES[place], text && `Shown as “${defang(text)}”`].filter(Boolean).join(" · ");
    const address = el("code", `hxxp${scheme}`, el(isBlamed(url) ? "b.problem" : "b", defangHost(host)), defang(rest));
    return el("li.line", el("div", address, about && el("div.muted", about)), listIt(defang(url)));
  };
  const rest = more > 0 && el("li.muted", `And ${count(more, "other")}`);
  return all.length > 0 && section("Links", el("ul.things", all.map(item), rest));
}

export function attachments(all) {
  const item = ({ name, bytes, sha256, members }) => {
    const about = [size(bytes), members.length && `holds ${members.join(", ")}`].filter(Boolean).join(" · ");
    return el("li.line", el("div", el("b", name || "No name"), el("div.muted", about), el("code.muted", sha256)), listIt(sha256));
  };
  return all.length > 0 && section("Attachments", el("ul.things", all.map(item)));
}
