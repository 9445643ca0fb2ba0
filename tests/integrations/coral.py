"""A stand-in for Coral, which acts as its source does."""

import hashlib
import hmac
import json

import httpx


def signature(secret, body):
    return f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"


class Coral:
    """Its external phase, and the feedback of its Perspective integration."""

    def __init__(self, url, key, secrets):
        self._url, self._key, self.secrets = url, key, secrets

    def submit(self, text, author="a1", role="COMMENTER"):
        """Return the phase's opinion. Any failure lets the comment go on, as in Coral."""
        request = {
            "action": "NEW",
            "comment": {"body": text, "parentID": None},
            "author": {"id": author, "role": role},
            "story": {"id": "s1", "url": "https://news.example/story"},
            "site": {"id": "site1"},
            "tenantID": "t1",
            "tenantDomain": "coral.example",
        }
        body = json.dumps(request, indent=2, ensure_ascii=False).encode()
        headers = {"X-Coral-Signature": ",".join(signature(each, body) for each in self.secrets)}
        answer = httpx.post(
            f"{self._url}/coral/phase?key={self._key}", content=body, headers=headers
        )
        self.last_status = answer.status_code
        return answer.json() if answer.is_success and answer.content else {}

    def moderate(self, text, rejected):
        body = {"comment": {"text": text}, "languages": ["en"], "communityId": "Coral:news"}
        body["attributeScores"] = {"TOXICITY": {"summaryScore": {"value": int(rejected)}}}
        url = f"{self._url}/v1alpha1/comments:suggestscore?key={self._key}"
        httpx.post(url, json=body).raise_for_status()
