// This module works a list of comments, and loads it again once a change is saved.
import { counted } from "./api.js";
import { effect, events, give, undo } from "./outbox.js";
import { offerSelection } from "./selection.js";

let changed = false;
let done = "Labelled";

export function giveAndReload(verdicts, verb) {
  [changed, done] = [true, verb];
  give(verdicts);
}

offerSelection(() => (changed = true));
document.getElementById("undo").addEventListener("click", ({ detail }) => detail < 2 && (changed = undo().length > 0));
events.addEventListener("stored", ({ detail }) => changed && (sessionStorage.done = `${done} ${counted(detail.stored, "comment")}.${detail.stored && done === "Labelled" ? ` ${effect(detail)}` : ""}`));
events.addEventListener("undone", ({ detail }) => changed && (sessionStorage.done = `Undone: ${detail.description}.`));
events.addEventListener("drained", () => changed && location.reload());
