"""Writes a line of JSON for each test that pytest runs."""

import json
import os
import tempfile

ROOT = os.path.dirname(os.path.dirname(__file__))
# A test may run pytest in this very process. Only the outer run is the proof's.
active = []


def pytest_configure(config):
    if not active and not hasattr(config, "workerinput"):
        active.append(config)
        config.pluginmanager.register(Reporter(config), "_muster_reporter")


def pytest_unconfigure(config):
    if config in active:
        active.remove(config)


def remove(name, separator, item):
    if name not in os.environ:
        return
    rest = (separator + os.environ[name] + separator).replace(separator + item + separator, separator)[1:-1]
    if rest:
        os.environ[name] = rest
    else:
        del os.environ[name]


class Reporter:
    def __init__(self, config):
        self.folder = str(getattr(config, "rootpath", None) or config.rootdir)
        self.report, _ = tempfile.mkstemp(prefix="pytest.", dir=os.path.join(ROOT, "reports"))
        # Tests may replace these with fakes.
        self.write = os.write
        self.dumps = json.dumps
        remove("PATH", ":", ROOT + "/bin")
        remove("PYTHONPATH", ":", ROOT + "/python")
        remove("NODE_OPTIONS", " ", '--require="%s/node.cjs"' % ROOT)
        os.environ.pop("MUSTER_SHIM", None)

    def add(self, nodeid, status, output):
        path, bracket, parameters = nodeid.partition("[") if "::" in nodeid.partition("[")[0] else (nodeid, "", "")
        parts = path.split("::")
        entry = {
            "file": self.folder + "/" + parts[0],
            "group": "::".join(parts[1:-1]),
            "name": parts[-1] + bracket + parameters,
            "id": nodeid,
            "status": status,
            "output": output,
        }
        self.write(self.report, (self.dumps(entry) + "\n").encode())

    def pytest_collectreport(self, report):
        if report.failed:
            self.add(report.nodeid, "broken", describe(report))
        elif report.skipped:
            self.add(report.nodeid, "skipped", reason(report))

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.add(report.nodeid, "failed", describe(report))
        elif report.skipped and hasattr(report, "wasxfail"):
            self.add(report.nodeid, "skipped", "expected to fail: " + report.wasxfail)
        elif report.skipped:
            self.add(report.nodeid, "skipped", reason(report))
        elif report.passed and report.when == "call":
            self.add(report.nodeid, "passed", "")


def reason(report):
    text = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else ""
    return text[len("Skipped: "):] if text.startswith("Skipped: ") else text


def start_of(text):
    """Cuts between lines, since half of a secret would escape redaction."""
    return text if len(text) <= 1000 else text[:1000].rpartition("\n")[0]


def describe(report):
    """A traceback says what is wrong at its end, so that is what is kept of a long one."""
    text = report.longreprtext
    if len(text) > 2500:
        text = "...\n" + text[-2500:].partition("\n")[2]
    return "\n".join([text] + ["%s:\n%s" % (title, start_of(body)) for title, body in report.sections])
