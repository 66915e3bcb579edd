// The views beside the graph. Each entry stands for some steps, which choosing it marks.
"use strict";

const tables = (() => {
  let entries = []; // of the view that is shown: {element, steps}

  function entry(selector, label, chosen, attributes, ...children) {
    const onclick = () => (label ? focusOn(label, chosen) : select(chosen[0]));
    const element = html(`button.entry.${selector}`, { ...attributes, onclick }, children);
    entries.push({ element, steps: chosen });
    return element;
  }

  const titles = (selector, ...names) => html(`div.columns.${selector}`, {}, names.map((name) => html("span", {}, name)));
  const traffic = (chosen) => sum(chosen, (step) => step.traffic);

  function drawSource() {
    const frames = new Map(report.frames.map((frame) => [lineKey(frame), frame]));
    const stepsByLine = groupBy(steps, (step) => step.sites.flatMap((site) => stackOf(site.frame).map(lineKey)));
    const lines = [...stepsByLine].map(([key, chosen]) => ({ frame: frames.get(key), chosen, bytes: traffic(chosen) }));
    lines.sort((a, b) => !!a.frame.is_library - !!b.frame.is_library || a.frame.line - b.frame.line);
    const most = largest(lines, (line) => line.bytes);
    const drawLine = ({ frame, chosen, bytes }) =>
      entry("line", placeOf(frame), chosen, {},
        html("span.id", {}, frame.line),
        html("span.faint", {}, functionOf(frame)),
        html("code", { title: frame.quote || undefined }, frame.quote),
        html("span.dots", {}, [...new Set(chosen.map((step) => step.family))].map((name) => html(`i.dot.${name}`, { title: FAMILIES[name] }))),
        html("span.number", {}, chosen.length), bar(bytes / most, size(bytes)));
    return [
      titles("line", "Line", "Function", "", "", "Steps", "Buffers"),
      [...groupBy(lines, (line) => [line.frame.file])].map(([file, own]) => [html("h3.file", {}, file), own.map(drawLine)]),
    ];
  }

  // Reads that come from the same lines, as each layer's do, are listed once.
  function drawReason(reason) {
    const reads = stepsByReason.get(reason.key).flatMap((step) =>
      step.reads.filter((read) => read.reason === reason.key).map((read) => ({ step, read })));
    const origin = ({ read }) => ownFrames(read.frame).slice(-1).map(placeOf).join() || (steps[read.from]?.label ?? "");
    const target = ({ step }) => ownFrames(principalSite(step)?.frame).slice(-1).map(placeOf).join() || step.label;
    const groups = [...groupBy(reads, (one) => [`${typeOf(one.read)} ${origin(one)} ${target(one)}`]).values()];
    const bytesOf = (group) => sum(group, ({ read }) => read.bytes);
    const drawGroup = (group) =>
      entry("cut", `${reason.title}: ${typeOf(group[0].read)}`, group.map(({ step }) => step), { title: group[0].read.not_fused },
        html("span.type", {}, typeOf(group[0].read)),
        html("span", {}, origin(group[0]), html("span.faint", {}, " → "), target(group[0])),
        html("span.number", {}, group.length), bar(bytesOf(group) / report.reasons[0].bytes, size(bytesOf(group))));
    return [
      entry("cut.reason", reason.title, stepsByReason.get(reason.key), {}, html("b", {}, reason.title),
        html("span.number", {}, reason.reads), bar(reason.bytes / report.reasons[0].bytes, size(reason.bytes))),
      html("p.advice", {}, prose(reason.advice)),
      groups.sort((a, b) => bytesOf(b) - bytesOf(a)).map(drawGroup),
    ];
  }

  function drawReasons() {
    if (!report.reasons.length) return html("p.empty", {}, "No value passes through memory between steps.");
    return [titles("cut", "Value", "From, to", "Reads", "Bytes"), report.reasons.map(drawReason)];
  }

  function drawKernels() {
    const most = largest([...launchesOf.values()], traffic);
    const drawKernel = ([number, launches]) => {
      const [step] = launches;
      return entry(`kernel.${step.family}`, `kernel ${number}`, launches, {},
        html("span.id", {}, number),
        html("span.what", {}, html("span.chip", {}, step.label), html("span.operations", {}, step.headline)),
        html("span", {}, shapeOf(step)), html("span.number", {}, step.barriers || ""),
        html("span.number", {}, launches.length), bar(traffic(launches) / most, size(traffic(launches))));
    };
    return [
      titles("kernel", "#", "Kernel", "Launched as", report.barriers ? "Barriers" : "", "Sites", "Buffers"),
      [...launchesOf].sort(([a], [b]) => a - b).map(drawKernel),
    ];
  }

  function drawCollectives() {
    const most = largest([...endsOf.values()], ([start]) => start.chunk_bytes);
    const drawCollective = ([number, ends]) => {
      const [start] = ends, between = steps.slice(start.id, ends.at(-1).id);
      return entry("exchange.collective", undefined, ends, {},
        html("span.id", {}, number),
        html("span.what", {}, html("span.chip", {}, start.name), html("span.operations", {}, start.headline)),
        html("span.where", {}, html("bdi", {}, start.where)),
        html("span.number", {}, between.filter((step) => step.family !== "collective").length),
        bar(start.chunk_bytes / most, size(start.chunk_bytes)));
    };
    return [titles("exchange", "#", "Collective", "Source", "Steps in flight", "Chunk"), [...endsOf].map(drawCollective)];
  }

  function drawPipeline() {
    const runs = steps.filter((step) => step.tick !== undefined);
    const byDevice = groupBy(runs, (step) => step.devices);
    const stages = [...new Set(runs.map((step) => step.headline))];
    const hue = (step) => `--hue:${(250 + 137.5 * stages.indexOf(step.headline)) % 360}`;
    const drawRun = (step) =>
      entry("run", undefined, [step], { style: `grid-column:${step.tick + 2};${hue(step)}`, title: `#${step.id} ${step.headline}` }, step.routine);
    const drawLane = (device) =>
      html("div.lane", { style: `--ticks:${report.critical_path}` }, html("span.faint", {}, `device ${device}`), byDevice.get(device).map(drawRun));
    const drawRoutine = ([number, own]) =>
      entry("routine", `routine ${number}`, own, { style: hue(own[0]) },
        html("span.swatch", {}, number), html("span", {}, own[0].headline), html("span.faint", {}, `devices ${own[0].devices.join(", ")}`),
        html("span.faint", {}, counted(report.routines[number].steps.length, "step")), html("span.number", {}, counted(own.length, "run")));
    return [
      html("p.advice", {}, "Each run of a stage is drawn one tick long, as early as its inputs allow. A gap is a device that waits."),
      html("div.lanes", {}, [...byDevice.keys()].sort((a, b) => a - b).map(drawLane)),
      [...groupBy(runs, (step) => [step.routine])].sort(([a], [b]) => a - b).map(drawRoutine),
    ];
  }

  const available = [
    { name: "source", title: "Source", draw: drawSource, exists: report.frames.length },
    { name: "reasons", title: "Not fused", draw: drawReasons, exists: true },
    { name: "kernels", title: "Kernels", draw: drawKernels, exists: launchesOf.size },
    { name: "collectives", title: "Collectives", draw: drawCollectives, exists: endsOf.size },
    { name: "pipeline", title: "Pipeline", draw: drawPipeline, exists: report.stage_runs },
  ].filter((table) => table.exists);

  function highlight() {
    for (const { element, steps: own } of entries) {
      element.classList.toggle("selected", own.includes(state.selected));
      element.classList.toggle("dimmed", own.every(isDimmed));
    }
  }

  listen("view", () => {
    const table = available.find(({ name }) => name === state.view);
    entries = [];
    byId("table").hidden = !table;
    replace(byId("table"), table?.draw());
    byId("table").scrollTop = 0;
    highlight();
    byId("table").querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  });
  listen("selection marks", highlight);
  return available;
})();

function shapeOf(launch) {
  if (!launch.blocks) return counted(launch.tasks, "task");
  const extents = (list, noun) => {
    const used = list.slice(0, 1 + Math.max(0, list.findLastIndex((extent) => extent > 1)));
    return used.length > 1 ? `${used.join("×")} ${noun}s` : counted(used[0], noun);
  };
  return `${extents(launch.blocks, "block")} of ${extents(launch.threads, "thread")}`;
}
