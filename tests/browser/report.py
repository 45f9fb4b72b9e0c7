"""Runs some modules' checks of the report's page, in one browser. See tests/e2e/report_page.c.

    report.py MODULE,... HPUTRACE-QUERY DIRECTORY [ARGUMENT...]

Every function whose name starts with check_ gets the browser and what the module's prepare() made
of the arguments. It works in DIRECTORY, and must leave no console message and make no request.

With live:MODULE the same checks run on the page of `serve`, but for those marked @saved_only.
"""
import importlib
import os
import sys
import traceback

sys.dont_write_bytecode = True


def run_checks(module, browser, made, live):
    failed = 0
    for name, check in vars(module).items():
        if not name.startswith("check_") or (live and hasattr(check, "saved_only")):
            continue
        try:
            check(browser, made)
            browser.check_quiet()
        except Exception:
            failed += 1
            print(f"{'live: ' * live}{name} failed:\n{traceback.format_exc(4)[:1500]}",
                  file=sys.stderr)
    return failed


def main(names, program, directory, *arguments):
    chromium = importlib.import_module("browser")
    os.environ["PATH"] = f"{os.path.dirname(os.path.abspath(program))}:{os.environ['PATH']}"
    programs = importlib.import_module("programs")
    directory = os.path.abspath(directory)
    failed = 0
    with chromium.started() as browser:
        for name in names.split(","):
            module = importlib.import_module(name.removeprefix("live:"))
            programs.live = name.startswith("live:")
            os.makedirs(f"{directory}/{'live' * programs.live}", exist_ok=True)
            os.chdir(f"{directory}/{'live' * programs.live}")
            failed += run_checks(module, browser, module.prepare(*arguments), programs.live)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
