async function call(path, body) {
  const answer = await fetch(process.env.TACTFUL_URL + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${process.env.TACTFUL_KEY}` },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(5000),
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// 1. Ask about a new comment.
const { action } = await call("/decide", { id: 8812, author: "u17", text: "Thanks, that fixed it!" });
console.log(action); // publish or withhold

// 2. When a moderator approves or removes it on your site, say so.
await call("/feedback", { id: 8812, label: "ok" });

// 3. Each minute, fetch the verdicts from Tactful's console. Keep `next`, and send it as `after`.
const { reversals, next } = await call("/reversals?after=0");
for (const { id, action } of reversals) console.log(id, action);
