// This module shows what some rules would have caught among the stored comments.
import { call, counted as count, make } from "./api.js";

const place = document.getElementById("trial");

function comment({ decision_id, text, label }) {
  const item = make("li");
  if (label) item.append(make("span", { className: "tag strong", textContent: label === "ok" ? "approved" : "removed" }), " ");
  const short = text.length > 200 ? `${text.slice(0, 200)}…` : text;
  item.append(make("a", { href: `decision?id=${decision_id}`, target: "_blank", textContent: short, dir: "auto" }));
  return item;
}

// `only` names the one rule to show. The others still run, since an earlier rule can decide first.
export async function showTrial(rules, only) {
  place.hidden = true;
  const trial = await call("POST", "rules/try", { rules });
  const tried = `${trial.complete ? "" : "the newest "}${count(trial.comments, "stored comment")}`;
  place.replaceChildren(make("h2", { textContent: `Tried on ${tried}` }));
  for (const found of trial.rules.filter(({ name }) => !only || name === only)) {
    const more = `, and changed the action on ${found.changed}. A person had approved ${found.approved} of them`;
    const summary = make("p");
    summary.append(make("b", { textContent: found.name }), ` would have caught ${found.caught}${found.caught ? more : ""}. ${found.why_none ?? ""}`.trimEnd());
    const list = make("ul");
    list.append(...found.decisions.map(comment));
    if (found.caught > found.decisions.length) list.append(make("li", { textContent: `and ${found.caught - found.decisions.length} more` }));
    place.append(summary, list);
  }
  place.hidden = false;
  place.scrollIntoView({ block: "nearest" });
}
