// This module calls the JSON API, and reports the outcome in the status line.

export const community = new URLSearchParams({ community: document.body.dataset.community });

export async function call(method, path, body, headers = {}) {
  const answer = await fetch(`../${path}${path.includes("?") ? "&" : "?"}${community}`, {
    method,
    headers: { "X-CSRF-Token": document.body.dataset.csrf, ...headers },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("The service did not answer. Try again.");
  });
  const content = await answer.json().catch(() => null);
  if (answer.status === 401 && !headers.Authorization) location.reload();
  if (!answer.ok) {
    const error = new Error(content?.detail ?? `The service answered ${answer.status}.`);
    throw Object.assign(error, { status: answer.status });
  }
  return content;
}

let fading;

export function say(text, failed = false) {
  const line = document.getElementById("message");
  Object.assign(line, { textContent: text, hidden: false, className: failed ? "alarm" : "" });
  clearTimeout(fading);
  fading = setTimeout(() => (line.hidden = true), failed ? 12000 : 4000);
}

export const fail = (error) => say(error.message, true);

// A 409 means that the page is out of date, so the cause is shown after a reload.
export function refuse(error) {
  if (error.status !== 409) return fail(error);
  sessionStorage.refused = error.message;
  location.reload();
}

export const make = (tag, values) => Object.assign(document.createElement(tag), values);
