// What all views share: one selected step, and the steps that a search or a filter marks.
"use strict";

const state = {
  selected: undefined,
  query: [],
  filter: undefined, // {label, steps}
  marked: undefined, // a Set, unless there is neither a query nor a filter
  view: "graph",
};
const listeners = { selection: [], marks: [], view: [] };

const listen = (events, listener) => events.split(" ").forEach((name) => listeners[name].push(listener));
const announce = (event) => listeners[event].forEach((listener) => listener());
const isDimmed = (step) => state.marked !== undefined && !state.marked.has(step);

function select(step) {
  state.selected = step;
  announce("selection");
}

function show(view) {
  state.view = view;
  announce("view");
}

// A word that ends in a digit must end there, so that `model.py:3` does not find line 35.
function holdsWord(words, word) {
  for (let at = words.indexOf(word); at >= 0; at = words.indexOf(word, at + 1)) {
    if (!/\d\d/.test(word.at(-1) + words.charAt(at + word.length))) return true;
  }
  return false;
}

function matchesQuery(step) {
  return state.query.every((word) => holdsWord((step.words ??= wordsOf(step)), word));
}

function mark(changes) {
  Object.assign(state, changes);
  const marks = state.filter || state.query.length;
  state.marked = marks ? new Set((state.filter?.steps ?? steps).filter(matchesQuery)) : undefined;
  announce("marks");
}

// Marks these steps, and selects one of them.
function focusOn(label, chosen) {
  mark({ filter: { label, steps: chosen } });
  if (!state.marked.has(state.selected)) selectMarked(1);
}

function selectMarked(direction) {
  const start = state.selected?.id ?? (direction > 0 ? -1 : 0);
  for (let distance = 1; distance <= steps.length; distance++) {
    const step = steps[(start + direction * distance + steps.length) % steps.length];
    if (!isDimmed(step)) return select(step);
  }
}

function stepLink(step) {
  return html(`button.link.${step.family}`, { onclick: () => select(step), title: step.where },
    html("i.dot"), `#${step.id} ${step.label}`);
}

function stepLinks(list) {
  const MOST = 12;
  const more = list.length > MOST && html("span.faint", {}, `and ${list.length - MOST} more`);
  return html("span.links", {}, list.slice(0, MOST).map(stepLink), more);
}
