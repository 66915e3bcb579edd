// What the panel of details shows while no step is selected.
"use strict";

function drawSummary() {
  function share(label, dot, count, bytes, most, onclick) {
    return html(`${onclick ? "button.entry" : "div"}.share`, onclick ? { onclick } : {},
      html("span", {}, dot && html(`i.dot.${dot}`), label), html("span.number", {}, count), bar(bytes / most, size(bytes)));
  }

  const families = [...groupBy(steps, (step) => [step.family])]
    .map(([name, chosen]) => ({ name, chosen, bytes: sum(chosen, (step) => step.traffic) }))
    .sort((a, b) => b.bytes - a.bytes);
  const parts = [
    ["Arguments", report.argument_bytes],
    ["Constants", report.constant_bytes],
    ["Temporaries", report.temporary_bytes],
    ["Results that reuse no argument", report.result_bytes - report.aliased_bytes],
  ];
  const evaluated = steps.filter((step) => step.kind === "evaluate");
  return [
    html("h2", {}, "Summary"),
    html("p.facts", {}, "Select a step for its source, reasons, schedule and code. A step in a loop counts once."),
    report.reference_ops > 0 && html("p.notice", {},
      `The evaluator, which is slow, does ${counted(report.reference_ops, "operation")}: `, stepLinks(evaluated)),
    report.sharding_notes.map((note) => html("p.notice", {}, note)),
    section("Steps, and the buffers that they use", families.map(({ name, chosen, bytes }) =>
      share(FAMILIES[name], name, chosen.length, bytes, families[0].bytes, () => focusOn(FAMILIES[name], chosen)))),
    section("Why values pass through memory", report.reasons.map(({ key, title, reads, bytes }) =>
      share(title, undefined, reads, bytes, report.reasons[0].bytes, () => focusOn(title, stepsByReason.get(key))))),
    section(`Memory${report.device_count > 1 ? " of the fullest device" : ""}: ${size(report.peak_bytes)}`,
      parts.map(([label, bytes]) => share(label, undefined, "", bytes, report.peak_bytes))),
  ];
}

listen("selection", () => {
  replace(byId("details"), state.selected ? drawDetails(state.selected) : drawSummary());
  byId("details").scrollTop = 0;
});
