// This module shows what a change of rules would hit among good comments, before it is saved.
import { call, counted, make } from "./api.js";

const place = document.getElementById("check");
const SHOWN = 200;
const MANY = 10; // A few published comments may be the very ones that an entry is meant for.
const isBroad = ({ approved, ordinary, published }) => approved || ordinary || published >= MANY;

export const hideCheck = () => place && (place.hidden = true);

export function listOf(items, limit, element) {
  const list = make("ul", { className: "entries" });
  list.append(...items.slice(0, limit).map((item) => element(item, make("li"))));
  if (items.length > limit) list.append(make("li", { textContent: `and ${(items.length - limit).toLocaleString("en")} more` }));
  return list;
}

export const asText = (text, item) => Object.assign(item, { textContent: text, dir: "auto" });

function choice(found, item) {
  const kinds = ["approved", "published", "ordinary"].filter((kind) => found[kind]);
  const box = make("input", { type: "checkbox", checked: true, onchange: () => (found.kept = !box.checked) });
  const words = make("span");
  words.append(
    make("code", { textContent: found.entry, dir: "auto" }),
    ` hits ${kinds.map((kind) => counted(found[kind], `${kind} comment`)).join(" and ")}`,
    make("small", { textContent: found.example, dir: "auto" }),
  );
  const label = make("label", { className: "check" });
  label.append(box, words);
  item.append(label);
  return item;
}

function without(rules, dropped) {
  const gone = new Set(dropped.map(({ rule, condition, entry }) => JSON.stringify([rule, condition, entry])));
  // A rule that loses a whole list is dropped, since without that condition it would cover more.
  return rules.flatMap((rule) => {
    const when = { ...rule.when };
    for (const key of ["words", "pattern", "domains"].filter((key) => when[key])) {
      const listed = [when[key]].flat();
      const kept = listed.filter((entry) => !gone.has(JSON.stringify([rule.name, key, entry])));
      if (!kept.length) return [];
      if (kept.length < listed.length) when[key] = kept;
    }
    return [{ ...rule, when }];
  });
}

// `save` gets the rules, at once or after a click. `read` is what a file was understood to say.
export async function checkFirst(rules, save, attempt, { leftOut = [], read = [] } = {}) {
  const check = await call("POST", "rules/check", { rules });
  const broad = check.entries.filter(isBroad);
  if (!broad.length && !leftOut.length && !read.length) return save(rules);
  const heading = make("h2", { textContent: "Before this is saved", tabIndex: -1 });
  const say = (textContent) => make("p", { textContent });
  place.replaceChildren(heading, ...read);
  if (leftOut.length) place.append(say("Tactful cannot use these, and leaves them out:"), listOf(leftOut, SHOWN, asText));
  if (broad.length) {
    const share = `${broad.length.toLocaleString("en")} of the ${check.new_entries.toLocaleString("en")} new entries`;
    place.append(say(`${share} would hit good comments. Those that are ticked will be left out.`), listOf(broad, SHOWN, choice));
  }
  const button = (textContent, work, className = "") =>
    make("button", { textContent, className, onclick: ({ detail }) => detail < 2 && attempt(work) });
  const buttons = make("div", { className: "row" });
  if (broad.length) buttons.append(button("Save without the ticked ones", () => save(without(rules, broad.filter(({ kept }) => !kept))), "main"));
  buttons.append(button(broad.length ? "Save them all" : "Go on, and save", () => save(rules), broad.length ? "" : "main"), button("Do not save", hideCheck));
  place.append(buttons);
  place.hidden = false;
  heading.focus();
}
