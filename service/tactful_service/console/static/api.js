// This module calls the JSON API, and reports the outcome in the status line.

export const community = new URLSearchParams({ community: document.body.dataset.community });
export const ANSWER_MS = 8000; // A quick call that takes longer has failed.

export const make = (tag, values) => Object.assign(document.createElement(tag), values);
export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;

function cause(answer, content) {
  if (content?.errors) return content.errors.map(({ field, message }) => `${field}: ${message}`).join(" ");
  const text = content?.plain ?? content?.detail ?? `the service answered ${answer.status}`;
  const wait = answer.status === 429 ? ` Try again in ${counted(Number(answer.headers.get("Retry-After")), "second")}.` : "";
  return /^\S+: /.test(text) ? text : sentence(text) + wait;
}

// A key that was copied from a document may have curly quotes, which no header can carry.
export function bearer(key) {
  if (/^[!-~]+$/.test(key)) return { Authorization: `Bearer ${key}` };
  throw new Error("That has a character that no key has, such as a curly quote or a space. Paste only the key.");
}

// `within` names another community than the page's. `options` are those of fetch.
export async function call(method, path, body, { headers = {}, within, ...options } = {}) {
  const silent = () => {
    throw new Error("The service did not answer.");
  };
  const query = within ? new URLSearchParams({ community: within }) : community;
  const answer = await fetch(`../${path}${path.includes("?") ? "&" : "?"}${query}`, {
    method,
    headers: { "X-CSRF-Token": document.body.dataset.csrf, ...headers },
    body: body && JSON.stringify(body),
    ...options,
  }).catch(silent);
  if (answer.ok) return answer.status === 204 ? null : answer.json().catch(silent);
  const content = await answer.json().catch(() => null);
  const expired = answer.status === 401 && !headers.Authorization;
  const error = new Error(expired ? "Your sign-in has expired." : cause(answer, content));
  throw Object.assign(error, { status: answer.status, errors: content?.errors, expired });
}

let fading;

// A failure stays until the next message.
export function say(text, failed = false) {
  const line = document.getElementById("message");
  Object.assign(line, { textContent: text, className: failed ? "alarm" : "" });
  clearTimeout(fading);
  if (!failed) fading = setTimeout(() => (line.textContent = ""), 4000);
}

export const fail = (error) => say(error.message, true);

// After a 409 the page is out of date, and after a 401 it leads to the sign-in. Both show the cause.
export function refuse(error) {
  if (error.status !== 409 && !error.expired) return fail(error);
  sessionStorage.refused = error.expired ? `${error.message} That was not saved: sign in, and do it again.` : error.message;
  location.reload();
}

export function markField(field, note) {
  field.setAttribute("aria-invalid", "true");
  field.setAttribute("aria-describedby", note.id);
  field.focus();
}
