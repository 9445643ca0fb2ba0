// This module sends verdicts and their undos, in order, until the service has taken them.
// They wait in the tab under the key that gave them, so they outlast a reload or a new sign-in.
// Every call is safe to repeat. The service keeps the order of a moderator's acts, from all pages.
import { ANSWER_MS, call, counted, make } from "./api.js";

const { key, community } = document.body.dataset;
const store = `acts ${key}`;
const AT_ONCE = 200;
const SLOW_MS = 1500;
const undoButton = document.getElementById("undo");

// A batch is an act that the service has yet to store, or to undo.
const state = JSON.parse(sessionStorage.getItem(store)) ?? { batches: [], refusals: [] };
let acts = JSON.parse(undoButton?.dataset.acts ?? "[]"); // These are stored, newest first.
export const events = new EventTarget();
const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
let sending, failure, slow, retry, leaving;
let [failures, changes] = [0, 0];

export const unsentIds = () => state.batches.filter((batch) => !batch.undo).flatMap((batch) => batch.ids);
export const undoingIds = () => state.batches.filter((batch) => batch.undo).flatMap((batch) => batch.ids);

// Say what a stored act has done.
export function effect({ stored, told, label, copies }) {
  const done = label === "ok" ? "published" : "withheld";
  const covered = copies && stored > 1 ? ` ${counted(stored - 1, "copy", "copies")} ${stored === 2 ? "was" : "were"} ${done} with it.` : "";
  if (told) return `The site is being told to ${label === "ok" ? "publish" : "withhold"} ${stored === 1 ? "it" : counted(told, "comment")}.${covered}`;
  if ("shadow" in document.body.dataset) return `In shadow mode the site is not told.${covered}`;
  return `The site has ${stored === 1 ? "it" : "them"} ${done} already.${covered}`;
}

// With `copies`, the verdicts after the first are on its held copies.
export function give(verdicts, copies = false) {
  const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const ids = verdicts.map((verdict) => verdict.decision_id);
  const description = `${verdicts[0].label === "ok" ? "OK" : "toxic"}${ids.length > 1 && verdicts[0].teach === false ? " without learning," : ""} on ${counted(ids.length, "comment")}`;
  state.batches.push({ id, community, description, ids, unsent: verdicts, stored: 0, label: verdicts[0].label, copies });
  send();
}

function lastAct() {
  const waiting = state.batches.findLast((batch) => batch.community === community && !batch.undo);
  const stored = acts.find((act) => !state.batches.some((batch) => batch.id === act.id));
  return waiting ?? (stored && { ...stored, community, ids: stored.decision_ids, unsent: [], tried: true });
}

// Take back the last act, and return its decisions.
export function undo() {
  const batch = lastAct();
  if (!batch) return [];
  if (!state.batches.includes(batch)) state.batches.push(batch);
  batch.undo = true;
  if (!batch.tried) batch.unsent = [];
  send();
  return batch.ids;
}

export function forgetGiven() {
  state.refusals = [];
  save();
}

async function loadActs() {
  const before = changes;
  const answer = undoButton && (await call("GET", "acts").catch(() => null));
  if (!answer || changes !== before) return;
  acts = answer.acts;
  save();
}

const patiently = () => ({ signal: AbortSignal.timeout(ANSWER_MS), keepalive: true });

async function storePart(batch) {
  batch.tried = true;
  save();
  const body = { act: batch.id, verdicts: batch.unsent.slice(0, AT_ONCE) };
  const { verdicts, refused, edited } = await call("POST", "verdicts/batch", body, patiently());
  batch.unsent.splice(0, AT_ONCE);
  batch.stored += verdicts.length;
  batch.told = (batch.told ?? 0) + verdicts.filter(({ reversal }) => reversal).length;
  const [first, ...more] = Object.keys(refused);
  if (first) state.refusals.push({ id: edited[first] ?? first, isEdited: first in edited, cause: refused[first], more: more.length });
  if (batch.unsent.length) return;
  if (!batch.undo) state.batches.shift();
  if (batch.stored && batch.community === community) acts.unshift({ id: batch.id, description: batch.description, decision_ids: batch.ids });
  tell("stored", batch);
}

async function takeBack(batch) {
  try {
    if (batch.tried) await call("DELETE", `acts/${batch.id}`, undefined, { ...patiently(), within: batch.community });
  } catch (error) {
    if (error.status !== 409) throw error;
    state.refusals.push({ cause: error.message });
    state.batches.shift();
    return tell("kept", batch);
  }
  state.batches.shift();
  acts = acts.filter((act) => act.id !== batch.id);
  tell("undone", batch);
}

async function send() {
  save();
  if (sending) return;
  sending = true;
  clearTimeout(retry);
  const waiting = setTimeout(() => (slow = true) && save(), SLOW_MS);
  try {
    for (let batch; (batch = state.batches[0]); save()) {
      await (batch.unsent.length ? storePart(batch) : takeBack(batch));
      changes++;
    }
    [failure, failures] = [null, 0];
  } catch (error) {
    failure = error;
    retry = setTimeout(send, Math.min(1000 * 2 ** failures++, 30000));
  }
  clearTimeout(waiting);
  sending = slow = false;
  save();
  if (failure) return;
  tell("drained");
  loadActs();
}

function notice(text, ...actions) {
  const line = make("p", { textContent: `${text} ` });
  line.append(...actions);
  return line;
}

function signInAgain() {
  leaving = true;
  location.reload();
}

function trouble() {
  const lines = state.refusals.map((refusal) => {
    const { id, isEdited, cause, more } = refusal;
    const dismiss = () => state.refusals.splice(state.refusals.indexOf(refusal), 1) && save();
    const link = !id ? "" : make("a", { href: `decision?id=${encodeURIComponent(id)}`, textContent: isEdited ? "Open the new text" : "Open the comment" });
    return notice(cause + (more ? ` The same goes for ${counted(more, "other comment")}.` : ""), link, make("button", { textContent: "Dismiss", onclick: dismiss }));
  });
  const count = state.batches.reduce((sum, batch) => sum + (batch.unsent.length || batch.ids.length), 0);
  if (!count || !(failure || slow)) return lines;
  const text = `${counted(count, "change")} ${count === 1 ? "is" : "are"} not saved yet. ${failure?.message ?? "The service is slow to answer."}`;
  const locked = failure?.status === 401 || failure?.status === 403;
  const button = make("button", locked ? { textContent: "Sign in again", onclick: signInAgain } : { textContent: "Try now", onclick: send });
  return [...lines, notice(`${text} Keep this tab open.`, ...(failure ? [button] : []))];
}

function save() {
  sessionStorage.setItem(store, JSON.stringify(state));
  const [place, lines] = [document.getElementById("trouble"), trouble()];
  if (lines.map((line) => line.textContent).join("") !== place.textContent) place.replaceChildren(...lines);
  const act = lastAct();
  if (undoButton) Object.assign(undoButton, { disabled: !act, textContent: act ? `Undo ${act.description}` : "Undo" });
}

addEventListener("beforeunload", (event) => (failure || slow) && !leaving && state.batches.length && event.preventDefault());
addEventListener("focus", loadActs);
document.addEventListener("visibilitychange", () => document.hidden || loadActs());
if (key) state.batches.length ? send() : save();
