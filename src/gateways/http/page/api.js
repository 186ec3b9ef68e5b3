// Requests to the daemon. Paths are relative, so that a proxy may add a prefix.

import { queryString } from "./dom.js";

export async function request(method, path, body) {
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const type = body instanceof Blob ? "message/rfc822" : "application/json";
  const headers = { "X-Requested-With": "phishweir", "Content-Type": type };
  const response = await fetch(`v1/${path}`, { method, headers, body: sent }).catch(() => {
    throw new Error("The daemon does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "session") dispatchEvent(new Event("loggedout"));
  const { error } = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  throw Object.assign(new Error(error[0].toUpperCase() + error.slice(1)), { status: response.status });
}

export const send = async (method, path, body) => (await request(method, path, body)).json();

export const get = (path, parameters = {}) => send("GET", path + queryString(parameters));
