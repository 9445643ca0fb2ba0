// This module has the model forget a group of removals: each gets a verdict that teaches nothing.
import { counted } from "./api.js";
import { giveAndReload } from "./list.js";

const button = document.getElementById("forget");

button?.addEventListener("click", ({ detail }) => {
  const seen = JSON.parse(button.dataset.seen);
  if (detail > 1 || !confirm(`Stop learning from ${counted(seen.length, "removed comment")}? None is published, and Undo takes this back.`)) return;
  button.disabled = true;
  giveAndReload(seen.map((each) => ({ ...each, label: "toxic", teach: false, appealed: false })), "Forgot");
});
