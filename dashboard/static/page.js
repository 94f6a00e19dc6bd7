"use strict";

const TOKEN_KEY = "kerneldrift-triage-token";

function drawCharts(charts) {
  const style = getComputedStyle(document.body);
  for (const element of charts) {
    const { data, layout } = JSON.parse(element.nextElementSibling.textContent);
    layout.font = { color: style.color, family: style.fontFamily, size: 12 };
    Plotly.react(element, data, layout, { displayModeBar: false, responsive: true });
  }
}

// Plotly is large, so only pages with a chart load it.
function startCharts(charts) {
  const script = document.createElement("script");
  script.src = document.body.dataset.plotly;
  script.onload = () => {
    drawCharts(charts);
    for (const element of charts) {
      element.on("plotly_click", ({ points }) => {
        const link = points[0].customdata || element.layout.meta?.[Math.round(points[0].x)];
        if (link) location.assign(link);
      });
      element.parentElement.scrollLeft = element.scrollWidth;
    }
    matchMedia("(prefers-color-scheme: dark)").onchange = () => drawCharts(charts);
  };
  document.head.append(script);
}

function openAtTheChange(row) {
  const frame = row.closest(".outputs");
  frame.scrollTop = row.offsetTop - frame.clientHeight / 4;
}

// The token lasts as long as the tab, and is never a cookie.
function rememberToken(input) {
  input.value ||= sessionStorage.getItem(TOKEN_KEY) ?? "";
  input.form.addEventListener("submit", () => sessionStorage.setItem(TOKEN_KEY, input.value));
}

function tickAll(master) {
  master.addEventListener("change", () => {
    for (const box of master.form.querySelectorAll(`[name="${master.dataset.ticks}"]`)) {
      box.checked = master.checked;
    }
  });
}

// Addresses get pasted into bug reports, so empty filters stay out of them.
function dropEmptyFields(form) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
}

const charts = [...document.querySelectorAll(".chart")];
if (charts.length) startCharts(charts);
document.querySelectorAll("#focus").forEach(openAtTheChange);
document.querySelectorAll("input[name=token]").forEach(rememberToken);
document.querySelectorAll("[data-ticks]").forEach(tickAll);
document.querySelectorAll("form.controls").forEach(dropEmptyFields);
