// How values are put into words.

import { el } from "./dom.js";

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const named = (key) => capital(key.replaceAll("_", " "));

export const signed = (value, digits = 1) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${number(+(bytes / 1024 ** power).toFixed(1))} ${["bytes", "KB", "MB", "GB"][power]}`;
}

export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const day = (time) => new Date(time).toLocaleDateString([], { dateStyle: "medium" });

/** The hour for today, and otherwise the day. */
export function brief(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], isToday ? { timeStyle: "short" } : { month: "short", day: "numeric" });
  return el("time", { datetime: time, title: moment(time) }, text);
}

export const defangHost = (host) => host.replaceAll(".", "[.]");

/** Keeps the links in a text from opening when they are selected or pasted. */
export const defang = (text) =>
  text.replace(/(?:http(s?:\/\/)|(?=\bwww\.))([^\s/?#]+)/gi, (_, scheme, host) => (scheme ? `hxxp${scheme}` : "") + defangHost(host));

export const badge = (verdict) => el(`span.badge.${verdict}`, capital(verdict));

const ACTIONS = { tag: "Delivered", none: "Delivered", reject: "Rejected", defer: "Deferred", move: "Moved", flag: "Flagged" };

/** Where a message is now. */
export function fate(row) {
  if (row.entrance === "report") return "Reported";
  if (row.action !== "quarantine") return ACTIONS[row.action] ?? named(row.action);
  if (row.held_for.length) return row.released.length ? "Partly released" : "Held";
  return row.released.length ? "Released" : "No longer kept";
}

export const LABELS = { phishing: "Confirmed", legitimate: "Not phishing" };
