// The heading, the toolbar and the keyboard. This runs last, and starts the page.
"use strict";

(() => {
  const views = [{ name: "graph", title: "Graph" }, ...tables];
  const search = byId("search");

  function drawHeading() {
    const name = report.name.replace(/^jit_/, "");
    document.title = `${name} · Plait`;
    byId("name").textContent = name;
    const counts = [
      [report.kernels, "kernel"], [report.distinct_kernels, "distinct", ""], [report.matmul_sites, "tiled product"],
      [report.barriers, "barrier"], [report.collectives - report.transfers, "collective"], [report.transfers, "transfer"],
      [report.stage_runs, "stage run"], [report.copies, "copied", ""], [report.reference_ops, "evaluated", ""],
    ];
    replace(byId("counts"),
      html("span.tag", {}, report.device_count > 1 ? `${report.device_count} × ${report.target}` : report.target),
      counts.map(([count, noun, plural = "s"], at) =>
        (count > 0 || at === 0) && html("span", {}, html("b", {}, count), ` ${noun}${count === 1 ? "" : plural}`)),
      html("span", {}, html("b", {}, size(report.peak_bytes)), " at the peak"));
  }

  function toggleTheme() {
    const root = document.documentElement;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  }

  function move(distance) {
    const id = state.selected ? state.selected.id + distance : 0;
    select(steps[Math.max(0, Math.min(steps.length - 1, id))]);
  }

  function selectProducer() {
    const reads = state.selected?.reads.filter((read) => read.from >= 0) ?? [];
    if (reads.length) select(steps[reads.reduce((a, b) => (b.bytes > a.bytes ? b : a)).from]);
  }

  function selectReader() {
    if (state.selected?.readers.length) select(state.selected.readers[0].step);
  }

  function clearMarks() {
    search.value = "";
    mark({ query: [], filter: undefined });
  }

  const keys = new Map([
    ["ArrowDown j", () => move(1)],
    ["ArrowUp k", () => move(-1)],
    ["ArrowLeft h", selectProducer],
    ["ArrowRight l", selectReader],
    ["Home", () => select(steps[0])],
    ["End", () => select(steps.at(-1))],
    ["n", () => selectMarked(1)],
    ["N", () => selectMarked(-1)],
    ["/", () => (search.focus(), search.select())],
    ["c", () => byId("details").querySelector("[aria-label=Code]")?.scrollIntoView()],
    ["t", toggleTheme],
    ["?", () => byId("help").showModal()],
    ["Escape", () => (state.marked ? clearMarks() : select(undefined))],
    ...views.map(({ name }, at) => [`${at + 1}`, () => show(name)]),
  ].flatMap(([names, action]) => names.split(" ").map((name) => [name, action])));

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").open || event.target.matches("select")) return;
    if (event.target === search) {
      if (!["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") clearMarks();
      else selectMarked(event.shiftKey ? -1 : 1);
      search.blur();
    } else {
      // With the focus in the details, the arrows scroll them.
      const scrolls = event.key.length > 1 && event.key !== "Escape" && event.target === byId("details");
      if (scrolls || !keys.has(event.key)) return;
      keys.get(event.key)();
    }
    event.preventDefault();
  });

  const selectFromAddress = () => select(/^#\d+$/.test(location.hash) ? steps[+location.hash.slice(1)] : undefined);

  search.addEventListener("input", () => mark({ query: search.value.toLowerCase().split(/\s+/).filter(Boolean) }));
  byId("filter").addEventListener("click", () => mark({ filter: undefined }));
  byId("home").addEventListener("click", () => select(undefined));
  byId("theme").addEventListener("click", toggleTheme);
  byId("help-button").addEventListener("click", () => byId("help").showModal());
  addEventListener("hashchange", selectFromAddress);
  listen("marks", () => {
    byId("found").textContent = state.marked ? `${state.marked.size} of ${steps.length}` : "";
    byId("filter").hidden = !state.filter;
    byId("filter").textContent = state.filter?.label ?? "";
  });
  listen("view", () => views.forEach(({ name, tab }) => tab.setAttribute("aria-selected", name === state.view)));

  for (const view of views) {
    view.tab = html("button", { role: "tab", onclick: () => show(view.name) }, view.title);
    byId("tabs").append(view.tab);
  }
  drawHeading();
  show("graph");
  selectFromAddress();

  // The address names the step, so it can be shared. Browsers limit how often it may change.
  let pending;
  listen("selection", () => {
    clearTimeout(pending);
    pending = setTimeout(() => {
      if (location.protocol !== "about:") history.replaceState(null, "", `#${state.selected?.id ?? ""}`);
    }, 300);
  });
})();
