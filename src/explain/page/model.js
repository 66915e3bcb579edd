// The report, as `plait explain --json` gives it, and what the views need to know of each step.
"use strict";

// A control character in a name would be invisible, or turn the text around it.
function readData(id) {
  const hidden = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;
  const spell = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.parse(byId(id).textContent, (_, value) =>
    typeof value === "string" ? value.replace(hidden, spell) : value,
  );
}

const report = readData("report");
const kernelCode = readData("code");
const quotes = readData("quotes"); // by frame; only Python has the text of the user's lines
const reasons = new Map(report.reasons.map((reason) => [reason.key, reason]));

const FAMILIES = {
  product: "Matrix product",
  attention: "Attention",
  reduction: "Reduction",
  elementwise: "Elementwise",
  ordered: "Update, scan or sort",
  collective: "Collective",
  host: "Copy or evaluator",
  control: "Loop, branch or stage",
};
// From the most telling operation to the least. Others come between the two lists.
const LEADING = ["dot_general", "custom_call", "sort", "top_k", "scatter", "dynamic_update_slice",
  "reduce_window", "reduce", "gather", "exponential", "tanh", "logistic", "rsqrt"];
const TRAILING = ["slice", "transpose", "convert", "iota", "reshape", "broadcast_in_dim"];
// JAX's own scopes, for control flow and for einsum.
const UNTELLING_SCOPE = /^(while|body|cond|closed_call|branch_\d+_fun|[\w.,]*->[\w.]*)$/;

const shortName = (operation) => operation.slice(operation.indexOf(".") + 1);
const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);
const placeOf = (frame) => `${baseName(frame.file)}:${frame.line}`;
const functionOf = (frame) => frame.function?.split("<locals>.").pop();
const lineKey = (frame) => `${frame.line} ${frame.file}`;

function rank(operation) {
  const name = shortName(operation);
  if (LEADING.includes(name)) return LEADING.indexOf(name);
  return LEADING.length + 1 + TRAILING.indexOf(name);
}

// Outermost first.
function stackOf(number) {
  const stack = [];
  for (let frame = report.frames[number]; frame; frame = report.frames[frame.caller]) {
    stack.unshift(frame);
  }
  return stack;
}

function ownFrames(number) {
  const stack = stackOf(number);
  const own = stack.filter((frame) => !frame.is_library);
  return own.length ? own : stack;
}

function familyOf(step) {
  if (step.kind === "start" || step.kind === "wait") return "collective";
  if (step.kind === "copy" || step.kind === "evaluate") return "host";
  if (step.kind === "matmul" || step.matmul) return "product";
  if (step.kind !== "launch" || step.scheduler === "resident loop") return "control";
  if (step.scheduler === "attention") return "attention";
  const has = (...names) => names.some((name) => step.operationNames.includes(name));
  if (has("sort", "top_k", "scatter", "dynamic_update_slice", "reduce_window")) return "ordered";
  if (/pointwise|resize|transpose/.test(step.scheduler)) return "elementwise";
  return has("dot_general", "custom_call") ? "product" : has("reduce") ? "reduction" : "elementwise";
}

function labelOf(step) {
  if (step.kind === "launch") return step.scheduler;
  if (step.kind === "start") return step.name;
  if (step.kind === "run") return report.routines[step.routine].stage ? "stage" : "between stages";
  return { matmul: "library", while: "loop", case: "branch" }[step.kind] ?? step.kind;
}

function headlineOf(step) {
  switch (step.kind) {
    case "run": return report.routines[step.routine].stage || `routine ${step.routine}`;
    case "while": return step.trips ? counted(step.trips, "trip") : "until its condition fails";
    case "case": return `one of ${step.bodies.length}`;
    case "copy": return step.reads[0]?.name ?? "";
    case "wait": return `for ${step.name} ${step.collective}`;
    case "start": return step.to ? `to devices ${step.to.join(", ")}` : teamsOf(step);
    default: {
      const telling = step.operationNames.filter((name) => !TRAILING.includes(name));
      return (step.calls ?? (telling.length ? telling : step.operationNames)).join(", ");
    }
  }
}

const teamsOf = (step) => `${counted(step.teams, "team")} of ${step.team_size}, ${step.backend}`;

// The site that best stands for the step.
function principalSite(step) {
  const best = (site) => site.operations.reduce((least, name) => Math.min(least, rank(name)), 99);
  return step.sites.reduce((a, b) => (best(b) <= best(a) ? b : a), step.sites[0]);
}

function whereOf(step) {
  const site = principalSite(step);
  const name = (frame) => `${functionOf(frame) ?? baseName(frame.file)}:${frame.line}`;
  const scope = site?.scope?.split("/").filter((part) => !UNTELLING_SCOPE.test(part)).join("/");
  const frames = ownFrames(site?.frame).slice(scope ? -1 : -2).map(name).join(" › ");
  return scope ? `${scope} · ${frames}` : frames;
}

function describeBuffer(access) {
  const index = access.index === undefined ? "" : ` ${access.index}`;
  return access.name ?? `${access.in}${index}`;
}

const typeOf = (access) => access.type ?? size(access.bytes);

function wordsOf(step) {
  const frames = step.sites.flatMap((site) => stackOf(site.frame));
  const words = [
    `#${step.id}`, step.kind, step.label, step.headline, step.symbol, FAMILIES[step.family],
    step.kernel === undefined ? "" : `kernel:${step.kernel}`,
    step.barrier_reasons?.length ? "barrier" : "",
    step.operationNames,
    step.sites.map((site) => site.scope),
    frames.map((frame) => `${frame.file}:${frame.line} ${frame.function ?? ""}:${frame.line}`),
    [...step.reads, ...step.writes].map((access) => [access.type, access.name]),
    step.reads.map((read) => reasons.get(read.reason)?.title),
  ];
  return words.flat(2).join(" ").toLowerCase();
}

const steps = []; // by id
const rows = []; // of the graph: steps, and the headings of bodies and routines

function addSteps(list, depth, routine, parent) {
  for (const step of list) {
    step.operationNames = Object.keys(step.operations).sort((a, b) => rank(a) - rank(b)).map(shortName);
    Object.assign(step, { depth, row: rows.length, within: routine, parent, readers: [] });
    Object.assign(step, { family: familyOf(step), label: labelOf(step), headline: headlineOf(step) });
    step.where = whereOf(step);
    step.traffic = sum([...step.reads, ...step.writes], (access) => access.bytes);
    steps[step.id] = step;
    rows.push({ step, depth });
    (step.bodies ?? []).forEach((body, at) => {
      const heading = step.kind === "while" ? ["condition", "body"][at] : `branch ${at}`;
      rows.push({ heading, depth: depth + 1 });
      addSteps(body, depth + 1, routine, step);
    });
  }
}

report.frames.forEach((frame, at) => (frame.quote = quotes[at]));
addSteps(report.steps, 0);
(report.routines ?? []).forEach((routine, at) => {
  const stage = routine.stage ? `stage ${routine.stage}` : "between stages";
  rows.push({ heading: `routine ${at}: ${stage}`, depth: 0 });
  addSteps(routine.steps, 0, at);
});
for (const step of steps) {
  for (const read of step.reads) steps[read.from]?.readers.push({ step, read });
}

const launchesOf = groupBy(steps, (step) => (step.kind === "launch" ? [step.kernel] : []));
const endsOf = groupBy(steps, (step) => (step.collective === undefined ? [] : [step.collective]));
const runsOf = groupBy(steps, (step) => (step.kind === "run" ? [step.routine] : []));
const stepsByReason = groupBy(steps, (step) => step.reads.map((read) => read.reason));
