"""The commands of the chart's pods, run in the image with the variables and key that they name."""

import yaml
from host import ROOT, until
from image import Image, finish_search


def test_commands_finish_a_search(host):
    values = "image=cultivar,pools.cpu.replicas=1,pools.cpu.target=cpu"
    rendered = host.run("helm", "template", "night", ROOT / "deploy/helm", "--set", values)
    specs = [each["spec"] for each in yaml.safe_load_all(rendered)]
    found = [spec["template"]["spec"]["containers"][0] for spec in specs if "template" in spec]
    containers = {each["name"]: each for each in found}
    key = host.folder / "key"
    host.run("cultivar", "keygen", key)
    key.chmod(0o644)

    image = Image(host)
    try:
        for name in ("redis", "broker", "worker"):
            each = containers[name]
            mounts = [mount for mount in each["volumeMounts"] if mount["name"] == "key"]
            files = [(key, f"{mount['mountPath']}/key") for mount in mounts]
            variables = [f"{entry['name']}=an odd #pass@word" for entry in each.get("env", [])]
            image.start(name, each["args"], files, variables, ["night-redis", "night-broker"])
            until(lambda: "Ready to accept" in (host.folder / "redis.log").read_text())
        finish_search(host, key)
    finally:
        image.remove_all()
