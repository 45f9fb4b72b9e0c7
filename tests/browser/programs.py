"""Our programs, which make the pages and say what should be on them."""
import json
import os
import subprocess


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == status, (command, done.returncode, done.stderr)
    return done


def mockup(name, *options):
    run("hputrace-mockup", "--output", name, *options)
    return name


def query(*arguments, unit="cycles"):
    answer = run("hputrace-query", *arguments, "--format", "json", "--unit", unit)
    return json.loads(answer.stdout)


def page(directory, *arguments, optimize="0s", status=0):
    run("hputrace-query", "report", "--to", "none", "--optimize-for", optimize, "-o", directory,
        *arguments, status=status)
    path = f"{directory}/index.html"
    assert os.path.getsize(path) < 5_000_000
    return path
