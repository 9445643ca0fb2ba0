// This module works the queue by keyboard or touch, and sees to it that nothing is labelled unread.
import { say } from "./api.js";
import { cardOf, cards, current, fetchBack, refresh, setHidden, sinceMoved, skip, touch } from "./cards.js";
import { effect, events, give, undo } from "./outbox.js";
import { judgeSelection, offerSelection, verdictsOn } from "./selection.js";

const TAP_MS = 600; // A tap this soon after the cards have moved was aimed at another card.
const KEY_MS = 300; // Nobody has read a comment this soon after labelling the last.
let labelledAt = -Infinity;

const textOf = (card) => document.getElementById(card.getAttribute("aria-labelledby"));

function show(card) {
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight - 160 ? "start" : "nearest" });
}

function leave(gone) {
  const place = cards().indexOf(gone[0]);
  for (const card of gone) setHidden(card, true);
  const next = cards().find((card) => "first" in card.dataset) ?? cards()[place] ?? cards().at(-1);
  delete next?.dataset.first;
  show(next);
}

function judge(card, label) {
  give(verdictsOn(card, label), true);
  leave([card]);
}

// A key labels only a text that is on the screen, and approves only one that was seen to its end.
function judgeByKey(card, label) {
  if (performance.now() - labelledAt < KEY_MS) return;
  const { top } = textOf(card).getBoundingClientRect();
  const copies = card.querySelector(".held-with");
  const { bottom } = (copies ?? textOf(card)).getBoundingClientRect();
  if (bottom < 20 || top > innerHeight - 20) return show(card);
  if ((label === "ok" || copies) && bottom > innerHeight) {
    scrollBy(0, 0.8 * innerHeight);
    return say(copies ? "The card goes on. Read all that it covers." : "The comment goes on. Read to its end.");
  }
  labelledAt = performance.now();
  if (card.matches(".taken")) pass(card);
  else judge(card, label);
}

function pass(card) {
  leave([card]);
  if (!card.matches(".taken")) skip(card);
}

// The card comes back at once, so that the next key is for it.
function takeBack() {
  const ids = undo();
  const back = ids.map(cardOf).filter(Boolean);
  for (const card of back) setHidden(card, false);
  if (back.length) show(back[0]);
  else if (ids.length) document.getElementById("main").focus({ preventScroll: true });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const card = current();
  const key = event.key.toLowerCase();
  const move = (by) => show(card ? cards()[cards().indexOf(card) + by] : cards()[0]);
  if (key !== "o" && key !== "t") labelledAt = -Infinity;
  if (event.repeat && key !== "j" && key !== "k") return;
  const act = {
    j: () => move(1),
    k: () => move(-1),
    o: () => judgeSelection("ok") || (card && judgeByKey(card, "ok")),
    t: () => judgeSelection("toxic") || (card && judgeByKey(card, "toxic")),
    s: () => card && pass(card),
    x: () => card?.querySelector(".choose input").click(),
    u: takeBack,
    enter: () => event.target === card && card.querySelector(".details").click(),
  }[key];
  // In the list of categories, a letter would choose the first that begins with it.
  if (act && key !== "enter" && event.target.matches("select")) event.preventDefault();
  act?.();
});
document.getElementById("cards").addEventListener("click", (event) => {
  const { target } = event;
  const card = target.closest("article");
  if (event.pointerType && sinceMoved() < TAP_MS) return event.preventDefault();
  if (target.dataset.label) judge(card, target.dataset.label);
  else if ("skips" in target.dataset) pass(card);
});
document.getElementById("undo").addEventListener("click", ({ detail }) => detail < 2 && takeBack());
offerSelection(leave);

events.addEventListener("stored", ({ detail: batch }) => {
  touch(batch.ids);
  if (batch.stored && !batch.undo) say(`${batch.stored === 1 ? "Saved." : `Saved ${batch.stored} verdicts.`} ${effect(batch)}`);
});
events.addEventListener("undone", ({ detail: { ids, description } }) => {
  touch(ids);
  say(`Undone: ${description}.`);
  if (!ids.some(cardOf)) fetchBack(ids);
});
events.addEventListener("kept", ({ detail: { ids } }) => {
  for (const card of ids.map(cardOf).filter(Boolean)) setHidden(card, true);
});
events.addEventListener("drained", refresh);
// The introduction is open until it has been closed once in this browser.
const about = document.getElementById("about");
about.open = !localStorage.aboutSeen;
about.addEventListener("toggle", () => about.open || (localStorage.aboutSeen = "yes"));
history.scrollRestoration = "manual";
scrollTo(0, 0);
if (about.open) cards()[0]?.focus({ preventScroll: true });
else show(cards()[0]);
