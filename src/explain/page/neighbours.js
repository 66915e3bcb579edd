// A drawing of one step between what it reads and what reads it.
"use strict";

function drawNeighbours(step) {
  const MOST = 6, PITCH = 38;

  const box = (other, title, note) =>
    html(`${other ? `button.box.${other.family}` : "div.box.given"}`,
      { title: `${title}\n${note}`, ...(other && { onclick: () => select(other) }) },
      html("b", {}, html("bdi", {}, title)), html("span", {}, note));
  const stepBox = (other, access) => box(other, `#${other.id} ${other.label}`, typeOf(access));
  const bufferBox = (access) => box(undefined, describeBuffer(access), typeOf(access));

  function shorten(boxes) {
    if (boxes.length <= MOST) return boxes.map((make) => make());
    return [...boxes.slice(0, MOST - 1).map((make) => make()), box(undefined, `${boxes.length - MOST + 1} more`, "")];
  }

  const leavesBody = (write) => step.parent && write.in === "temporary" &&
    !step.readers.some(({ read }) => read.buffer === write.buffer);
  const [made, given] = [true, false].map((is) => step.reads.filter((read) => read.from >= 0 === is));
  const inputs = shorten([
    ...made.map((read) => () => stepBox(steps[read.from], read)),
    ...given.filter((read) => read.in !== "constant" || read.bytes > 16).map((read) => () => bufferBox(read)),
  ]);
  const outputs = shorten([
    ...step.readers.map((reader) => () => stepBox(reader.step, reader.read)),
    ...step.writes.filter((write) => write.in !== "temporary").map((write) => () => bufferBox(write)),
    ...step.writes.filter(leavesBody).map((write) => () => stepBox(step.parent, write)),
  ]);
  if (!inputs.length && !outputs.length) return undefined;

  const height = PITCH * Math.max(inputs.length, outputs.length);
  function wires(boxes, role) {
    const wire = (element, at) => {
      const ends = [height / 2 + (at - (boxes.length - 1) / 2) * PITCH, height / 2];
      const [from, to] = role === "in" ? ends : ends.reverse();
      return svg(`path.track.${element.matches(".given") ? "" : role}`, { d: `M0 ${from}C18 ${from} 14 ${to} 32 ${to}` });
    };
    return svg("svg", { width: 32, height }, boxes.map(wire));
  }
  const centre = html(`div.box.centre.${step.family}`, {}, html("b", {}, `#${step.id} ${step.label}`), html("span", {}, step.headline));
  return html("div.neighbours", {}, html("div", {}, inputs), wires(inputs, "in"), html("div", {}, centre),
    wires(outputs, "out"), html("div", {}, outputs));
}
