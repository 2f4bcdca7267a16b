"""The TypeScript client, packed and installed outside the checkout, and a stock Connect client."""

import json
import os
import shutil
import subprocess

import pytest

from support.calls import CONTRACT, DETAILS, HEARD, OPENING, PHONE, QUESTION, UNHEARD, WINDOW, profile, values
from support.model import ToolCall
from support.server import BINARY, ROOT

PACKAGE = ROOT / "clients/typescript"


def run(*command, cwd, stdin="", **variables):
    env = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "RUST_LOG")} | variables
    env["PATH"] = f"{PACKAGE / 'node_modules/.bin'}{os.pathsep}{env['PATH']}"
    ran = subprocess.run(command, cwd=cwd, env=env, input=stdin, text=True, capture_output=True, timeout=300)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, in which the examples and the tests are compiled against the installed package."""
    assert (PACKAGE / "node_modules").exists(), "the npm packages are not installed: run scripts/test"
    outer = tmp_path_factory.mktemp("node")
    # Other packages than callmem are found one folder up.
    (outer / "node_modules").symlink_to(PACKAGE / "node_modules")
    (project := outer / "project").mkdir()
    (project / "package.json").write_text('{"type": "module"}')
    run("npm", "pack", "--pack-destination", project, cwd=PACKAGE)
    run("npm", "install", "--offline", "--no-audit", *project.glob("*.tgz"), cwd=project)
    template = json.dumps(
        {
            "version": "v2",
            "plugins": [{"local": "protoc-gen-es", "out": "gen", "opt": ["target=ts", "import_extension=js"]}],
        }
    )
    run("buf", "generate", "--template", template, ROOT / "proto", cwd=project)
    for source in [*ROOT.glob("examples/platforms/*.ts"), *ROOT.glob("tests/node/*.ts")]:
        shutil.copy(source, project)
    options = {"strict": True, "module": "nodenext", "target": "es2022", "types": ["node"], "skipLibCheck": True}
    (project / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    run("tsc", cwd=project)
    return project


def test_the_clients_guarantees_hold(project):
    report = run(
        "node", "--test", "--test-reporter=tap", "client.test.js", cwd=project, CALLMEM_TEST_BINARY=str(BINARY)
    )
    assert "# fail 0" in report and "# pass 0" not in report


def test_the_example_holds_a_long_call_with_a_tool_and_a_barge_in(project, serve, model):
    server, model.default = serve("--window", WINDOW), QUESTION
    model.replies += [QUESTION, f"{HEARD} {UNHEARD}", ToolCall("open_claim", {}), "Your claim is open."]
    lines = [*OPENING, f"!{HEARD}", "Please open a claim.", *DETAILS, "Which contract was that on?"]
    # The example's deadlines are for a machine that is not running other tests.
    example = (project / "text-call.js").read_text()
    patient = example.replace("new Client({", "new Client({ deadlines: { turn: 30000, start: 30000 },")
    (project / "patient-call.js").write_text(patient)
    variables = {"CALLMEM_URL": server.url, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "test"}
    printed = run("node", "patient-call.js", PHONE, cwd=project, stdin="\n".join(lines), **variables)

    assert {"role": "assistant", "content": HEARD} in model.requests[2]["messages"] and "voucher" not in model.prompt(2)
    assert CONTRACT in model.prompt() and "CL-70415" in model.prompt()
    assert DETAILS[0] not in model.prompt().splitlines()
    record = profile(server)["recentRecords"][0]
    assert CONTRACT in values(record) and CONTRACT in printed.splitlines()[-1] and "voucher" not in str(record)
    assert [(action["name"], action["status"]) for action in record["actions"]] == [
        ("open_claim", "ACTION_STATUS_DONE")
    ]


def test_a_stock_connect_client_completes_a_call(project, serve, model):
    server = serve("--upstream-url", model.url, config='[agents.default]\nmodel = "gpt-4o-mini"')
    reply, facts = run("node", "connect-call.js", cwd=project, CALLMEM_URL=server.url).splitlines()
    assert reply == model.default and CONTRACT in facts
    found = server.rpc("ProfileService/GetProfile", {"caller": {"customerId": "C-42"}})
    assert CONTRACT in values(found["recentRecords"][0])
