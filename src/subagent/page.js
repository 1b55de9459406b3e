// Reads ChatGPT's page, and changes nothing in it. `site` is the table in site.rs.
function look(site) {
  const isVisible = (element) =>
    element.checkVisibility({ visibilityProperty: true }) && element.getBoundingClientRect().height > 1 && !element.closest(site.inactive);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)].filter(isVisible);
  const first = (selectors, root) => selectors.flatMap((selector) => all(selector, root))[0];
  const says = (words) => (text) => new RegExp(words, "i").test(text.trim());
  // What a conversation quotes is not the site's own word.
  const own = (selector) => all(selector).filter((element) => !element.closest(site.messages));
  const texts = (selector) => own(selector).map((element) => element.innerText.slice(0, 300));
  const place = (element) => {
    if (!element) return null;
    const box = element.getBoundingClientRect();
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    return element.contains(document.elementFromPoint(x, y)) ? [x, y] : null;
  };

  const editor = first(site.editor);
  const stop = first(site.stop);
  const send = editor && first(site.send, editor.closest("form") ?? document);
  const [alerts, buttons, modes] = [texts(site.alerts), texts("button"), all(site.modes)];
  const chat = modes.find((mode) => says("^chat$")(mode.innerText)) ?? modes[0];
  return {
    address: location.href,
    editor: place(editor),
    hasEditor: !!editor,
    draft: editor ? (editor.value ?? editor.innerText) : "",
    isFocused: !!editor?.contains(document.activeElement),
    send: send === stop || send?.matches(":disabled, [aria-disabled=true]") ? null : place(send),
    isAnswering: !!stop,
    chatMode: modes.length === 2 && !chat.matches(site.chosen) ? place(chat) : null,
    hasAnnouncement: !!first(site.announcement),
    isSignedOut: says(site.signInAddress)(location.href) || own(site.signIn.join()).length > 0 || buttons.some(says(site.signInWords)),
    isHumanCheck: [...alerts, ...(editor ? [] : [document.title, document.body?.innerText.slice(0, 500) ?? ""])].some(says(site.humanCheckWords)),
    limit: first(site.limit)?.innerText.slice(0, 300) ?? alerts.find(says(site.limitWords)) ?? null,
    fault: alerts.find(says(site.faultWords)) ?? (editor ? null : buttons.find(says(site.retryWords))) ?? null,
  };
}
