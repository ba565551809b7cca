"""The chart, installed in a real API server. There is no kubelet, so pods are made but not run."""

import json
import secrets
from collections import Counter

import pytest
from host import ROOT, until

CHART = ROOT / "deploy/helm"
POOLS = ROOT / "tests/deploy/pools.yaml"


@pytest.fixture(scope="module")
def kubernetes(host):
    """Its default namespace admits only pods that meet the `restricted` standard."""
    token = secrets.token_hex()
    (host.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    host.run("openssl", "genrsa", "-out", "accounts.key")
    host.serve("etcd", "etcd", "--data-dir=etcd")
    flags = """--etcd-servers=http://127.0.0.1:2379 --cert-dir=. --token-auth-file=tokens
        --bind-address=127.0.0.1 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none
        --service-cluster-ip-range=10.96.0.0/24 --service-account-issuer=test
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"""
    host.serve("apiserver", "kube-apiserver", *flags.split())
    until((host.folder / "apiserver.crt").exists)
    for setting in (
        "set-cluster test --server=https://127.0.0.1:6443 --certificate-authority=apiserver.crt",
        f"set-credentials test --token={token}",
        "set-context test --cluster=test --user=test",
        "use-context test",
    ):
        host.run("kubectl", "config", *setting.split())
    restrict = "kubectl label namespace default pod-security.kubernetes.io/enforce=restricted"
    until(lambda: host.attempt(*restrict.split()).returncode == 0)
    flags = """--kubeconfig=.kube/config --leader-elect=false --secure-port=0
        --controllers=deployment,replicaset,statefulset,serviceaccount"""
    host.serve("controllers", "kube-controller-manager", *flags.split())
    host.run("helm", "install", "night", CHART, "--values", POOLS)
    return lambda *query: json.loads(host.run("kubectl", "get", *query, "-o", "json"))["items"]


@pytest.fixture(scope="module")
def pods(kubernetes):
    return until(lambda: found if len(found := kubernetes("pods")) == 18 else None)


def role(pod):
    labels = pod["metadata"]["labels"]
    return labels.get("cultivar/pool", labels["app.kubernetes.io/component"])


def selected(pods, labels):
    return {role(pod) for pod in pods if labels.items() <= pod["metadata"]["labels"].items()}


def test_every_pod_is_admitted_as_restricted(host, pods):
    expected = {"broker": 1, "redis": 1, "h100": 8, "b200": 4, "trn2": 2, "cpu": 1, "models": 1}
    assert Counter(map(role, pods)) == expected
    assert "violates PodSecurity" in host.attempt("kubectl", "run", "lax", "--image=x").stderr


def test_pools_ask_for_their_devices_and_time_to_drain(pods):
    specs = {role(pod): pod["spec"] for pod in pods}
    limits = {
        name: spec["containers"][0]["resources"].get("limits") for name, spec in specs.items()
    }
    assert limits["h100"] == limits["b200"] == {"nvidia.com/gpu": "1"}
    assert limits["trn2"] == {"aws.amazon.com/neuron": "1"}
    assert specs["h100"]["terminationGracePeriodSeconds"] == 60
    assert specs["b200"]["terminationGracePeriodSeconds"] == 30


def test_secrets_reach_only_the_pods_that_need_them(pods):
    def holders(text):
        return {role(pod) for pod in pods if text in json.dumps(pod["spec"])}

    assert holders("redis-password") == {"broker", "redis"}
    assert holders("model-keys") == {"models"}


def test_services_and_policies_select_the_right_pods(kubernetes, pods):
    for service in kubernetes("services", "--selector=app.kubernetes.io/name=cultivar"):
        assert selected(pods, service["spec"]["selector"]) == {role(service)}
    redis, workers = (policy["spec"] for policy in kubernetes("networkpolicies"))
    assert selected(pods, redis["podSelector"]["matchLabels"]) == {"redis"}
    assert selected(pods, redis["ingress"][0]["from"][0]["podSelector"]["matchLabels"]) == {
        "broker"
    }
    assert selected(pods, workers["podSelector"]["matchLabels"]) == {"h100", "b200", "trn2", "cpu"}


def test_upgrade_is_accepted_and_the_store_outlives_the_release(host, kubernetes, pods):
    host.run("helm", "upgrade", "night", CHART, "--reuse-values", "--set=pools.b200.replicas=0")
    assert not kubernetes("deployments", "--selector=cultivar/pool=b200")
    host.run("helm", "uninstall", "night", "--wait=hookOnly")
    assert [claim["metadata"]["name"] for claim in kubernetes("pvc")] == ["store-night-redis-0"]


def test_chart_passes_the_linter(host):
    host.run("helm", "lint", "--strict", CHART, "--values", POOLS)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ("image=", "/image"),
        ("pools.h100.replica=1", "replica"),
        ("pools.h100.target=tpu", "/pools/h100/target"),
        ("pools.idle.replicas=1", "/pools/idle"),
        ("redis.storage=big", "/redis/storage"),
    ],
)
def test_schema_names_a_mistake(host, mistake, named):
    refusal = host.attempt("helm", "template", CHART, "--values", POOLS, "--set", mistake)
    assert refusal.returncode != 0 and named in refusal.stderr
