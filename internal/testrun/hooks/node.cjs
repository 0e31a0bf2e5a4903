// Node loads this as it starts. If the program turns out to be a test runner, each
// test that its reporter hears of is also written to a report, as a line of JSON.
// For a file that tap runs, the report is a copy of its TAP. Nothing is printed.
// See doc.go.
"use strict";
const EventEmitter = require("events");
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { format, inspect } = require("util");

// forgetHooks gives tests the environment that they would have had.
function forgetHooks() {
  for (const [name, separator, item] of [
    ["PATH", ":", `${__dirname}/bin`],
    ["PYTHONPATH", ":", `${__dirname}/python`],
    ["NODE_OPTIONS", " ", `--require="${__filename}"`],
    ["NODE_OPTIONS", " ", `"--require=${__filename}"`], // as tap quotes it
  ]) {
    const rest = `${separator}${process.env[name] || ""}${separator}`.split(separator + item + separator).join(separator).slice(1, -1);
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
  delete process.env.MUSTER_SHIM;
}

const newReport = (kind) => path.join(__dirname, "reports", `${kind}.${process.pid}.${process.hrtime.bigint()}`);

// open starts a report, and returns what adds an entry to it.
function open(kind) {
  forgetHooks();
  const report = newReport(kind);
  return (entry) => fs.appendFileSync(report, JSON.stringify(entry) + "\n");
}

// openBeside is for a runner that shares its process with the tests, which may
// replace what fs exports. It returns what adds text to a new report.
function openBeside(kind) {
  forgetHooks();
  const { writeSync } = fs;
  const report = fs.openSync(newReport(kind), "a");
  return (text) => writeSync(report, text);
}

// harmless keeps a fault in a listener from failing the run.
const harmless = (listen) =>
  function (...args) {
    try {
      listen.apply(this, args);
    } catch {}
  };

// before has a method call listen first. It returns what undoes that.
function before(object, method, listen) {
  const original = object[method];
  const first = harmless(listen);
  const listening = function (...args) {
    first.apply(this, args);
    return original.apply(this, args);
  };
  object[method] = listening;
  return () => {
    if (object[method] === listening) object[method] = original;
  };
}

// reportAtExit is for a runner under which a test can still fail once it has passed.
// It comes before the runner's own listener, which may end the process.
function reportAtExit(kind, entries) {
  const write = openBeside(kind);
  process.prependListener("exit", harmless((code) => entries(code).forEach((entry) => write(JSON.stringify(entry) + "\n"))));
}

const stackOf = (error) => String((error && error.stack) || error);

function watchJest({ SummaryReporter }) {
  const add = open("jest");
  before(SummaryReporter.prototype, "onRunComplete", (_, run) => {
    for (const { testFilePath: file, testResults, testExecError, failureMessage } of run.testResults) {
      if (testExecError) add({ file, status: "broken", output: failureMessage });
      for (const test of testResults) {
        const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
        const name = [...test.ancestorTitles, test.title].join(" > ");
        add({ file, name, id: test.fullName, status, output: test.failureMessages.join("\n") });
      }
    }
  });
}

async function watchVitest(folder) {
  const add = open("vitest");
  const load = (name) => import(require("url").pathToFileURL(path.join(folder, "dist", name)).href);
  const DefaultReporter = (await load("node.js")).DefaultReporter || (await load("reporters.js")).DefaultReporter;
  const walk = (file, task, titles) => {
    const { state, errors = [], note } = task.result || {};
    const output = errors.map((error) => [error.stack || error.message, error.diff].filter(Boolean).join("\n")).join("\n");
    if (task.tasks) {
      if (errors.length > 0) add({ file, name: titles.join(" > "), status: "broken", output });
      for (const child of task.tasks) walk(file, child, [...titles, child.name]);
      return;
    }
    const status = { pass: "passed", fail: "failed" }[state] || "skipped";
    add({ file, name: titles.join(" > "), id: titles.join(" "), status, output: status === "skipped" ? note : output });
  };
  // Every reporter for a terminal inherits this method.
  before(Object.getPrototypeOf(DefaultReporter.prototype), "reportSummary", (files) => {
    for (const file of files) walk(file.filepath, file, []);
  });
}

function watchNodeTest() {
  const add = open("node");
  const titles = [];
  const printed = new Map();
  // The runner's events reach its reporters through a stream.
  before(require("stream").Readable.prototype, "push", (event) => {
    if (!event || typeof event.type !== "string" || !event.type.startsWith("test:")) return;
    const { name, nesting, skip, todo, details = {}, message } = event.data;
    const file = path.resolve((event.data.file || name || "").replace(/^file:\/\//, ""));
    const soFar = printed.get(file) || "";
    if (event.type === "test:stderr" && soFar.length < 4000) printed.set(file, soFar + message);
    if (event.type === "test:start") titles.splice(nesting, Infinity, name);
    if (event.type !== "test:pass" && event.type !== "test:fail") return;
    const failed = event.type === "test:fail";
    // A file is reported as a test if it has none, or ends badly outside them.
    if (nesting === 0 && path.resolve(name) === file) {
      if (failed) add({ file, status: "broken", output: printed.get(file) });
      return;
    }
    const error = details.error || {};
    if (details.type === "suite" && (!failed || error.failureType === "subtestsFailed")) return;
    const cause = error.cause || error;
    const entry = { file, name: [...titles.slice(0, nesting), name].join(" > "), id: name };
    if (skip || todo) add({ ...entry, status: "skipped", output: [skip, todo].find((why) => typeof why === "string" && !why.startsWith("test name ")) });
    else if (failed) add({ ...entry, status: details.type === "suite" ? "broken" : "failed", output: String(cause.stack || cause) });
    else add({ ...entry, status: "passed" });
  });
}

function watchMocha() {
  const entries = new Map();
  let loading;
  let complaint = "";
  let opened = false;
  // The program that only starts another Node, with more options, never gets this far.
  const begin = () => {
    if (!opened) reportAtExit("mocha", (code) => (loading && code ? [{ file: loading, status: "broken", output: complaint }] : [...entries.values()]));
    opened = true;
  };
  const note = (status) =>
    harmless((test, error) => {
      const isHook = test.type === "hook";
      const file = test.file || (test.parent && test.parent.file) || "";
      const values = error && error.showDiff !== false && "expected" in error ? `\n${inspect({ actual: error.actual, expected: error.expected })}` : "";
      const output = error && stackOf(error) + values;
      entries.set(test, { file, name: test.titlePath().join(" > "), id: test.fullTitle(), status: isHook ? "broken" : status, output });
    });
  const stopReading = before(console, "error", (...args) => (complaint = format(...args)));
  // Mocha may be a module that cannot be changed, but its parts are event emitters.
  const stopLooking = before(EventEmitter.prototype, "emit", function (event, _, file) {
    if (event === "pre-require" && file) {
      begin();
      loading = file;
    } else if (event === "post-require") {
      loading = undefined;
    } else if (event === "start" && this.suite && typeof this.runSuite === "function") {
      begin();
      stopLooking();
      stopReading();
      this.on("pass", note("passed")).on("fail", note("failed")).on("pending", note("skipped"));
    }
  });
}

// declaringFile returns the file whose loading led to this call, through whatever helpers.
function declaringFile() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, calls) => calls, stackTraceLimit: 100 });
  const files = new Error().stack.map((call) => call.getFileName() || "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const loader = files.findIndex((file) => file.startsWith("node:internal/"));
  const own = files.slice(0, loader < 0 ? undefined : loader).filter((file) => file && file !== __filename && !/^node:|\/node_modules\//.test(file));
  const file = own.pop() || "";
  return file.startsWith("file:") ? require("url").fileURLToPath(file) : file;
}

// loadingFile returns the file that the tape program is loading, if it is.
function watchTape(Results, loadingFile) {
  const tests = new Map();
  let thrown;
  process.on("uncaughtExceptionMonitor", harmless((error) => (thrown = stackOf(error))));
  const statusOf = (test, { failures, passes, skips }) => {
    if (test._skip || test._todo) return "skipped";
    if (failures.length > 0 || !test.ended) return "failed";
    return skips.length > 0 && passes === 0 ? "skipped" : "passed";
  };
  reportAtExit(mainScript().endsWith("/tape/bin/tape") ? "tape-program" : "tape", () => {
    const started = [...tests].filter(([, seen]) => seen.started);
    if (thrown && started.every(([test]) => test.ended)) {
      started.push([null, { file: loadingFile() || mainScript() }]);
    }
    return started.map(([test, seen]) => {
      if (!test) return { file: seen.file, status: "broken", output: thrown };
      const status = statusOf(test, seen);
      const reason = [test._skip, ...seen.skips].find((why) => typeof why === "string");
      const output = status === "skipped" ? reason : [...seen.failures, ...(test.ended ? [] : [thrown || "it never ended"])].join("\n");
      return { file: seen.file, name: seen.name, status, output };
    });
  });
  const watch = (test, file, name) => {
    const seen = { file, name, started: false, failures: [], passes: 0, skips: [] };
    tests.set(test, seen);
    test.once("prerun", () => (seen.started = true));
    test.on("test", harmless((child) => watch(child, file, `${name} > ${child.name}`)));
    test.on("result", harmless((result) => {
      if (typeof result === "string") return; // a comment
      if (result.skip || result.todo) seen.skips.push(result.name);
      else if (result.ok) seen.passes++;
      else seen.failures.push(`${result.name}, at ${result.at}\n${inspect({ actual: result.actual, expected: result.expected })}`);
    }));
  };
  before(Results.prototype, "push", (test) => tests.has(test) || watch(test, declaringFile(), test.name));
}

// watchTapFile copies what a test file tells tap, between its name and its exit status.
function watchTapFile() {
  const write = openBeside("tap");
  write(mainScript() + "\n");
  before(process.stdout, "write", (chunk) => write(chunk));
  process.on("exit", harmless((code) => write(`\n\x16exit ${code}\n`)));
}

function mainScript() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

if (process.execArgv.includes("--test")) {
  watchNodeTest();
} else if (mainScript().endsWith("/vitest/vitest.mjs")) {
  watchVitest(path.dirname(mainScript())).catch(() => {});
} else if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(mainScript())) {
  watchMocha();
} else if (process.env.TAP === "1" && process.env.TAP_CHILD_ID && require("worker_threads").isMainThread) {
  harmless(watchTapFile)();
} else {
  // Jest has many front ends, and all of them load its reporters. Any script may load tape.
  const load = Module._load;
  let watching = false;
  let tapeFile;
  Module._load = function (request, parent) {
    const from = (parent && parent.filename) || "";
    const isTapeFile = from.includes("/tape/bin/") && path.isAbsolute(request);
    if (isTapeFile) tapeFile = request;
    const exports = load.apply(this, arguments);
    if (isTapeFile) tapeFile = undefined;
    if (request === "@jest/reporters" && !watching && exports.SummaryReporter) {
      watching = true;
      watchJest(exports);
    } else if (request === "./lib/results" && !watching && from.endsWith("/tape/index.js")) {
      watching = true;
      harmless(watchTape)(exports, () => tapeFile);
    }
    return exports;
  };
}
