"""`cultivar mcp`, driven by the official client and by raw lines."""

import asyncio
import json
import subprocess
import time

import pytest
from mcp import Client, StdioServerParameters

PATIENCE_SECONDS = 240


@pytest.fixture
def search(product, request):
    """A run that has judged its starting kernel, and ends after one more."""
    product.write("task/start.cpp", getattr(request, "param", "") + product.kernel(nap=4000))
    log = product.folder / "run.log"
    with log.open("w") as stderr:
        arguments = ["task", "--model", "mcp", "--dir", "run", "--candidates", "2", "--json"]
        arguments += ["--config", "settings.yaml"]
        run = product.start("run", *arguments, stdout=subprocess.PIPE, stderr=stderr)
    with run:
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while "the champion is #1" not in log.read_text():
                assert run.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield run
        finally:
            run.terminate()


def connect(product, mode="auto"):
    server = StdioServerParameters(
        command=product.binary,
        args=["mcp", "--dir", "run"],
        env=product.environment,
        cwd=product.folder,
    )
    return Client(server, mode=mode, read_timeout_seconds=PATIENCE_SECONDS)


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content
    return result.content[0].text


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_official_client_makes_its_kernel_the_champion(product, search, mode, version):
    right = product.kernel(nap=0)
    wrong = product.kernel(nap=0, formula="gain + x[i]")

    async def work():
        async with connect(product, mode) as client:
            assert client.protocol_version == version
            assert client.server_info.name == "cultivar"
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.input_schema["required"] for tool in tools} == {
                "take_job": [],
                "check_kernel": ["code"],
                "submit_kernel": ["idea", "code"],
                "build_kernel": [],
                "disassemble_kernel": [],
                "profile_kernel": [],
                "sweep_knobs": [],
            }
            assert "call take_job first" in await refusal(client, "check_kernel", code=right)

            job = await answer(client, "take_job")
            assert "kNap = 4000;" in job
            assert await answer(client, "take_job") == job

            verdict = await answer(client, "check_kernel", code=wrong)
            assert verdict.startswith("wrong:") and "but should be" in verdict
            assert (await answer(client, "check_kernel", code=right)).startswith("pass:")
            awake = edit("constexpr int kNap = 4000;", "constexpr int kNap = 0;")
            assert (await answer(client, "check_kernel", code=awake)).startswith("pass:")

            stray = edit("no such line", "another")
            assert "no such line" in await refusal(client, "submit_kernel", idea="No.", code=stray)
            assert "`idea`" in await refusal(client, "submit_kernel", code=right)
            # The client leaves at once, as an agent that has finished does.
            assert "Submitted" in await answer(client, "submit_kernel", idea="Wake.", code=right)

    asyncio.run(work())

    report, _ = search.communicate(timeout=PATIENCE_SECONDS)
    assert search.returncode == 0
    assert json.loads(report)["champion"]["id"] == 2
    assert right in (product.folder / "run/best/scale.cpp").read_text()
    # Checks and refusals left no trace.
    assert len(product.run("variants", "--dir", "run", "--json").splitlines()) == 2
    assert json.loads(product.run("attempts", "--dir", "run", "--json"))["idea"] == "Wake."


LONG_COMMENT = "".join(f"// Line {n}.\n" for n in range(2000)) + "// " + "é" * 15_000 + "\n"


@pytest.mark.parametrize("search", [LONG_COMMENT], ids=["long kernel"], indirect=True)
def test_long_job_comes_in_numbered_parts_that_make_the_whole(product, search):
    async def work():
        async with connect(product) as client:
            assert "call take_job first" in await refusal(client, "take_job", part=2)
            parts = [await answer(client, "take_job")]
            while f"take_job with part {len(parts) + 1} " in parts[-1].partition("\n")[0]:
                parts.append(await answer(client, "take_job", part=len(parts) + 1))
            assert f"has {len(parts)} parts" in await refusal(client, "take_job", part=99)
            assert "from 1 up" in await refusal(client, "take_job", part=0)
            huge = "// " + "x" * (5 << 20) + "\n" + product.kernel(nap=0)
            assert "4 MiB" in await refusal(client, "submit_kernel", idea="Pad.", code=huge)
            return parts

    parts = asyncio.run(work())
    assert parts[-1].startswith(f"[Part {len(parts)} of {len(parts)}.]")
    assert max(len(part.encode()) for part in parts) < 24_100
    assert LONG_COMMENT in "".join(part.partition("\n")[2] for part in parts)


def test_client_that_skips_discovery_is_told_how_to_start_a_search(product):
    async def work():
        async with connect(product, "2026-07-28") as client:
            return await refusal(client, "take_job")

    assert "cultivar run TASK --model mcp" in asyncio.run(work())


def request(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})


def replies(product, *lines):
    said = product.run("mcp", stdin="".join(line + "\n" for line in lines))
    return [json.loads(line) for line in said.splitlines()]


@pytest.mark.parametrize(
    ("line", "identifier", "code"),
    [
        ("{not json", None, -32700),
        ('{"jsonrpc": "2.0", "id": 7}', 7, -32600),
        (request("resources/list"), 7, -32601),
        (request("tools/call", name="no_such_tool"), 7, -32602),
        (request("tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "1"}), 7, -32022),
    ],
    ids=["unparsable", "no method", "unknown method", "unknown tool", "unknown version"],
)
def test_bad_line_gets_its_error_and_the_server_goes_on(product, line, identifier, code):
    error, pong = replies(product, line, request("ping"))
    assert (error["id"], error["error"]["code"]) == (identifier, code)
    assert pong == {"jsonrpc": "2.0", "id": 7, "result": {}}


def test_notification_gets_no_answer(product):
    notification = json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert [reply["id"] for reply in replies(product, notification, request("ping"))] == [7]


def test_server_exits_at_end_of_input(product):
    assert replies(product) == []


def test_server_exits_at_end_of_input_while_it_holds_a_job(product, search):
    said = product.run("mcp", "--dir", "run", stdin=request("tools/call", name="take_job") + "\n")
    assert "kNap = 4000;" in json.loads(said)["result"]["content"][0]["text"]
    assert search.poll() is None
