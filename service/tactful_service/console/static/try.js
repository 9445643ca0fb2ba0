// This module shows what the current model makes of a text, and which parts move its risk.
import { call, fail, make } from "./api.js";

const place = document.getElementById("explanation");
const percent = (share) => `${Math.round(100 * share)}%`;

async function explain(text) {
  const { action, decided_by, rule, risk, model_version, parts, scores } = await call("POST", "try", { text });
  const verdict = make("p");
  const why = {
    precedent: "but a label on this text, or on a near-copy, says to",
    rule: `but the rule “${rule}” says to`,
  }[decided_by] ?? "and its best guess is to";
  verdict.append(
    `Today's model (version ${model_version}) sees a risk of ${percent(risk)}, ${why} `,
    make("span", { className: `tag ${action}`, textContent: action }),
  );
  place.replaceChildren(verdict);
  const shown = Object.entries(scores ?? {}).filter(([, score]) => score >= 0.1);
  const named = shown.map(([name, score]) => `${name.replace("_", " ")} ${percent(score)}`);
  if (named.length) place.append(make("p", { className: "quiet", textContent: `Signs of: ${named.join(", ")}.` }));
  if (!parts.length) return;
  const marked = make("p", { className: "marked", dir: "auto" });
  for (const { text, effect } of parts) {
    const strength = Math.abs(effect) > 0.15 ? "much" : "some";
    const className = Math.abs(effect) < 0.04 ? "" : `${effect > 0 ? "raises" : "lowers"} ${strength}`;
    marked.append(make("span", { textContent: text, className, title: `Without it: ${percent(risk - effect)}` }));
  }
  const note = "Underlined in red: the risk falls without it. Green: it rises.";
  place.append(marked, make("small", { textContent: note }));
}

// The model judged the author's own words, so the quotations are left out.
function ownWords(text) {
  const own = [...text.childNodes].map((node) => (node.className === "quoted" ? "\n" : node.textContent)).join("");
  return own.trim() ? own : text.textContent;
}

if (place?.dataset.of) explain(ownWords(document.querySelector(place.dataset.of))).catch(fail);
document.getElementById("try")?.addEventListener("submit", (event) => {
  event.preventDefault();
  explain(document.getElementById("text").value).catch(fail);
});
