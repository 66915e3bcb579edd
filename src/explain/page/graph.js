// The kernel graph: a row for each step in the order that they run, and a track for each one's
// results. Only the rows in sight exist, so the size of a program does not matter.
"use strict";

(() => {
  const ROW = 26, MARGIN = 12, LANES = 31, WIDEST_GUTTER = 132, LONGEST_PACKED = 2000;
  const view = byId("graph");

  // Short tracks lie closest to the steps; lane 0 joins neighbours.
  function layOutTracks() {
    const tracks = steps.filter((step) => step.readers.length).map((step) => {
      const bytes = largest(step.readers, ({ read }) => read.bytes);
      const targets = [...new Set(step.readers.map((reader) => reader.step))];
      return { step, targets, bytes, first: step.row, last: largest(targets, (to) => to.row) };
    });
    const taken = new Uint32Array(rows.length); // the lanes in use below each row
    for (const track of tracks.sort((a, b) => a.last - a.first - (b.last - b.first))) {
      const span = track.last - track.first;
      track.lane = span === 1 ? 0 : LANES;
      if (span === 1 || span > LONGEST_PACKED) continue;
      const gaps = taken.subarray(track.first, track.last);
      const used = gaps.reduce((all, lanes) => all | lanes, 1);
      for (track.lane = 1; track.lane < LANES && (used >> track.lane) & 1; ) track.lane++;
      gaps.forEach((_, at) => (gaps[at] |= 1 << track.lane));
    }
    return tracks;
  }

  const tracks = layOutTracks();
  const lanes = largest(tracks, (track) => track.lane);
  const spacing = Math.min(11, WIDEST_GUTTER / Math.max(lanes, 1));
  const spine = 22 + lanes * spacing;
  const mostBytes = largest(tracks, (track) => track.bytes);
  const mostTraffic = largest(steps, (step) => step.traffic);
  const middle = (row) => (row + 0.5) * ROW;

  function pathTo(track, target) {
    const top = middle(track.first), bottom = middle(target.row);
    if (target.row === track.first + 1) return `M${spine} ${top}V${bottom}`;
    const x = spine - 6 - track.lane * spacing, bend = Math.min(9, spine - x);
    return `M${spine} ${top}H${x + bend}Q${x} ${top} ${x} ${top + bend}` +
      `V${bottom - bend}Q${x} ${bottom} ${x + bend} ${bottom}H${spine}`;
  }

  function drawTrack(track, targets, role) {
    const width = 1 + Math.min(2, spacing / 3) * Math.sqrt(track.bytes / (mostBytes || 1));
    const d = targets.map((target) => pathTo(track, target)).join("");
    return svg(`path.track.${role}`, { d, "stroke-width": width + (role ? 0.6 : 0) });
  }

  function drawTracks(first, end) {
    const { selected } = state;
    const seen = tracks.filter((track) => track.last >= first && track.first < end);
    const near = (track) => track.targets.filter((to) => to.row === track.last || (to.row >= first && to.row < end));
    return [
      seen.map((track) => drawTrack(track, near(track), "")),
      seen.filter((track) => track.step === selected).map((track) => drawTrack(track, near(track), "out")),
      seen.filter((track) => track.targets.includes(selected)).map((track) => drawTrack(track, [selected], "in")),
    ];
  }

  function drawNode(step) {
    const classes = `${step.family}.${isDimmed(step) ? "dimmed" : ""}.${step.kind === "wait" ? "hollow" : ""}`;
    return svg(`circle.node.${classes}`, { cx: spine, cy: middle(step.row), r: step === state.selected ? 6 : 4.5 });
  }

  function roleOf(step) {
    const { selected } = state;
    if (step === selected) return "selected";
    if (selected?.reads.some((read) => read.from === step.id)) return "feeds";
    return selected && step.reads.some((read) => read.from === selected.id) ? "fed" : "";
  }

  function drawRow({ step, heading, depth }, at) {
    const style = `top:${at * ROW}px;padding-left:${spine + 12}px;--depth:${Math.min(depth, 8)}`;
    if (!step) return html("div.row.heading", { style }, html("span.id"), html("span.nest"), heading);
    const output = step.writes.reduce((a, b) => (b.bytes > a.bytes ? b : a), step.writes[0]);
    const attributes = { style, id: `step-${step.id}`, role: "option", "aria-selected": step === state.selected };
    return html(`div.row.${step.family}.${roleOf(step)}.${isDimmed(step) ? "dimmed" : ""}`,
      { ...attributes, onclick: () => select(step) },
      html("span.id", {}, step.id),
      html("span.what", {}, html("span.nest"), html("span.chip", {}, step.label),
        step.devices && html("span.faint", {}, `[${step.devices}]`),
        step.parts && html("span.faint", { title: "One fused operation in several launches" }, `${step.part + 1}/${step.parts}`),
        step.barriers > 0 && html("span.badge", { title: counted(step.barriers, "barrier") }, `‖ ${step.barriers}`),
        html("span.operations", { title: step.headline }, step.headline)),
      html("span.where", { title: step.where }, html("bdi", {}, step.where)),
      html("span.type", {}, output && typeOf(output), step.writes.length > 1 && ` +${step.writes.length - 1}`),
      step.traffic ? bar(step.traffic / mostTraffic, size(step.traffic)) : html("span"));
  }

  const sheet = html("div.sheet", { style: `height:${rows.length * ROW}px` });
  const columns = html("div.row.columns", { style: `padding-left:${spine + 12}px` },
    ["#", "Step", "Source", "Result"].map((title) => html("span", {}, title)),
    html("span", { title: "The sizes of the buffers that it reads and writes" }, "Buffers"));
  view.append(columns, sheet);

  function draw() {
    const first = Math.max(0, Math.floor(view.scrollTop / ROW) - MARGIN);
    const end = Math.min(rows.length, Math.ceil((view.scrollTop + view.clientHeight) / ROW) + MARGIN);
    const seen = rows.slice(first, end), height = (end - first) * ROW;
    const frame = { width: spine + 10, height, viewBox: `0 ${first * ROW} ${spine + 10} ${height}` };
    replace(sheet, seen.map((row, at) => drawRow(row, first + at)),
      svg("svg.tracks", { ...frame, style: `top:${first * ROW}px` }, drawTracks(first, end),
        seen.map(({ step }) => step && drawNode(step))));
    view.setAttribute("aria-activedescendant", state.selected ? `step-${state.selected.id}` : "");
  }

  function reveal() {
    const top = state.selected?.row * ROW, room = view.clientHeight - ROW;
    const above = view.scrollTop + ROW - top, below = top + 2 * ROW - view.scrollTop - room;
    if (above > 2 * ROW || below > 2 * ROW) view.scrollTop = top - room / 2;
    else if (above > 0 || below > 0) view.scrollTop += above > 0 ? -above : below;
    draw();
  }

  view.addEventListener("scroll", draw);
  new ResizeObserver(draw).observe(view);
  listen("marks", draw);
  listen("view", () => (view.hidden = state.view !== "graph"));
  listen("selection view", reveal);
})();
