// A pairing code works once, so a double click must not send the form twice.

const RETRY_AFTER_MS = 20_000;
let sentAt = -Infinity;

addEventListener("submit", (event) => {
  if (performance.now() - sentAt < RETRY_AFTER_MS) event.preventDefault();
  else sentAt = performance.now();
});
addEventListener("pageshow", () => (sentAt = -Infinity));
