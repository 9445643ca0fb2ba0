"""These tests have real Compose work out the containers, and run their commands as processes."""

import json
import os
import shutil
import subprocess
from pathlib import Path, PurePosixPath

import pytest
import yaml

from tactful.process import machine
from tactful.settings import Settings
from tests.servers import free_port, refused, tactful
from tests.support import ROOT

SECRETS = {"TACTFUL_ADMIN_KEY": "sesame", "POSTGRES_PASSWORD": "hunter2"}
ON_CPU, ON_GPU = ["service", "worker"], ["service-gpu", "worker-gpu"]


@pytest.fixture(scope="module")
def compose():
    for command in ([ROOT / ".servers/bin/docker-compose"], ["docker", "compose"]):
        version = [*command, "version"]
        if shutil.which(command[0]) and not subprocess.run(version, capture_output=True).returncode:
            return command
    pytest.skip("Docker Compose is missing: run tests/get-servers")


@pytest.fixture
def resolve(compose, tmp_path):
    """Return the services that Compose makes of .env.example with some more lines."""
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def services(lines, profile="*", shell=None):
        if lines is not None:
            more = "".join(f"{name}={value}\n" for name, value in lines.items())
            (tmp_path / ".env").write_text((ROOT / ".env.example").read_text() + more)
        command = [*compose, "--profile", profile, "config", "--format", "json"]
        variables = {name: os.environ[name] for name in ("PATH", "HOME")} | (shell or {})
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stderr)
        return json.loads(done.stdout)["services"]

    return services


def test_every_setting_is_passed_on_but_the_volumes_and_the_gpu(resolve):
    lines = {f"TACTFUL_{name.upper()}": f"my {name}" for name in Settings.model_fields}
    services = resolve(SECRETS | lines)
    volumes = {"TACTFUL_DATA_DIR": "/data", "TACTFUL_CACHE_DIR": "/cache/tactful"}
    gpu = {"TACTFUL_DEVICE": "cuda", "TACTFUL_BACKEND": "torch"}
    for name in ON_CPU + ON_GPU:
        passed = {k: v for k, v in services[name]["environment"].items() if "TACTFUL_" in k}
        assert passed == lines | volumes | (gpu if name in ON_GPU else {})


def test_the_secrets_are_enough_and_may_come_from_the_shell(resolve):
    from_shell = resolve(None, "none", shell=SECRETS)
    blank_urls = {"TACTFUL_DATABASE_URL": "", "TACTFUL_REDIS_URL": ""}
    for services in (from_shell, resolve(SECRETS | blank_urls, "none")):
        assert services.keys() == {*ON_CPU, "postgres", "redis", "prometheus"}
        for name in ON_CPU:
            variables = services[name]["environment"]
            assert variables["TACTFUL_DATABASE_URL"] == "postgresql://tactful@postgres/tactful"
            assert variables["TACTFUL_REDIS_URL"] == "redis://redis:6379/0"
            assert variables["PGPASSWORD"] == "hunter2"
        assert services["service"]["environment"]["TACTFUL_ADMIN_KEY"] == "sesame"


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(resolve, missing):
    with pytest.raises(ValueError, match=f"set {missing} in .env"):
        resolve(SECRETS | {missing: ""})


def test_every_port_is_on_loopback_and_every_mounted_file_exists(resolve, tmp_path):
    for service in resolve(SECRETS).values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        for mount in service.get("volumes", []):
            if mount["type"] == "bind":
                assert (ROOT / Path(mount["source"]).relative_to(tmp_path)).is_file()


def test_the_cpu_image_is_slim_unless_another_is_asked_for(resolve):
    def images(lines):
        services = resolve(SECRETS | lines)
        built = [services[name]["build"]["args"] for name in ON_CPU + ON_GPU]
        return {(each["BASE"], each["DEVICE"], each["EXTRA"]) for each in built}

    base = "python:3.12-slim"
    assert images({}) == {(base, "cpu", "slim"), (base, "cuda", "server")}
    chosen = images({"IMAGE_EXTRA": "server", "IMAGE_BASE": "mine"})
    assert chosen == {("mine", "cpu", "server"), ("mine", "cuda", "server")}


@pytest.mark.parametrize("name", ON_GPU)
def test_a_gpu_service_exits_without_a_gpu(resolve, name, tmp_path, redis_server):
    if machine.device("auto") == "cuda":
        pytest.skip("there is a CUDA device")
    service = resolve(SECRETS | {"TACTFUL_DEVICE": "auto"})[name]
    local = dict.fromkeys(["TACTFUL_DATA_DIR", "TACTFUL_CACHE_DIR", "HF_HOME"], str(tmp_path))
    local |= {"TACTFUL_DATABASE_URL": "", "TACTFUL_REDIS_URL": redis_server.url}
    command = [word.replace("0.0.0.0", "127.0.0.1") for word in service["command"]]
    command += ["--port" if name == "service-gpu" else "--metrics-port", free_port()]
    refused(tactful(*command, **service["environment"] | local), "TACTFUL_DEVICE is cuda, but")


def test_grafana_is_given_the_dashboard_and_prometheus(resolve, tmp_path):
    services = resolve(SECRETS, "grafana")
    files = {
        PurePosixPath(mount["target"]): ROOT / Path(mount["source"]).relative_to(tmp_path)
        for mount in services["grafana"]["volumes"]
        if mount["type"] == "bind"
    }

    def only_file_in(folder):
        [file] = [source for target, source in files.items() if str(target.parent) == folder]
        return yaml.safe_load(file.read_text())

    [provider] = only_file_in("/etc/grafana/provisioning/dashboards")["providers"]
    [source] = only_file_in("/etc/grafana/provisioning/datasources")["datasources"]
    [choice] = only_file_in(provider["options"]["path"])["templating"]["list"]
    assert (choice["type"], choice["query"]) == ("datasource", source["type"])
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    variables = services["grafana"]["environment"]
    assert PurePosixPath(variables["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]) in files
    assert variables["GF_SECURITY_ADMIN_PASSWORD"] == "sesame"
