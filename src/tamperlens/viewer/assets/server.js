// Talks to the server: asks for the token when one is needed, and waits out a full queue of uploads.

import { find } from "tamperlens/dom";

let asking = null;

const authorisation = () => (sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {});

function failure(status, answer) {
  const message = answer?.error ?? `The server failed (HTTP ${status}). Its terminal may say why.`;
  return Object.assign(new Error(message), { status });
}

/** Resolves to a good Response. With a `body`, that is posted as JSON. */
export async function request(route, { body, signal, priority } = {}) {
  for (;;) {
    const { token } = sessionStorage;
    const headers = { ...authorisation(), ...(body && { "Content-Type": "application/json" }) };
    const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal, priority };
    const response = await fetch(route, options).catch(() => {
      throw new Error("The server does not answer. Check that it is running.");
    });
    if (response.ok) return response;
    if (response.status !== 401) throw failure(response.status, await response.json().catch(() => null));
    if (token === sessionStorage.token) await askForToken();
  }
}

export const requestJson = async (route, options) => (await request(route, options)).json();

/** Resolves to the answer's JSON. `onProgress` gets a label, and the share sent while that is known. */
export async function upload(route, fields, onProgress, signal) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  for (;;) {
    signal.throwIfAborted();
    const { status, response } = await send(route, form, onProgress, signal);
    if (status === 200 && !response.error) return response;
    if (status === 401) {
      await askForToken();
    } else if (status === 503) {
      onProgress("Waiting for the server");
      await new Promise((resolve) => setTimeout(resolve, 1500));
    } else {
      throw failure(status, response);
    }
  }
}

// XMLHttpRequest, because fetch reports no upload progress.
function send(route, form, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const transfer = new XMLHttpRequest();
    transfer.open("POST", route);
    transfer.responseType = "json";
    for (const header of Object.entries(authorisation())) transfer.setRequestHeader(...header);
    transfer.upload.onprogress = ({ loaded, total }) => onProgress("Sending", loaded / total);
    transfer.upload.onload = () => onProgress("Analysing");
    transfer.onload = () => resolve(transfer);
    transfer.onerror = transfer.onabort = () =>
      reject(new Error("It could not be sent. Check that it is a file, not a folder, and that the server is running."));
    signal.addEventListener("abort", () => transfer.abort());
    transfer.send(form);
  });
}

/** All the requests that were refused wait for one answer. */
function askForToken() {
  return (asking ??= showTokenDialog().finally(() => (asking = null)));
}

async function showTokenDialog() {
  const dialog = find("#token-dialog");
  const input = dialog.querySelector("input");
  if (sessionStorage.token) dialog.querySelector("p").textContent = "The server refused that token. Try again.";
  dialog.returnValue = input.value = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) throw new Error("This server needs its token.");
  sessionStorage.token = input.value.trim();
}
