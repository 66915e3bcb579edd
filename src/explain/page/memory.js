// The memory timeline: steps run from left to right, and each buffer lies at its own address.
"use strict";

(() => {
  const MOST_BUFFERS = 4000;
  const panel = byId("memory");
  let shown; // {timeline, first, count, live, blocks, cursor, marks, reading}

  const nameOf = (timeline) => (timeline.device >= 0 ? `device ${timeline.device}` : `routine ${timeline.routine}`);
  const writersOf = groupBy(steps, (step) => step.writes.map((write) => write.buffer));

  function liveBytes(timeline, first, count) {
    const live = new Float64Array(count + 1);
    for (const buffer of timeline.buffers) {
      live[buffer.first - first] += buffer.bytes;
      live[buffer.last - first + 1] -= buffer.bytes;
    }
    for (let at = 1; at < count; at++) live[at] += live[at - 1];
    return live.subarray(0, count);
  }

  function drawBlock(buffer, first, total) {
    const writer = writersOf.get(buffer.buffer)?.[0] ?? steps[buffer.first];
    const write = writer.writes.find((own) => own.buffer === buffer.buffer);
    const what = [buffer.is_result && write && describeBuffer(write), write?.type, size(buffer.bytes)];
    const onclick = (event) => {
      event.stopPropagation();
      select(writer);
    };
    const element = svg(`rect.block.${writer.family}`, {
      x: buffer.first - first, width: buffer.last - buffer.first + 1, onclick,
      y: 100 * (1 - (buffer.offset + buffer.bytes) / total), height: (100 * buffer.bytes) / total,
    }, svg("title", {}, `${what.filter(Boolean).join(", ")}\nsteps ${buffer.first} to ${buffer.last}\n${writer.where}`));
    return { element, buffer, writer };
  }

  function drawChoice(timeline) {
    const onchange = (event) => {
      draw(report.memory[event.target.selectedIndex]);
      byId("memory-choice").focus();
    };
    return report.memory.length > 1 && html("select", { id: "memory-choice", "aria-label": "Whose memory", onchange },
      report.memory.map((other) => html("option", { selected: other === timeline ? "" : undefined }, nameOf(other))));
  }

  function draw(timeline) {
    const own = steps.filter((step) => step.within === timeline.routine);
    const first = own[0]?.id ?? 0, count = Math.max(own.length, 1);
    const total = timeline.temporary_bytes + timeline.result_bytes || 1;
    const live = liveBytes(timeline, first, count), peak = largest(live, (bytes) => bytes);
    const height = (bytes) => 100 * Math.max(0, 1 - bytes / total);
    const buffers = timeline.buffers.toSorted((a, b) => b.bytes - a.bytes).slice(0, MOST_BUFFERS);
    const blocks = buffers.map((buffer) => drawBlock(buffer, first, total));
    const cursor = svg("rect.cursor", { y: 0, height: 100, width: 1 }), marks = svg("g");
    const reading = html("output");
    const onclick = (event) => {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      select(own[Math.min(count - 1, Math.floor(((event.clientX - left) / width) * count))]);
    };
    const flights = own.filter((step) => step.kind === "start" && (step.devices?.includes(timeline.device ?? step.devices[0]) ?? true))
      .map((step) => svg("rect.flight", { x: step.id - first, width: endsOf.get(step.collective).at(-1).id - step.id + 1, y: 103, height: 4 }));
    const edge = height(timeline.temporary_bytes), split = timeline.temporary_bytes && timeline.result_bytes;
    const ticks = [...new Set([0, 1, 2, 3, 4, 5, 6, 7].map((at) => Math.floor((at * count) / 8)))];
    replace(panel,
      html("div.caption", {}, html("h3", {}, "Memory"), drawChoice(timeline),
        html("span", {}, `${size(timeline.temporary_bytes)} of temporaries, then ${size(timeline.result_bytes)} of results`),
        peak > 0 && html("button.link", { onclick: () => select(own[live.indexOf(peak)]) }, html("i.stroke"), `in use, at most ${size(peak)}`),
        flights.length > 0 && html("span.collective", {}, html("i.dot"), "in flight"),
        buffers.length < timeline.buffers.length && html("span", {}, `the largest ${MOST_BUFFERS} buffers`), reading),
      html("div.scale", {}, html("span", {}, size(timeline.temporary_bytes + timeline.result_bytes)), html("span", {}, "0")),
      svg("svg.plot", { viewBox: `0 0 ${count} 100`, preserveAspectRatio: "none", onclick },
        blocks.map((block) => block.element), cursor,
        split > 0 && svg("path.edge", { d: `M0 ${edge}H${count}` }),
        svg("path.live", { d: `M0 100${Array.from(live, (bytes) => `V${height(bytes).toFixed(2)}h1`).join("")}` }),
        flights, marks),
      html("div.ticks", {}, ticks.map((at) => html("span", { style: `left:${(100 * at) / count}%` }, `#${first + at}`))));
    shown = { timeline, first, live, blocks, cursor, marks, reading };
    highlight();
  }

  function highlight() {
    const { timeline, first, live, blocks, cursor, marks, reading } = shown;
    const step = state.selected?.within === timeline.routine ? state.selected : undefined;
    const [reads, writes] = [step?.reads, step?.writes].map((list) => new Set(list?.map((access) => access.buffer)));
    for (const { element, buffer, writer } of blocks) {
      element.classList.toggle("in", reads.has(buffer.buffer));
      element.classList.toggle("out", writes.has(buffer.buffer));
      element.classList.toggle("dimmed", isDimmed(writer));
    }
    cursor.setAttribute("x", step ? step.id - first : 0);
    cursor.setAttribute("visibility", step ? "visible" : "hidden");
    reading.textContent = step ? `${size(live[step.id - first])} at #${step.id}` : "";
    const marked = [...(state.marked ?? [])].filter((other) => other.within === timeline.routine);
    replace(marks, svg("path.marks", { d: marked.map((other) => `M${other.id - first} -5h1v3h-1z`).join("") }));
  }

  // The timeline that is shown stays, if the step is in it.
  function follow() {
    const step = state.selected;
    const holds = (timeline) => !step ||
      (step.within === timeline.routine && (timeline.routine >= 0 || (step.devices?.includes(timeline.device) ?? true)));
    if (shown && holds(shown.timeline)) highlight();
    else draw(report.memory.find(holds));
  }

  listen("selection marks", follow);
})();
