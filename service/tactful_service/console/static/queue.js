// This module works the queue by keyboard or touch. A labelled card is hidden at once. It returns
// if its verdict fails, unless somebody else has labelled it meanwhile.
import { call, community, fail, say } from "./api.js";

const undoButton = document.getElementById("undo");
const store = `verdicts ${community}`;
const given = JSON.parse(sessionStorage.getItem(store) ?? "[]");
const cards = () => [...document.querySelectorAll("article:not([hidden])")];
let turn = Promise.resolve();

// Make one call at a time, so that an undo follows the verdict that it undoes.
function inTurn(work) {
  turn = turn.then(work).catch(fail).then(remember);
}

function remember() {
  sessionStorage.setItem(store, JSON.stringify(given.slice(-100)));
  undoButton.disabled = !given.length;
}

function show(card) {
  card.hidden = false;
  card.focus();
}

function judge(card, label) {
  const place = cards().indexOf(card);
  const decision_id = card.dataset.id;
  card.hidden = true;
  (cards()[place] ?? cards().at(-1))?.focus();
  const last = !cards().length;
  inTurn(async () => {
    const seen = Number(card.dataset.revision);
    const { revision } = await call("POST", "verdicts", { decision_id, label, revision: seen }).catch((error) => {
      if (error.status !== 409) show(card);
      else if (last && !cards().length) {
        sessionStorage.refused = error.message;
        location.reload();
      }
      throw error;
    });
    given.push({ decision_id, revision });
    remember();
    say(`Labelled ${label}.`);
    if (last && !cards().length) location.reload();
  });
}

function undo() {
  inTurn(async () => {
    if (!given.length) return;
    const { decision_id, revision } = given.pop();
    await call("POST", "verdicts/undo", { decision_id, revision });
    remember();
    const card = document.querySelector(`article[data-id="${decision_id}"]`);
    const { decision } = await call("GET", `decisions/${decision_id}`);
    if (!card || decision.label) return location.assign(`decision?id=${decision_id}`); // Another's label stands.
    card.dataset.revision = decision.revision;
    show(card);
    say("Undone.");
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const card = event.target.closest("article:not([hidden])");
  const move = (by) => (card ? cards()[cards().indexOf(card) + by] : cards()[0])?.focus();
  const once = (work) => () => event.repeat || work(); // A key that is held down labels only one comment.
  const act = {
    j: () => move(1),
    k: () => move(-1),
    o: once(() => card && judge(card, "ok")),
    t: once(() => card && judge(card, "toxic")),
    u: once(undo),
    enter: () => event.target === card && card.querySelector(".details").click(),
  }[event.key.toLowerCase()];
  act?.();
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.label) judge(target.closest("article"), target.dataset.label);
});
undoButton.addEventListener("click", undo);
remember();
cards()[0]?.focus({ preventScroll: true });
