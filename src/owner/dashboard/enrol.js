// The page that `longarm device add` links to. Its code is in the fragment, so no log holds it.

import { base } from "./http.js";
import { enrol } from "./passkey.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("passkey"));
const name = /** @type {HTMLInputElement} */ (document.getElementById("device-name"));
const button = /** @type {HTMLButtonElement} */ (document.getElementById("enrol"));
const fault = /** @type {HTMLElement} */ (document.getElementById("passkey-fault"));

name.value ||= navigator.userAgent.match(/iPhone|iPad|Android|Mac|Windows|Linux(?!;)/)?.[0] ?? "";
button.disabled = false;

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  fault.textContent = "";
  try {
    await enrol(location.hash.slice(1), name.value);
    location.replace(base);
  } catch (error) {
    fault.textContent = /** @type {Error} */ (error).message;
    button.disabled = false;
  }
});
