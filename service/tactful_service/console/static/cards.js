// This module keeps the queue's cards up to date, and renews their leases while somebody works.
import { ANSWER_MS, call, community, fail, make, say } from "./api.js";
import { undoingIds, unsentIds } from "./outbox.js";
import { showSelection } from "./selection.js";
import { markWords } from "./weights.js";

const list = document.getElementById("cards");
const { view } = document.getElementById("queue").dataset;
const EVERY_MS = "limited" in document.body.dataset ? 30000 : 5000;
const IDLE_MS = 180000; // After this long without input, the comments go back to colleagues.
const touched = new Map(); // It has the time of the last change to each comment in this tab.
const SKIPPED = `skipped ${document.body.dataset.key} ${community}`;
const SKIP_MS = 1800000; // A skipped comment stays away for this long, also after Back or a reload.
const skips = JSON.parse(sessionStorage.getItem(SKIPPED) ?? "[]").filter(({ at }) => at > Date.now() - SKIP_MS);
const skipped = skips.map(({ id }) => id);
let [movedAt, inputAt] = [-Infinity, performance.now()];
let busy, again, failed, released;
let wanted = [];

export const cards = () => [...list.querySelectorAll("article:not([hidden])")];
export const cardOf = (id) => list.querySelector(`article[data-id="${CSS.escape(id)}"]`);
export const current = () => document.activeElement.closest("article:not([hidden])");
export const sinceMoved = () => performance.now() - movedAt;

export function touch(ids) {
  for (const id of ids) touched.set(id, performance.now());
}

export function setHidden(card, hidden) {
  card.hidden = hidden;
  touch([card.dataset.id]);
  movedAt = performance.now();
  showSelection();
}

export function skip(card) {
  skipped.push(card.dataset.id);
  skips.push({ id: card.dataset.id, at: Date.now() });
  sessionStorage.setItem(SKIPPED, JSON.stringify(skips.slice(-100)));
  refresh();
}

// Ask for these comments too, and put them first.
export function fetchBack(ids) {
  wanted = ids.slice(0, 10);
  refresh();
}

const stateOf = ({ dataset }) => [dataset.revision, dataset.reports, dataset.appeal].join();
const copiesOf = (card) => JSON.parse(card.dataset.copies);

// A copy that comes later waits for the next card, so that no verdict covers it unread.
function isCurrent(card, fresh) {
  const now = copiesOf(fresh);
  return stateOf(card) === stateOf(fresh) && Object.entries(copiesOf(card)).every(([id, revision]) => now[id] === revision);
}

const rank = (card) => (card.matches(".urgent") ? 2 : Number(card.matches("[data-raised]")));

// Put a card before the first that matters less, and make it the next. Return whether there is one.
function raise(card) {
  const overtaken = cards().find((other) => rank(other) < rank(card));
  if (!overtaken || (list.contains(card) && cards().indexOf(card) < cards().indexOf(overtaken))) return false;
  overtaken.before(card);
  card.dataset.first = "";
  say(rank(card) === 2 ? "An urgent comment has come. It is at the top, and is your next." : "A comment was reported or appealed. It is your next.");
  return true;
}

function add(card) {
  if (wanted.includes(card.dataset.id)) {
    if (cards().length) card.dataset.first = "";
    list.insertBefore(card, list.querySelector("article:not([data-first], [hidden])"));
  } else if (!raise(card)) list.append(card);
  markWords(card);
}

function update(card, fresh) {
  if (!card.matches("[hidden], .taken") && isCurrent(card, fresh)) return;
  const hadFocus = card === current();
  for (const box of [".choose input", ".teach input"]) fresh.querySelector(box).checked = card.querySelector(box).checked;
  const { value } = card.querySelector("select");
  card.replaceWith(fresh);
  if (hadFocus) fresh.focus({ preventScroll: true });
  else if (rank(fresh) > rank(card)) raise(fresh);
  fresh.querySelector("select").value = value; // Moving a list into this page empties it.
  markWords(fresh);
}

// The card that is being read stays, or the next key would label another.
function drop(card) {
  if (card !== current()) return card.remove();
  if (card.matches(".taken")) return;
  card.classList.add("taken");
  card.focus({ preventScroll: true });
  const note = make("p", { className: "quiet", textContent: "This comment has been dealt with, or a colleague has it now. " });
  note.append(make("button", { textContent: "Next" }));
  note.lastChild.dataset.skips = "";
  for (const control of card.querySelectorAll(".verdicts > *")) control.hidden = true;
  card.querySelector(".choose input").checked = false;
  card.querySelector(".verdicts").append(note);
}

function merge(page, askedAt) {
  const places = () => cards().map((card) => `${card.dataset.id} ${card.getBoundingClientRect().bottom}`).join();
  const before = places();
  const busyIds = new Set([...unsentIds(), ...undoingIds(), ...skipped]);
  const isOurs = ({ dataset: { id } }) => busyIds.has(id) || touched.get(id) > askedAt;
  const fresh = new Map([...page.querySelectorAll("article")].map((card) => [card.dataset.id, card]));
  for (const card of cards()) if (!fresh.has(card.dataset.id) && !isOurs(card)) drop(card);
  for (const [id, card] of fresh) if (!isOurs(card)) cardOf(id) ? update(cardOf(id), card) : add(card);
  for (const card of [...list.querySelectorAll("article[hidden]")].slice(0, -100)) card.remove();
  for (const count of page.querySelectorAll("[data-count]")) document.querySelector(`[data-count=${count.dataset.count}]`).replaceWith(count);
  document.getElementById("rest").replaceWith(page.getElementById("rest"));
  if (!places().startsWith(before) || (!before && places())) movedAt = performance.now();
  showSelection();
  const back = wanted.length ? cardOf(wanted[0]) : undefined;
  if (back === null) location.assign(`decision?id=${wanted[0]}`); // It is not in this view.
  else if (back || (!before && document.activeElement.matches("body, main"))) (back ?? cards()[0])?.focus();
  wanted = [];
}

async function load() {
  const query = new URLSearchParams([...community, ["view", view]]);
  const held = [...wanted, ...cards().map((card) => card.dataset.id), ...undoingIds(), ...unsentIds()];
  for (const id of held.slice(0, 60)) query.append("keep", id);
  for (const id of skipped.slice(-100)) query.append("skip", id);
  const answer = await fetch(`cards?${query}`, { signal: AbortSignal.timeout(ANSWER_MS), redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") throw new Error("Your sign-in has expired. Load the page again to sign in.");
  if (!answer?.ok) throw new Error("The queue could not be refreshed. It will be tried again.");
  return new DOMParser().parseFromString(await answer.text(), "text/html");
}

export async function refresh() {
  if (busy) return void (again = true);
  [busy, again, released] = [true, false, false];
  const [askedAt, askedFor] = [performance.now(), wanted];
  try {
    const page = await load();
    if (wanted === askedFor) merge(page, askedAt);
    if (failed) say("");
    failed = false;
  } catch (error) {
    if (!failed) fail(error);
    failed = true;
  }
  busy = false;
  if (again) refresh();
}

// An idle page holds no comments, and shows only the counts as they change.
async function rest() {
  if (!released) await call("DELETE", "queue/leases", undefined, { keepalive: true });
  released = true;
  for (const [name, count] of Object.entries(await call("GET", "queue/counts"))) {
    const className = name === "urgent" && count ? "some" : "";
    Object.assign(document.querySelector(`[data-count=${name}]`), { className, textContent: count < 1000 ? count : "1,000+" });
  }
}

function wake() {
  inputAt = performance.now();
  if (released && !document.hidden) refresh();
}

for (const name of ["keydown", "pointerdown", "pointermove", "scroll", "visibilitychange"]) document.addEventListener(name, wake);
setInterval(() => (document.hidden || performance.now() - inputAt > IDLE_MS ? rest().catch(() => {}) : refresh()), EVERY_MS);
for (const id of [...unsentIds(), ...skipped]) if (cardOf(id)) cardOf(id).hidden = true;
if (skipped.some(cardOf)) refresh();
cards().forEach(markWords);
