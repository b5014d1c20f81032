// Conveniences only: every page works without this file.

// A value and "Not measured" exclude each other.
document.addEventListener("input", ({ target }) => {
  const entry = target.closest(".entry");
  const box = entry?.querySelector("[type=checkbox]");
  const text = entry?.querySelector(".measure input");
  if (target === box && box.checked && text) text.value = "";
  if (target === text && box) box.checked = false;
});

// A second press of the button would put the same patient in the audit log twice.
document.addEventListener("submit", (event) => {
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
  setTimeout(() => (event.target.ariaBusy = null), 3000);
});

function offer(selector, act) {
  for (const control of document.querySelectorAll(selector)) {
    control.hidden = false;
    control.addEventListener("click", () => act(control));
  }
}

offer("[data-print]", () => window.print());
offer("[data-none]", (button) => {
  for (const no of button.closest(".screening").querySelectorAll("[value=no]")) no.click();
});
offer("[data-reveal]", (label) => {
  document.getElementById("password").type = label.control.checked ? "text" : "password";
});

// Pages are never cached, so what is typed is kept in this tab's history, for Back and Reload.
// Writing there also makes Back fetch the page, where it would offer to send the form again.
const form = document.querySelector("[data-keep]");
const user = document.querySelector(".who")?.textContent;
const controls = form ? [...form.querySelectorAll("input:not([type=hidden]), select")] : [];
const isTicked = (control) => control.type === "radio" || control.type === "checkbox";
const keyOf = (control) => (isTicked(control) ? `${control.name}=${control.value}` : control.name);
const propertyOf = (control) => (isTicked(control) ? "checked" : "value");

function keep() {
  const typed = controls.map((control) => [keyOf(control), control[propertyOf(control)]]);
  history.replaceState({ user, typed: new Map(typed) }, "");
}

const { type: arrival } = performance.getEntriesByType("navigation")[0];
if (arrival !== "navigate" && history.state?.user === user) {
  for (const control of controls) {
    const kept = history.state.typed.get(keyOf(control));
    if (kept !== undefined) control[propertyOf(control)] = kept;
  }
}
if (user) keep();
form?.addEventListener("change", keep);
form?.addEventListener("submit", keep);

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, {
    day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit",
  });
}
