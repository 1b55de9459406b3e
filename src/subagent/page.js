// Reads ChatGPT's page, and changes nothing in it. `site` is the table in site.rs, and the result
// is `PageState` in composer.rs.
function readPage(site) {
  const isVisible = (element) =>
    element.checkVisibility({ visibilityProperty: true }) &&
    element.getBoundingClientRect().height > 1 &&
    !element.closest(site.inactive);
  const all = (selector, root = document) => [...root.querySelectorAll(selector)].filter(isVisible);
  const first = (selectors, root) => selectors.flatMap((selector) => all(selector, root))[0];
  const says = (words) => (text) => new RegExp(words, "i").test(text.trim());
  // What a conversation quotes is not the site's own word.
  const outsideMessages = (selector) =>
    all(selector).filter((element) => !element.closest(site.messages));
  const texts = (selector) =>
    outsideMessages(selector).map((element) => element.innerText.slice(0, 300));
  const clickPoint = (element) => {
    if (!element) return null;
    const box = element.getBoundingClientRect();
    const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
    return element.contains(document.elementFromPoint(x, y)) ? { x, y } : null;
  };

  const isChat = (button) => button.matches(site.chat) || says(site.chatWords)(button.textContent);
  const isWork = (button) => button.matches(site.work) || says(site.workWords)(button.textContent);
  const groupOf = (button) => button.closest(site.groups) ?? button.parentElement;
  // The buttons of the Chat/Work switch among `toggles`, known by its group's label or else
  // by either button.
  const switchIn = (toggles) => {
    const known =
      toggles.find((button) => button.closest(site.modeGroup)) ??
      toggles.find(isChat) ??
      toggles.find(isWork);
    return known && toggles.filter((button) => groupOf(button) === groupOf(known));
  };
  const findModes = () => {
    // A switch that is folded away still decides the mode.
    const toggles = [...document.querySelectorAll(site.toggles)].filter(
      (button) => !button.closest(`${site.inactive}, ${site.messages}`),
    );
    const radios = outsideMessages(site.radios);
    // A lone pair of radios is the older switch in another language.
    return (
      switchIn(toggles.filter(isVisible)) ??
      switchIn(toggles) ??
      (radios.length === 2 ? radios : [])
    );
  };

  const editor = first(site.editor);
  const stop = first(site.stop);
  const send = editor && first(site.send, editor.closest("form") ?? document);
  const alerts = texts(site.alerts);
  const buttons = texts("button");
  const modes = findModes();
  const chat = modes.find(isChat) ?? modes.find((mode) => !isWork(mode));
  return {
    address: location.href,
    editor: clickPoint(editor),
    hasEditor: !!editor,
    draft: editor ? (editor.value ?? editor.innerText) : "",
    isFocused: !!editor?.contains(document.activeElement),
    sendButton:
      send === stop || send?.matches(":disabled, [aria-disabled=true]") ? null : clickPoint(send),
    isAnswering: !!stop,
    hasSwitch: modes.length > 0,
    isChatChosen: !!chat?.matches(site.chosen),
    chatButton: clickPoint(chat),
    hasAnnouncement: !!first(site.announcement),
    isSignedOut:
      says(site.signInAddress)(location.href) ||
      outsideMessages(site.signIn.join()).length > 0 ||
      buttons.some(says(site.signInWords)),
    isHumanCheck: [
      ...alerts,
      ...(editor ? [] : [document.title, document.body?.innerText.slice(0, 500) ?? ""]),
    ].some(says(site.humanCheckWords)),
    limit: first(site.limit)?.innerText.slice(0, 300) ?? alerts.find(says(site.limitWords)) ?? null,
    fault:
      alerts.find(says(site.faultWords)) ??
      (editor ? null : buttons.find(says(site.retryWords))) ??
      null,
  };
}
