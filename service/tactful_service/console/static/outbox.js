// This module sends verdicts and their undos, in order, until the service has taken them.
// They are kept in the tab under the key that gave them, so they outlast a reload or a new sign-in.
// Every call is safe to repeat, since it names a revision.
import { ANSWER_MS, call, counted, make } from "./api.js";

const { key, community } = document.body.dataset;
const store = `verdicts ${key}`;
const AT_ONCE = 200;
const KEPT = 50; // This many can be undone.
const SLOW_MS = 1500;

// A batch is one click's verdicts. Each moves from `unsent` to `stored`, and out again if it is undone.
const state = JSON.parse(sessionStorage.getItem(store)) ?? { batches: [], revisions: {}, refusals: [] };
export const events = new EventTarget();
const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
const hasWork = (batch) => batch.unsent.length || batch.undo;
const undoable = () => state.batches.findLast((batch) => batch.community === community && !batch.undo);
let sending, failure, slow, retry, leaving;
let failures = 0;

export const unsentIds = () => state.batches.filter((batch) => hasWork(batch) && !batch.undo).flatMap((batch) => batch.ids);
export const undoingIds = () => state.batches.filter((batch) => batch.undo).flatMap((batch) => batch.ids);

export function give(verdicts) {
  const ids = verdicts.map((verdict) => verdict.decision_id);
  state.batches.push({ community, ids, unsent: verdicts, stored: [] });
  const old = state.batches.slice(0, -KEPT).filter((batch) => !hasWork(batch));
  state.batches = state.batches.filter((batch) => !old.includes(batch));
  send();
}

// Take back the last batch, and return its decisions.
export function undo() {
  const batch = undoable();
  if (!batch) return [];
  batch.undo = true;
  if (!batch.tried) batch.unsent = [];
  send();
  return batch.ids;
}

export function forgetGiven() {
  Object.assign(state, { batches: state.batches.filter(hasWork), refusals: [] });
  save();
}

async function step(batch) {
  const post = (path, verdicts) => call("POST", path, { verdicts }, { signal: AbortSignal.timeout(ANSWER_MS), keepalive: true });
  if (batch.unsent.length) {
    batch.tried = true;
    save();
    // Our own undo has moved the revision on from the one that the card had.
    const seen = (verdict) => ({ ...verdict, revision: Math.max(verdict.revision, state.revisions[verdict.decision_id] ?? 0) });
    const { verdicts, refused } = await post("verdicts/batch", batch.unsent.slice(0, AT_ONCE).map(seen));
    batch.unsent.splice(0, AT_ONCE);
    batch.stored.push(...verdicts.map(({ decision_id, revision }) => ({ decision_id, revision })));
    noteRefusals(refused);
    if (!batch.unsent.length) tell("stored", batch);
  } else if (batch.stored.length) {
    const part = batch.stored.slice(0, AT_ONCE);
    const { revisions, refused } = await post("verdicts/undo/batch", part);
    for (const { decision_id, revision } of part) {
      if (revisions[decision_id] <= revision + 1) state.revisions[decision_id] = revisions[decision_id];
    }
    batch.stored.splice(0, AT_ONCE);
    noteRefusals(refused);
  }
  if (batch.unsent.length || batch.stored.length) return;
  state.batches = state.batches.filter((other) => other !== batch);
  if (batch.undo) tell("undone", batch);
}

function noteRefusals(refused) {
  const [first, ...more] = Object.entries(refused);
  if (first) state.refusals.push({ id: first[0], cause: first[1], more: more.length });
}

async function send() {
  save();
  if (sending) return;
  sending = true;
  clearTimeout(retry);
  const waiting = setTimeout(() => (slow = true) && save(), SLOW_MS);
  try {
    for (let batch; (batch = state.batches.find(hasWork)); save()) await step(batch);
    [failure, failures] = [null, 0];
  } catch (error) {
    failure = error;
    retry = setTimeout(send, Math.min(1000 * 2 ** failures++, 30000));
  }
  clearTimeout(waiting);
  sending = slow = false;
  save();
  if (!failure) tell("drained");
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
    const { id, cause, more } = refusal;
    const dismiss = () => state.refusals.splice(state.refusals.indexOf(refusal), 1) && save();
    const link = make("a", { href: `decision?id=${encodeURIComponent(id)}`, textContent: "Open the comment" });
    return notice(cause + (more ? ` ${counted(more, "other")} were left too.` : ""), link, make("button", { textContent: "Dismiss", onclick: dismiss }));
  });
  const count = state.batches.filter(hasWork).reduce((sum, batch) => sum + (batch.unsent.length || batch.stored.length), 0);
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
  const button = document.getElementById("undo");
  if (button) button.disabled = !undoable();
}

addEventListener("beforeunload", (event) => (failure || slow) && !leaving && state.batches.some(hasWork) && event.preventDefault());
if (key) state.batches.some(hasWork) ? send() : save();
