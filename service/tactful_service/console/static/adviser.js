// This module tries the typed guidelines on some stored comments, one after another.
import { call, fail, make } from "./api.js";

const button = document.getElementById("try");
const SAID = { ok: "OK", toxic: "Breaks the guidelines", unsure: "Unsure" };

async function tryAll() {
  const guidelines = document.getElementById("adviser").elements.guidelines.value;
  const tried = [...document.querySelectorAll(".tried")];
  for (const each of tried) each.lastElementChild.textContent = "Not asked yet.";
  document.getElementById("trial").hidden = false;
  for (const { dataset, lastElementChild: said } of tried) {
    said.textContent = "Asking…";
    try {
      const { verdict, reason } = await call("POST", "adviser/try", { decision_id: dataset.id, guidelines });
      said.replaceChildren(make("b", { textContent: `${SAID[verdict]}. ` }), reason);
    } catch (error) {
      said.textContent = error.message;
      if (![404, 409].includes(error.status)) throw error;
    }
  }
}

button?.addEventListener("click", async () => {
  button.disabled = true;
  await tryAll().catch(fail);
  button.disabled = false;
});
