// This module gives one verdict on all the selected comments.
import { community, counted } from "./api.js";
import { give } from "./outbox.js";

const bar = document.getElementById("selection");
const boxes = () => [...document.querySelectorAll("article:not([hidden]) .choose input")];
let unseen = {}; // These are the revisions of the selected comments that are not on the page.

// Return the verdicts on a card and its held copies. What is chosen on the card holds, and else on the bar.
export function verdictsOn(card, label, ...others) {
  const { dataset } = card;
  const fields = (name) => [card, ...others].flatMap((each) => each.querySelector?.(`[name=${name}]`) ?? []);
  const category = (label === "toxic" && fields("category").find(({ value }) => value)?.value) || null;
  const common = { label, category, teach: fields("teach").every(({ checked }) => checked), appealed: false, superseded: false };
  const own = { decision_id: dataset.id, revision: Number(dataset.revision), appealed: dataset.appeal === "open", superseded: "superseded" in dataset };
  const copies = Object.entries(JSON.parse(dataset.copies ?? "{}")).map(([decision_id, revision]) => ({ decision_id, revision }));
  return [own, ...copies].map((each) => ({ ...common, ...each }));
}

const chosen = () => boxes().filter((box) => box.checked).map((box) => box.closest("article"));

export function showSelection() {
  const count = chosen().length + Object.keys(unseen).length;
  bar.hidden = !count;
  bar.querySelector("b").textContent = `${count.toLocaleString("en")} selected`;
}

// `group` has revisions by id. Without it, the comments on the page are selected.
function select(group) {
  unseen = { ...group };
  for (const box of boxes()) {
    const { id } = box.closest("article").dataset;
    box.checked = !group || id in group;
    delete unseen[id];
  }
  showSelection();
}

// Give the selected comments a verdict, as their button does. Return whether there are any.
export function judgeSelection(label) {
  if (bar.hidden) return false;
  bar.querySelector(`[data-all=${label}]`).click();
  return true;
}

// `given` is called with the cards that have had a verdict.
export function offerSelection(given) {
  document.addEventListener("change", showSelection);
  // The bar goes away at the first half of a double click, and the second would hit a link behind it.
  document.addEventListener("click", (event) => event.detail > 1 && event.target.closest("a") && event.preventDefault());
  document.getElementById("select-all")?.addEventListener("click", ({ target }) => select(JSON.parse(target.dataset.group ?? "null")));
  bar.addEventListener("click", ({ target, detail }) => {
    const label = target.dataset.all;
    if ("clears" in target.dataset) select({});
    if (!label || detail > 1) return;
    const cards = chosen();
    const others = Object.entries(unseen).map(([id, revision]) => ({ dataset: { id, revision } }));
    const verdicts = [...cards, ...others].flatMap((card) => verdictsOn(card, label, bar));
    const question = `${label === "ok" ? "Publish" : "Withhold"} ${counted(verdicts.length, "comment")} in “${community.get("community")}”?`;
    if (!confirm(question + (others.length ? ` ${others.length} of them are not on this page.` : ""))) return;
    give(verdicts);
    bar.querySelector("select").value = "";
    bar.querySelector("[name=teach]").checked = true;
    select({});
    given(cards);
  });
}
