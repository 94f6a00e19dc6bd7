"use strict";

const TOKEN_KEY = "kerneldrift-triage-token";

function openAtTheChange(row) {
  const frame = row.closest(".outputs");
  frame.scrollTop = row.offsetTop - frame.clientHeight / 4;
}

// The token lasts as long as the tab, and is never a cookie.
function rememberToken(input) {
  if ("refused" in input.dataset) sessionStorage.removeItem(TOKEN_KEY);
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

// On a phone, the filters would push the answer off the first screen.
function unfoldOnClick(button) {
  button.addEventListener("click", () => {
    button.ariaExpanded = String(button.ariaExpanded !== "true");
  });
}

document.querySelectorAll(".unfolds").forEach(unfoldOnClick);
document.querySelectorAll("#focus").forEach(openAtTheChange);
document.querySelectorAll("input[name=token]").forEach(rememberToken);
document.querySelectorAll("[data-ticks]").forEach(tickAll);
document.querySelectorAll("form.controls").forEach(dropEmptyFields);
