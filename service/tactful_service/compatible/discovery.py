"""Make the discovery document, from which Google's libraries build a client."""

from typing import Any

from pydantic.json_schema import models_json_schema

from tactful_service.compatible import messages

_METHODS = {
    "analyze": (messages.AnalyzeCommentRequest, messages.AnalyzeCommentResponse),
    "suggestscore": (messages.SuggestCommentScoreRequest, messages.SuggestCommentScoreResponse),
}
_PARAMETERS = {"prettyPrint": "boolean"} | dict.fromkeys(
    ["key", "alt", "fields", "quotaUser", "$.xgafv", "community"], "string"
)


def document(root: str) -> dict[str, Any]:
    models: list[Any] = [model for pair in _METHODS.values() for model in pair]
    _, found = models_json_schema([(m, "validation") for m in models], ref_template="{model}")
    methods = {
        name: {
            "id": f"commentanalyzer.comments.{name}",
            "path": f"v1alpha1/comments:{name}",
            "httpMethod": "POST",
            "parameters": {},
            "request": {"$ref": request.__name__},
            "response": {"$ref": response.__name__},
        }
        for name, (request, response) in _METHODS.items()
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": "commentanalyzer:v1alpha1",
        "name": "commentanalyzer",
        "version": "v1alpha1",
        "title": "Tactful, in the form of the Perspective API",
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "batchPath": "batch",
        "parameters": {n: {"type": kind, "location": "query"} for n, kind in _PARAMETERS.items()},
        "schemas": {name: {"id": name, **_plain(each)} for name, each in found["$defs"].items()},
        "resources": {"comments": {"methods": methods}},
    }


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Convert a JSON schema to the discovery format's older dialect, which has no unions."""
    schema = schema | schema.get("anyOf", [{}])[0]
    plain = {
        name: schema[name] for name in ("$ref", "type", "enum", "description") if name in schema
    }
    plain |= {n: _plain(schema[n]) for n in ("items", "additionalProperties") if n in schema}
    if "properties" in schema:
        plain["properties"] = {name: _plain(field) for name, field in schema["properties"].items()}
    return plain
