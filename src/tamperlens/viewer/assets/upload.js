// Sends one photo to the server: waits out a full queue, and asks for the token when one is needed.

/** Resolves to the answer's JSON. `onProgress` gets a label, and the share sent while that is known. */
export async function upload(route, fields, onProgress) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  for (;;) {
    const { status, response } = await send(route, form, onProgress);
    if (status === 200 && !response.error) return response;
    if (status === 401) {
      await askForToken();
    } else if (status === 503) {
      onProgress("Waiting for the server");
      await new Promise((resolve) => setTimeout(resolve, 1500));
    } else {
      throw new Error(response?.error ?? `The server failed (HTTP ${status}). Its terminal may say why.`);
    }
  }
}

// XMLHttpRequest, because fetch reports no upload progress.
function send(route, form, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", route);
    request.responseType = "json";
    if (sessionStorage.token) request.setRequestHeader("Authorization", `Bearer ${sessionStorage.token}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress("Sending", loaded / total);
    request.upload.onload = () => onProgress("Analysing");
    request.onload = () => resolve(request);
    request.onerror = () =>
      reject(new Error("It could not be sent. Check that it is a file, not a folder, and that the server is running."));
    request.send(form);
  });
}

async function askForToken() {
  const dialog = document.querySelector("#token-dialog");
  const input = dialog.querySelector("input");
  if (sessionStorage.token) dialog.querySelector("p").textContent = "The server refused that token. Try again.";
  dialog.returnValue = input.value = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) throw new Error("This server needs its token.");
  sessionStorage.token = input.value.trim();
}
