// Resolves once the page has been still for a moment, or has not stopped changing. A dialog or a
// menu that is fading or sliding is waited for, since the page behind it comes back only then.
function awaitQuiet() {
  const POPUPS =
    "dialog, [popover], [aria-modal], [role=dialog], [role=alertdialog], [role=menu], " +
    "[role=listbox]";
  const MOVES = /opacity|transform|translate|scale|visibility|display|height|width|top|left|right/i;
  const PAINTS = /border|color/i;
  const [LONGEST_CHANGE, LONGEST_ANIMATION] = [500, 2000];

  const began = performance.now();
  let changeLimit = began + LONGEST_CHANGE;
  let quietAt = began + 30;

  const isPopup = (element) => element.matches(POPUPS) || !!element.querySelector(POPUPS);
  // Spinners never end, and ripples, hover colours and floating labels change no content.
  const changesContent = (animation) => {
    const { effect, playState, currentTime } = animation;
    if (playState !== "running" || !effect?.target || effect.pseudoElement) return false;
    const left = effect.getComputedTiming().endTime - currentTime;
    if (!(performance.now() + left < began + LONGEST_ANIMATION)) return false;
    if (isPopup(effect.target)) return true;
    if (effect.target.matches("label, legend, button, a")) return false;
    const properties = effect.getKeyframes().flatMap(Object.keys);
    const moves = properties.some((name) => MOVES.test(name) && !PAINTS.test(name));
    return moves && effect.target.textContent.trim() !== "";
  };
  const extendForAnimation = () => {
    quietAt = performance.now() + 60;
    changeLimit = Math.max(changeLimit, Math.min(quietAt + 100, began + LONGEST_ANIMATION));
  };

  const observer = new MutationObserver((records) => {
    const restyled = records.filter((record) => record.attributeName === "style");
    if (restyled.length < records.length) quietAt = performance.now() + 50;
    // Some libraries animate from a timer.
    if (restyled.slice(0, 20).some((record) => isPopup(record.target))) extendForAnimation();
  });
  observer.observe(document, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeFilter: ["aria-hidden", "hidden", "inert", "open", "style"],
  });

  return new Promise((done) => {
    const check = () => {
      if (document.getAnimations().some(changesContent)) extendForAnimation();
      const left = Math.min(quietAt, changeLimit) - performance.now();
      if (left > 0) setTimeout(check, Math.min(left, 30));
      else done(observer.disconnect());
    };
    setTimeout(check, 30);
  });
}
