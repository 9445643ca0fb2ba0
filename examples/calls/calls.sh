#!/bin/sh
set -e
call() { curl --silent --show-error --fail-with-body -H "Authorization: Bearer $TACTFUL_KEY" "$@"; echo; }

# 1. Ask about a new comment. "action" in the answer is publish or withhold.
call "$TACTFUL_URL/decide" -d '{"id": 8812, "author": "u17", "text": "Thanks, that fixed it!"}'

# 2. When a moderator approves or removes it on your site, say so.
call "$TACTFUL_URL/feedback" -d '{"id": 8812, "label": "ok"}'

# 3. Each minute, fetch the verdicts from Tactful's console. Keep "next", and send it as "after".
call "$TACTFUL_URL/reversals?after=0"
