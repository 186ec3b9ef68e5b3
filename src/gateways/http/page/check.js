// Judging a message or a link that the analyst brings. Nothing is stored unless they label it.

import { send } from "./api.js";
import { el, fill, toast } from "./dom.js";
import { attachments, content, findings, links, verdict } from "./evidence.js";
import { defang } from "./words.js";

export async function check() {
  const result = el("div");

  async function show(title, judge) {
    fill(result, el("p.muted", "Checking…"));
    const parts = await judge().catch((error) => el("p.note.problem", error.message));
    fill(result, el("article.card", el("header", el("h2", title)), parts));
  }

  const judgeFile = (file) =>
    file && show(file.name, async () => {
      const [judgement, preview] = await Promise.all([send("POST", "scan", file), send("POST", "preview", file)]);
      const teach = (label, name, text) => {
        const onclick = () => send("POST", `labels?label=${label}`, file).then(() => toast(`Labelled ${label}`));
        return el(`button.${name}`, { onclick }, text);
      };
      return [
        el("p.muted", preview.from.join(", ")),
        verdict(judgement),
        el("div.buttons", teach("phishing", "confirm", "Label as phishing"), teach("legitimate", "clear", "Label as legitimate")),
        findings(judgement.findings),
        content(preview),
        links(preview.links, [], preview.more_links),
        attachments(preview.attachments),
      ];
    });

  function judgeLink(event) {
    event.preventDefault();
    const url = new FormData(event.target).get("url");
    return show(defang(url), async () => {
      const judgement = await send("POST", "url", { url: url.replace(/^\s*hxxp/i, "http").replaceAll("[.]", ".") });
      return [verdict(judgement), findings(judgement.findings)];
    });
  }

  const drop = (event) => {
    event.preventDefault();
    return judgeFile(event.dataTransfer.files[0]);
  };
  const node = el(
    "div.page.slim",
    { ondragover: (event) => event.preventDefault(), ondrop: drop },
    el("div.heading", el("h1", "Check")),
    el("label.drop", el("b", "Drop a message here, or choose an .eml file"), el("span.muted", "It is judged, and not stored."),
      el("input", { type: "file", onclick: (event) => (event.target.value = ""), onchange: (event) => judgeFile(event.target.files[0]) })),
    el("form.search", { onsubmit: judgeLink },
      el("input", { name: "url", placeholder: "Or paste a link, which is never opened", "aria-label": "Link", required: true, autocomplete: "off" }),
      el("button", "Check link")),
    result,
  );
  return { node };
}
