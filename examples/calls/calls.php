<?php
function call(string $path, ?array $body = null): array {
    $curl = curl_init(getenv("TACTFUL_URL") . $path);
    curl_setopt_array($curl, [
        CURLOPT_HTTPHEADER => ["Authorization: Bearer " . getenv("TACTFUL_KEY")],
        CURLOPT_RETURNTRANSFER => true,
        CURLOPT_TIMEOUT => 5,
    ] + ($body ? [CURLOPT_POSTFIELDS => json_encode($body)] : []));
    $answer = curl_exec($curl);
    if ($answer === false || curl_getinfo($curl, CURLINFO_RESPONSE_CODE) >= 300) {
        throw new RuntimeException($answer ?: curl_error($curl));
    }
    return json_decode($answer, true);
}

// 1. Ask about a new comment.
$decision = call("/decide", ["id" => 8812, "author" => "u17", "text" => "Thanks, that fixed it!"]);
echo $decision["action"], "\n"; // publish or withhold

// 2. When a moderator approves or removes it on your site, say so.
call("/feedback", ["id" => 8812, "label" => "ok"]);

// 3. Each minute, fetch the verdicts from Tactful's console. Keep "next", and send it as "after".
foreach (call("/reversals?after=0")["reversals"] as $reversal) {
    echo $reversal["id"], " ", $reversal["action"], "\n";
}
