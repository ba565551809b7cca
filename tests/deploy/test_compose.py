"""Compose reads the file, and its commands run in the image. No container engine is used."""

import json
import shutil
import socket
from pathlib import Path

import pytest
import yaml
from host import ROOT, until
from image import Image, fetch, finish_search


@pytest.fixture(scope="module")
def project(host):
    folder = host.folder / "compose"
    shutil.copytree(ROOT / "deploy/compose", folder, ignore=shutil.ignore_patterns("secrets"))
    shutil.copytree(ROOT / "deploy/monitoring", host.folder / "monitoring")
    host.run(folder / "make-secrets.sh")
    command = ["docker-compose", "--profile=*", "config", "--format=json"]
    return json.loads(host.run(*command, cwd=folder))


@pytest.fixture(scope="module")
def running(host, project):
    image = Image(host)
    for name in ("redis", "broker", "cpu"):
        service = project["services"][name]
        files = [(project["secrets"][s["source"]]["file"], s["target"]) for s in service["secrets"]]
        image.start(name, service["command"], files, peers=["redis", "broker"])
        if name == "redis":
            until(lambda: "Ready to accept" in (host.folder / "redis.log").read_text())
    yield
    image.remove_all()


def test_services_are_confined_and_publish_only_on_loopback(project):
    for service in project["services"].values():
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        mounts = [each for each in service.get("volumes", []) if each["type"] == "bind"]
        assert all(Path(each["source"]).exists() for each in mounts)
    for name in ("cpu", "cuda"):
        assert list(project["services"][name]["networks"]) == ["cluster"]
    assert project["networks"]["cluster"]["internal"]


def test_grafana_is_pointed_at_what_exists(project):
    folder = ROOT / "deploy"
    [source] = yaml.safe_load((folder / "compose/grafana-datasource.yaml").read_text())[
        "datasources"
    ]
    [provider] = yaml.safe_load((folder / "monitoring/grafana-provider.yaml").read_text())[
        "providers"
    ]
    grafana = project["services"]["grafana"]
    server = project["services"][source["url"].removeprefix("http://").removesuffix(":9090")]
    assert grafana["networks"].keys() & server["networks"].keys()
    assert provider["options"]["path"] in [each["target"] for each in grafana["volumes"]]


def test_commands_finish_a_search(host, project, running):
    finish_search(host, project["secrets"]["key"]["file"])


def test_redis_allows_only_what_a_broker_does(project, running):
    password = Path(project["secrets"]["CULTIVAR_REDIS_PASSWORD"]["file"]).read_text().strip()
    with socket.create_connection(("127.0.0.1", 6379)) as link, link.makefile() as replies:

        def answer(command):
            link.sendall(f"{command}\r\n".encode())
            return replies.readline().split()[0]

        assert answer("LLEN {cultivar}:log") == "-NOAUTH"
        assert answer(f"AUTH cultivar {password}") == "+OK"
        assert answer("LLEN {cultivar}:log").startswith(":")
        for command in ("FLUSHALL", "DEL {cultivar}:log", "CONFIG SET appendonly no", "GET other"):
            assert answer(command) == "-NOPERM"


def test_prometheus_scrapes_the_broker(host, running):
    (host.folder / "hosts").write_text("127.0.0.1 broker\n")
    script = 'mount --bind hosts /etc/hosts && exec prometheus --config.file="$0"'
    settings = shutil.copy(ROOT / "deploy/compose/prometheus.yaml", host.folder)
    shutil.copy(ROOT / "deploy/monitoring/alerts.yaml", host.folder)
    host.serve("prometheus", "unshare", "--mount", "sh", "-c", script, settings)
    query = "/api/v1/query?query=cultivar_store_up"
    until(lambda: '"job":"cultivar-broker"' in (fetch(9090, query) or ""))
    assert "CultivarRedisDown" in fetch(9090, "/api/v1/rules")
