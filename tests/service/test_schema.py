"""Schemathesis must find no server error, and no answer outside the OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import teach

# Each operation gets this many examples, after its edge cases.
EXAMPLES = os.environ.get("SCHEMA_EXAMPLES", "5")
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
KEY = {"Authorization": "Bearer sesame"}


@pytest.mark.parametrize("way", ["keyless", "with its key", "without its key"])
def test_every_answer_is_in_the_schema(serve, small, redis_server, tmp_path, request, way):
    # With Redis and no worker, nothing is ever sent to the webhooks that it makes up.
    settings = {"redis_url": redis_server.url}
    if way == "with its key":
        settings["database_url"] = request.getfixturevalue("postgres_url")
    http = serve(small, admin_key=None if way == "keyless" else "sesame", **settings)
    if way != "keyless":
        http.headers.update(KEY)
    ids = [made["decision_id"] for made in teach(http)]
    (tmp_path / "schemathesis.toml").write_text(
        f"[dictionaries.decisions]\nvalues = {json.dumps(ids)}\n[parameters]\n"
        + "".join(
            f'"{name}" = {{ dictionary = "decisions", probability = 0.7 }}\n'
            for name in ("path.id", "body.decision_id")
        )
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{http.base_url}/openapi.json",
    ]
    command += ["--checks", CHECKS, "--max-examples", EXAMPLES, "--seed", "0", "--no-color"]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    command += ["--exclude-name", "POST /notifications/test"]  # The service itself sends that one.
    command += {
        # Creating a key would lock the service.
        "keyless": [
            *("--header", f"Authorization: Bearer {http.replica.keyring.local_token}"),
            *("--exclude-name", "POST /keys", "--phases", "fuzzing"),
        ],
        "with its key": [
            "--header",
            "Authorization: Bearer sesame",
            "--phases",
            "coverage,fuzzing",
        ],
        "without its key": ["--phases", "fuzzing"],
    }[way]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    reached = 'requests_total{route="/keys",status="200"}' in http.get("/metrics").text
    assert reached == (way != "without its key")
