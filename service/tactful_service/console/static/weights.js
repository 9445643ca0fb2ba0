// This module marks the words that weigh most with the model, once their card is on the screen.
import { call, make } from "./api.js";

const LONGEST = 1000; // Each word costs the service a reading of the text.
const logit = (risk) => Math.log((risk + 1e-4) / (1 - risk + 1e-4));
let turn = Promise.resolve();

function mark(text, from, to) {
  let start = 0;
  for (const node of [...text.childNodes]) {
    const length = node.textContent.length;
    if (node.nodeType === Node.TEXT_NODE && start <= from && to <= start + length) {
      const range = new Range();
      range.setStart(node, from - start);
      range.setEnd(node, to - start);
      return range.surroundContents(make("mark"));
    }
    start += length;
  }
}

async function weigh(text) {
  if (!text.checkVisibility?.()) return;
  const { risk, parts } = await call("POST", "try", { text: text.textContent });
  const weights = parts.map(({ effect }) => logit(risk) - logit(risk - effect));
  const least = Math.max(0.4, Math.max(...weights) / 3);
  let start = 0;
  for (const [place, { text: words }] of parts.entries()) {
    if (weights[place] >= least) mark(text, start + words.search(/\S/), start + words.trimEnd().length);
    start += words.length;
  }
}

const observer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    observer.unobserve(target);
    turn = turn.then(() => weigh(target)).catch(() => {}); // The card is whole without its marks.
  }
});

// A key with a rate limit keeps its allowance for verdicts.
export function markWords(card) {
  const text = card.querySelector("[data-weigh]");
  if (text && text.textContent.length <= LONGEST && !("limited" in document.body.dataset)) observer.observe(text);
}
