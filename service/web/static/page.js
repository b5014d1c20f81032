// Conveniences only: every page works without this file.

// A value and "Not measured" exclude each other.
document.addEventListener("input", ({ target }) => {
  const entry = target.closest(".entry");
  const box = entry?.querySelector("[type=checkbox]");
  const text = entry?.querySelector("[type=text]");
  if (target === box && box.checked) text.value = "";
  if (target === text && box) box.checked = false;
});

// A second press of the button would put the same patient in the audit trail twice.
document.addEventListener("submit", (event) => {
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
  setTimeout(() => (event.target.ariaBusy = null), 3000);
});

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => window.print());
}

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, {
    day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit",
  });
}
