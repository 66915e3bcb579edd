// All that is known of the selected step.
"use strict";

function section(title, ...children) {
  const content = children.flat(Infinity).filter(Boolean);
  return content.length > 0 && html("section", { "aria-label": title }, html("h3", {}, title), content);
}

const drawDetails = (() => {
  const MOST_READS = 40, LONGEST_COLOURED = 60000;
  const CODE_WORDS = /(?<comment>\/\*[^]*?\*\/)|(?<sync>\b(?:barrier|__syncthreads|\w*grid_\w+)\b)|(?<keyword>\b(?:for|if|else|return|switch|case|default|break|while|const|static|void|restrict|extern|_*(?:kernel|global|local|shared|device)_*)\b)|(?<number>\b\d[\w.]*)/g;
  const SCHEDULE_WORDS = /(?<sync>\b(?:task|block|thread)[\w.]*)|(?<keyword>\b(?:vector|unroll)\b)|(?<number>\br?\d+\b)/g;

  function colour(text, words) {
    if (text.length > LONGEST_COLOURED) return text;
    const parts = [];
    let done = 0;
    for (const match of text.matchAll(words)) {
      const kind = Object.keys(match.groups).find((name) => match.groups[name]);
      parts.push(text.slice(done, match.index), html(`span.${kind}`, {}, match[0]));
      done = match.index + match[0].length;
    }
    return [parts, text.slice(done)];
  }

  function factsOf(step) {
    return [
      step.kind === "launch" && shapeOf(step),
      step.parts && `launch ${step.part + 1} of ${step.parts} for these operations`,
      step.shared_bytes && `${size(step.shared_bytes)} shared`,
      step.scratch_bytes && `${size(step.scratch_bytes)} of scratch for each thread`,
      step.side_by_side && `side by side with the next ${step.side_by_side - 1}`,
      step.kind === "launch" && step.trips && counted(step.trips, "trip"),
      step.kind === "matmul" && "a product in the device's library",
      step.backend && `over ${step.backend}`,
      step.chunk_bytes && `chunks of ${size(step.chunk_bytes)}`,
      step.bytes && size(step.bytes),
      step.devices && `on devices ${step.devices.join(", ")}`,
    ].filter(Boolean).join(" · ");
  }

  // The call stacks of its operations, as one tree.
  function drawSites(step) {
    const sitesOf = groupBy(step.sites, (site) => [report.frames[site.frame]]);
    const frames = [...new Set(step.sites.flatMap((site) => stackOf(site.frame)))].sort((a, b) => a.line - b.line);
    const callees = groupBy(frames, (frame) => [report.frames[frame.caller]]);
    const operations = (frame) => [...new Set((sitesOf.get(frame) ?? []).flatMap((site) => site.operations))]
      .sort((a, b) => rank(a) - rank(b)).map(shortName).join(", ");
    function drawFrame(frame, depth) {
      const onclick = () => focusOn(placeOf(frame),
        steps.filter((other) => other.sites.some((site) => stackOf(site.frame).some((own) => lineKey(own) === lineKey(frame)))));
      return [
        html(`button.frame.${frame.is_library ? "library" : ""}`, { style: `--depth:${depth}`, title: frame.file, onclick },
          html("span.place", {}, placeOf(frame)), html("span.faint", {}, functionOf(frame)),
          html("span.operations", { title: operations(frame) }, operations(frame)),
          frame.quote && html("code", {}, frame.quote)),
        (callees.get(frame) ?? []).map((callee) => drawFrame(callee, depth + 1)),
      ];
    }
    const scopes = [...new Set(step.sites.map((site) => site.scope))].filter(Boolean);
    return [
      scopes.length > 0 && html("p.scopes", {}, scopes.map((scope) => html("code", {}, scope))),
      (callees.get(undefined) ?? []).map((frame) => drawFrame(frame, 0)),
      operations(undefined) && html("p.faint", {}, `With no source line: ${operations(undefined)}`),
    ];
  }

  // `other` is the step at the far end of the read, if there is one. Advice is given once.
  function drawCut(read, other, preposition, isFirst) {
    const reason = reasons.get(read.reason);
    const made = read.operation && `${shortName(read.operation)} ${ownFrames(read.frame).slice(-1).map(placeOf)}`;
    return html(`div.card.${preposition}`, {},
      html("div.card-title", {}, html("span.type", {}, typeOf(read)), html("span.faint", {}, size(read.bytes)),
        other && [preposition, stepLink(other)], preposition === "from" && html("span.faint", {}, made)),
      html("p", {}, html("button.tag", { title: "Mark all such steps", onclick: () => focusOn(reason.title, stepsByReason.get(reason.key)) }, reason.title),
        " ", sentence(read.not_fused)),
      read.not_recomputed && html("p", {}, html("span.faint", {}, "Not recomputed: "), `${read.not_recomputed}.`),
      isFirst && html("p.faint", {}, prose(reason.advice)));
  }

  function drawCuts(step) {
    const cuts = [
      ...step.reads.filter((read) => read.reason).map((read) => [read, steps[read.from], "from"]),
      ...step.readers.map((reader) => [reader.read, reader.step, "to"]),
    ];
    return [
      cuts.slice(0, MOST_READS).map((cut) => drawCut(...cut, cut === cuts.find(([read]) => read.reason === cut[0].reason))),
      cuts.length > MOST_READS && html("p.faint", {}, `and ${cuts.length - MOST_READS} more`),
    ];
  }

  function drawTeams(step) {
    const [start, ...waits] = endsOf.get(step.collective) ?? [];
    if (!start) return undefined;
    const team = (_, at) => html("code", {}, start.members.slice(at * start.team_size, (at + 1) * start.team_size).join(" "));
    return [
      html("p.scopes", {}, "Devices ", Array.from({ length: start.teams }, team)),
      html("p", {}, "Starts at ", stepLink(start), " and ends at ", stepLinks(waits)),
    ];
  }

  function drawRelatives(step) {
    const launches = launchesOf.get(step.kernel) ?? [];
    return [
      launches.length > 1 && section("The same kernel runs at", stepLinks(launches.filter((other) => other !== step))),
      step.kind === "run" && section(`Steps of routine ${step.routine}`, stepLinks(report.routines[step.routine].steps)),
      step.within !== undefined && section(`Routine ${step.within} runs at`, stepLinks(runsOf.get(step.within) ?? [])),
    ];
  }

  return (step) => {
    const schedule = report.schedules[step.kernel], code = kernelCode[step.kernel];
    const title = step.kind === "launch" ? `Kernel ${step.kernel}` : step.headline;
    return [
      html(`h2.${step.family}`, {}, html("span.faint", {}, `#${step.id}`), html("span.chip", {}, step.label), title),
      html("p.facts", {}, factsOf(step)),
      step.host_reason && html("p.notice", {}, `On the host: ${step.host_reason}.`),
      step.copy_reason && html("p.notice", {}, prose(`Copied: ${step.copy_reason}.`)),
      drawNeighbours(step),
      section("Collective", drawTeams(step)),
      section("Source", drawSites(step)),
      section("Why fusion stopped", drawCuts(step)),
      section("Barriers", step.barrier_reasons?.map((reason) => html("p.card", {}, reason))),
      section("Schedule", schedule && html("pre", {}, colour(schedule, SCHEDULE_WORDS))),
      drawRelatives(step),
      section("Code", code && html("pre", {}, colour(code, CODE_WORDS))),
    ];
  };
})();
