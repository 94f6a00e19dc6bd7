// Draws each figure, and lays its marks out as a table. See charts/rendering.py for the data.
"use strict";

const PHONE = matchMedia("(max-width: 600px)");
const PHONE_TICKS = 3;
const LABEL_PIXELS = 18;

// Parsed afresh each time, since Plotly changes what it is given.
function figureOf(element) {
  return JSON.parse(element.nextElementSibling.textContent);
}

function linkOf(layout, own, column, cells) {
  const link = own || layout.meta?.[column];
  if (own || !link) return link;
  const address = new URL(link, location.href);
  if (address.pathname.endsWith("/cell")) {
    for (const [name, value] of new URLSearchParams(cells)) address.searchParams.set(name, value);
  }
  return address.pathname + address.search;
}

function textOf(markup) {
  const lines = String(markup ?? "").replaceAll("<br>", " ");
  return lines.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&").trim();
}

// Each row has a label, and marks by column.
function rowsOf({ data, layout }) {
  if (data[0].type === "heatmap") return rowsOfGrid(data, layout);
  return data.map((trace) => {
    const isSideways = trace.orientation === "h";
    const marks = [];
    (isSideways ? trace.x : trace.y).forEach((value, i) => {
      if (value === null) return;
      const column = isSideways || !trace.x ? i : Math.round(trace.x[i]);
      const link = linkOf(layout, trace.customdata?.[i], column, trace.meta);
      marks[column] = { text: trace.text?.[i] ?? value, title: trace.hovertext[i], link };
    });
    return { label: trace.name, marks };
  }).filter((row) => row.marks.length);
}

function rowsOfGrid([grid, , ...legend], layout) {
  return grid.z.map((levels, y) => ({
    label: layout.yaxis.ticktext[y],
    marks: levels.map((level, x) => level !== null && {
      text: legend[level].name,
      title: grid.hovertext[y][x],
      link: linkOf(layout, grid.customdata[y][x], x, grid.meta[y]),
    }),
  }));
}

function appendTo(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function tableOf(figure) {
  const table = document.createElement("table");
  const rows = rowsOf(figure);
  const columns = [...figure.headings.keys()].filter((x) => rows.some((row) => row.marks[x]));
  const heading = table.createTHead().insertRow();
  appendTo(heading, "td");
  for (const x of columns) appendTo(heading, "th", { scope: "col", textContent: figure.headings[x] });
  const body = table.createTBody();
  for (const { label, marks } of rows) {
    const row = body.insertRow();
    appendTo(row, "th", { scope: "row", textContent: textOf(label) });
    for (const mark of columns.map((x) => marks[x])) {
      const cell = row.insertCell();
      if (!mark) continue;
      const words = { textContent: textOf(mark.text), title: textOf(mark.title) };
      appendTo(cell, mark.link ? "a" : "span", mark.link ? { ...words, href: mark.link } : words);
    }
  }
  return table;
}

// The chart keeps the width of the screen, so nothing has to be scrolled into view.
function fitToPhone({ data, layout, headings }) {
  const { xaxis } = layout;
  if (xaxis.tickvals) {
    const stride = Math.ceil(xaxis.tickvals.length / PHONE_TICKS);
    const kept = (_, index) => index % stride === 0;
    Object.assign(xaxis, { tickvals: xaxis.tickvals.filter(kept), ticktext: xaxis.ticktext.filter(kept) });
  }
  const named = data.filter((trace) => trace.name);
  const letters = named.reduce((sum, trace) => sum + trace.name.length + 8, 0);
  layout.height += LABEL_PIXELS * Math.min(named.length, Math.ceil(letters / 30));
  if (data[0].type === "heatmap") labelAboveRows(data, layout, headings.length);
}

function labelAboveRows([grid, texts], layout, columns) {
  const { yaxis } = layout;
  yaxis.showticklabels = false;
  yaxis.range[1] -= 0.4;
  // The foot of a tall map is screens away.
  layout.xaxis.side = "top";
  Object.assign(layout.legend, { yref: "container", yanchor: "top" });
  grid.ygap = LABEL_PIXELS;
  layout.height += LABEL_PIXELS * grid.z.length;
  layout.annotations = yaxis.ticktext.map((text, y) => (
    { text, y: y - 0.5, x: 0, xref: "paper", xanchor: "left", showarrow: false, font: { size: 11 } }
  ));
  // Only glyphs fit, and only in wide tiles. The legend names the colours.
  texts.text = texts.text.map((text) => (text.length === 1 && columns <= 30 ? text : ""));
  if (columns > 30) grid.xgap = 0;
}

function draw(element) {
  const figure = figureOf(element);
  const style = getComputedStyle(document.body);
  figure.layout.font = { color: style.color, family: style.fontFamily, size: 12 };
  if (PHONE.matches) fitToPhone(figure);
  Plotly.react(element, figure.data, figure.layout, { displayModeBar: false, responsive: true });
}

function follow(element, point) {
  const cells = point.data.type === "heatmap" ? point.data.meta[point.y] : point.data.meta;
  const link = linkOf(element.layout, point.customdata, Math.round(point.x), cells);
  if (link) location.assign(link);
}

// Plotly is large, so only pages with a chart load it.
function start(charts) {
  for (const element of charts) {
    element.parentElement.querySelector(".as-table div").append(tableOf(figureOf(element)));
  }
  appendTo(document.head, "script", { src: document.body.dataset.plotly }).onload = () => {
    for (const element of charts) {
      draw(element);
      element.on("plotly_click", ({ points }) => follow(element, points[0]));
    }
    for (const medium of [PHONE, matchMedia("(prefers-color-scheme: dark)")]) {
      medium.onchange = () => charts.forEach(draw);
    }
  };
}

const charts = [...document.querySelectorAll(".chart")];
if (charts.length) start(charts);
