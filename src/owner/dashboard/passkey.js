// The browser's side of a passkey: enrolling, signing in, and confirming one request.

import { RequestError, base, post, session } from "./http.js";

/** @typedef {{ceremony: string, options: {publicKey: any}}} Challenge */

/** All requests that find no session wait for one sign-in. @type {Promise<void> | null} */
let signingIn = null;

/**
 * @param {string} code From the link that `longarm device add` printed.
 * @param {string} name
 */
export async function enrol(code, name) {
  /** @type {Challenge} */
  const { ceremony, options } = (await post(`${base}/enrol/start`, { code, name })).reply;
  const wanted = options.publicKey;
  const publicKey = {
    ...wanted,
    challenge: decode(wanted.challenge),
    user: { ...wanted.user, id: decode(wanted.user.id) },
    excludeCredentials: withBinaryIds(wanted.excludeCredentials),
    // Android saves a passkey in its password manager only if the site would like it kept there.
    authenticatorSelection: { ...wanted.authenticatorSelection, residentKey: "preferred" },
  };
  const made = await askBrowser(() => navigator.credentials.create({ publicKey }));
  const response = /** @type {AuthenticatorAttestationResponse} */ (made.response);
  const credential = toJson(made, {
    attestationObject: encode(response.attestationObject),
    transports: response.getTransports?.(),
  });
  session.set((await post(`${base}/enrol/finish`, { ceremony, credential })).reply);
}

/** Covers the page until the owner has signed in. */
export function signIn() {
  signingIn ??= showSignIn().finally(() => (signingIn = null));
  return signingIn;
}

/**
 * Has the server do the request that it made `challenge` for, and gives the reply to that.
 *
 * @param {Challenge} challenge
 */
export async function confirm(challenge) {
  const signed = await sign(challenge);
  return (await post(`${base}/touch`, signed, { secret: session.get() })).reply;
}

/** Browsers ask for a passkey only after a click, so this waits for one. */
async function showSignIn() {
  const style = make("link", { rel: "stylesheet", href: `${base}/passkey.css` });
  const button = make("button", { id: "sign-in", textContent: "Sign in with your passkey" });
  const fault = make("p", { id: "passkey-fault", role: "alert" });
  const dialog = make("dialog", { id: "passkey", ariaLabel: "Sign in to Longarm" });
  dialog.append(
    make("h1", { textContent: "Longarm" }),
    make("p", { textContent: "This page is for the devices that its owner has added." }),
    button,
    fault,
  );
  // Escape would leave a page on which nothing works.
  dialog.onclose = () => dialog.isConnected && dialog.showModal();
  document.title = "Sign in: Longarm";
  document.body.append(style, dialog);
  dialog.showModal();

  for (;;) {
    await new Promise((clicked) => (button.onclick = clicked));
    fault.textContent = "";
    try {
      const signed = await sign((await post(`${base}/session/start`, {})).reply);
      session.set((await post(`${base}/session/finish`, signed)).reply);
      break;
    } catch (error) {
      fault.textContent = /** @type {Error} */ (error).message;
    }
  }
  dialog.remove();
  style.remove();
}

/** @param {Challenge} challenge */
async function sign({ ceremony, options }) {
  const publicKey = {
    ...options.publicKey,
    challenge: decode(options.publicKey.challenge),
    allowCredentials: withBinaryIds(options.publicKey.allowCredentials),
  };
  const used = await askBrowser(() => navigator.credentials.get({ publicKey }));
  const response = /** @type {AuthenticatorAssertionResponse} */ (used.response);
  const credential = toJson(used, {
    authenticatorData: encode(response.authenticatorData),
    signature: encode(response.signature),
    userHandle: response.userHandle && encode(response.userHandle),
  });
  return { ceremony, credential };
}

/** @param {() => Promise<Credential | null>} ask */
async function askBrowser(ask) {
  if (!window.PublicKeyCredential) {
    const advice = "This browser has no passkeys. Open the link in Safari, Chrome or Firefox.";
    throw new RequestError("refused", advice);
  }
  try {
    return /** @type {PublicKeyCredential} */ (await ask());
  } catch (error) {
    throw explain(/** @type {Error} */ (error));
  }
}

/** @param {Error} error */
function explain(error) {
  switch (error.name) {
    case "NotAllowedError":
    case "AbortError":
      return new RequestError("cancelled", "No passkey was given, so nothing was done.");
    case "InvalidStateError":
      return new RequestError("refused", "This device has been added already.");
    case "SecurityError":
      return new RequestError("refused", "This is not the public address that Longarm was given.");
    default:
      return new RequestError("refused", `The passkey cannot be used: ${error.message}`);
  }
}

/**
 * @param {PublicKeyCredential} credential
 * @param {object} response What is particular to this kind of response.
 */
function toJson(credential, response) {
  return {
    id: credential.id,
    rawId: encode(credential.rawId),
    type: credential.type,
    response: { clientDataJSON: encode(credential.response.clientDataJSON), ...response },
  };
}

/** @param {{id: string}[] | null} [descriptors] */
function withBinaryIds(descriptors) {
  return (descriptors ?? []).map((descriptor) => ({ ...descriptor, id: decode(descriptor.id) }));
}

/** @param {string} base64url */
function decode(base64url) {
  const binary = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** @param {ArrayBuffer} bytes */
function encode(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}
