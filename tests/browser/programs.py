"""Our programs, which make the pages and say what should be on them."""
import atexit
import json
import os
import subprocess

# Whether page() serves the page, where there is a live one of what it is asked for.
live = False
NOT_SERVED = {"--cluster", "--split", "--fail-above", "--iop", "--since", "--until", "--batch-size"}


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == status, (command, done.returncode, done.stderr)
    return done


def started(*command, **more):
    """It runs until the checks end."""
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL, text=True, **more)
    atexit.register(lambda: (process.kill(), process.wait()))
    return process


def serve(*arguments):
    server = started("hputrace-query", "serve", *arguments, stdout=subprocess.PIPE)
    address = server.stdout.readline().strip()
    assert address.startswith("http://127.0.0.1:"), arguments
    return address


def saved_only(check):
    check.saved_only = True
    return check


def is_served(arguments):
    """One stream or file, with no option that only a report takes."""
    after_options = {i + 1 for i, word in enumerate(arguments) if word.startswith("--")}
    operands = [word for i, word in enumerate(arguments)
                if i not in after_options and not word.startswith("--")]
    return live and len(operands) < 2 and not NOT_SERVED & set(arguments)


def mockup(name, *options):
    run("hputrace-mockup", "--output", name, *options)
    return name


def query(*arguments, unit="cycles"):
    answer = run("hputrace-query", *arguments, "--format", "json", "--unit", unit)
    return json.loads(answer.stdout)


def page(directory, *arguments, optimize="0s", status=0):
    if is_served(arguments):
        return serve("--optimize-for", optimize, *arguments)
    run("hputrace-query", "report", "--to", "none", "--optimize-for", optimize, "-o", directory,
        *arguments, status=status)
    path = f"{directory}/index.html"
    assert os.path.getsize(path) < 5_000_000
    return path
